"""`tf.app`: a program's entry point, and its command-line flags."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from autodiff.api import flags

__all__ = ["flags", "run"]


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parse the flags, call `main` with the other arguments, and exit with what it returns.

    `main` defaults to the script's own function of that name.
    """
    _abseil_app().run(
        main or sys.modules["__main__"].main,
        argv,
        flags_parser=lambda arguments: flags.FLAGS(arguments, known_only=True),
    )


def _abseil_app() -> Any:
    """Importing it defines a flag `log_dir`, and so do many scripts. The script's one stays."""
    defined = importlib.import_module("absl.flags").FLAGS
    if "absl.logging" in sys.modules or "log_dir" not in defined:
        return importlib.import_module("absl.app")
    own = defined["log_dir"]
    was_default = own.using_default_value
    # Abseil leaves a flag in place if it may be defined twice and has been given a value.
    own.allow_override, own.using_default_value = True, False
    app = importlib.import_module("absl.app")
    own.using_default_value = was_default
    return app
