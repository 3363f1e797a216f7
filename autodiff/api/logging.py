"""`tf.logging`: messages to Python's logger named "autodiff"."""

from __future__ import annotations

import logging
import sys
from collections import Counter
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

from autodiff.base.origins import Line, user_line

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "flush",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]


class _Fallback(logging.Handler):
    """Writes to stderr for as long as the program has set up no logging that gets the message."""

    def emit(self, record: logging.LogRecord) -> None:
        if not (_logger.propagate and logging.getLogger().handlers):
            sys.stderr.write(f"{record.levelname}:{record.name}:{self.format(record)}\n")


_logger = logging.getLogger("autodiff")
_logger.addHandler(_Fallback())
_calls: Counter[Line] = Counter()


def get_logger() -> logging.Logger:
    """Return the logger behind `tf.logging`.

    >>> tf.get_logger().name
    'autodiff'
    """
    return _logger


def set_verbosity(v: int | str) -> None:
    """Show only messages of this level or above, such as `tf.logging.INFO`."""
    _logger.setLevel(v)


def get_verbosity() -> int:
    """Return the lowest level that is shown."""
    return _logger.getEffectiveLevel()


def _write(level: int, msg: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    kwargs.setdefault("stacklevel", 3)
    _logger.log(level, msg, *args, **kwargs)


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at a level."""
    _write(level, msg, args, kwargs)


def debug(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the level DEBUG."""
    _write(DEBUG, msg, args, kwargs)


def info(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the level INFO."""
    _write(INFO, msg, args, kwargs)


def warning(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the level WARN."""
    _write(WARN, msg, args, kwargs)


def error(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the level ERROR."""
    _write(ERROR, msg, args, kwargs)


def fatal(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the level FATAL. The program goes on."""
    _write(FATAL, msg, args, kwargs)


vlog = log
warn = warning


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Log if the condition holds."""
    if condition:
        _write(level, msg, args, {})


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log the first time that the calling line runs, and every nth time after."""
    if _earlier_calls() % n == 0:
        _write(level, msg, args, {})


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log only the first n times that the calling line runs."""
    if _earlier_calls() < n:
        _write(level, msg, args, {})


def _earlier_calls() -> int:
    _calls[line := user_line()] += 1
    return _calls[line] - 1


def flush() -> None:
    """Write out what has been logged so far."""
    for handler in [*_logger.handlers, *logging.getLogger().handlers]:
        handler.flush()
    sys.stderr.flush()
