"""The command line."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import autodiff
from autodiff.cli import demo
from autodiff.compiler.executable import BACKENDS, chosen_backend
from autodiff.graph.errors import UnavailableError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="autodiff", description="Symbolic automatic differentiation."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {autodiff.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    fitting = commands.add_parser("demo", help="fit a model to data, through an adaptive solver")
    fitting.add_argument("--backend", choices=BACKENDS, help="default: AUTODIFF_BACKEND, or auto")
    options = parser.parse_args(arguments)
    try:
        try:
            backend = chosen_backend(options.backend)
        except ValueError as error:
            parser.error(str(error))
        demo.run(backend)
    except UnavailableError as error:
        print(f"autodiff: {error}", file=sys.stderr)
        return 1
    return 0
