"""`AUTODIFF_STAGES`: verify, or also print, what each stage of the compiler gives."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TypeVar

Form = TypeVar("Form")

_SETTINGS = ("", "verify", "print")
_last_printed = [""]


def observe(
    stage: str, form: Form, verify: Callable[[Form], None], describe: Callable[[Form], str]
) -> Form:
    """Give the form back, after doing with it what the setting asks for."""
    setting = os.environ.get("AUTODIFF_STAGES", "")
    if setting not in _SETTINGS:
        raise ValueError(f"AUTODIFF_STAGES must be 'verify' or 'print', not {setting!r}.")
    if setting == "print" and _last_printed != [text := describe(form)]:
        print(f"---- {stage} ----\n{text}", file=sys.stderr)
        _last_printed[:] = [text]
    if setting:
        try:
            verify(form)
        except AssertionError as error:
            raise AssertionError(f"After {stage}: {error}\n{describe(form)}") from None
    return form
