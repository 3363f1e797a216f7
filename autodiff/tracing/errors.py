"""How a trace ends early: with a refusal for the user, or with a signal to try another way."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.base.origins import Line

__all__ = ["TracingError"]

REMEDY = (
    "Write it in NumPy, or give it a derivative with ad.define_op or ad.custom_gradient. To hold "
    "the value constant, pass ad.stop_gradient(value)."
)


class TracingError(TypeError):
    """A function does something that cannot be differentiated as it stands.

    >>> tf.grad(lambda x: np.spacing(x))(1.0)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    autodiff.tracing.errors.TracingError: numpy.spacing has no derivative here...
    """


class Site(NamedTuple):
    """A branch or a loop of the user's."""

    kind: str
    line: Line
    column: int = 0


class Signal(BaseException):
    """Passes through the user's frames. Converted handlers let it by."""


class NotStageable(Signal):
    """The innermost construct that is being staged must run as plain Python."""


class Restart(Signal):
    """The trace must begin again, with what its `Plan` has just learnt."""
