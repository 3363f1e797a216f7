"""The command line."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import autodiff
from autodiff.base.errors import UnavailableError
from autodiff.cli import running
from autodiff.compiler.executable import BACKENDS, chosen_backend


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    status: int = options.act(options)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="autodiff",
        description="Symbolic automatic differentiation with TensorFlow 1's graph API.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {autodiff.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {}
    for name, act, text in [
        ("run", _run, "run a TensorFlow 1 script, with `tensorflow` imported as this library"),
        ("demo", _demo, "fit a model to data, through an adaptive solver"),
        ("info", _info, "show the C compiler, BLAS and compile cache in use"),
    ]:
        parsers[name] = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        parsers[name].set_defaults(act=act, refuse=parsers[name].error)
    for name in ("run", "demo"):
        parsers[name].add_argument(
            "--backend", choices=BACKENDS, help="default: AUTODIFF_BACKEND, or auto"
        )
    run = parsers["run"]
    run.usage = "%(prog)s [-h] [--backend NAME] [-m] script [argument ...]"
    run.add_argument("-m", action="store_true", help="the script is a module, as for `python -m`")
    run.add_argument("script", nargs=argparse.REMAINDER, help="the script and its own arguments")
    return parser


def _backend(options: argparse.Namespace) -> str:
    try:
        return chosen_backend(options.backend)
    except ValueError as error:
        raise SystemExit(options.refuse(str(error))) from None


def _fail(error: Exception, status: int = 1) -> int:
    print(f"autodiff: {error}", file=sys.stderr)
    return status


def _run(options: argparse.Namespace) -> int:
    words = options.script[1:] if options.script[:1] == ["--"] else options.script
    if not words:
        options.refuse("name the script to run")
    try:
        _backend(options)
    except UnavailableError as error:
        return _fail(error)
    if options.backend:
        os.environ["AUTODIFF_BACKEND"] = options.backend
    try:
        running.run(words[0], words[1:], is_module=options.m)
    except running.CannotRun as error:
        return _fail(error, error.status)
    return 0


def _demo(options: argparse.Namespace) -> int:
    from autodiff.cli import demo

    try:
        demo.run(_backend(options))
    except UnavailableError as error:
        return _fail(error)
    return 0


def _info(options: argparse.Namespace) -> int:
    from autodiff.cli import info

    print(info.report())
    return 0
