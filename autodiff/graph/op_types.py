"""What every type of op has: a name, a shape rule, and what the compiler may do with it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from autodiff.base.origins import is_importing_library, user_line
from autodiff.base.specs import Spec, check_rank

DEFINITIONS: dict[str, OpType] = {}


class Effect(enum.Enum):
    """What an op does besides giving its results. Only NONE may be merged, moved or repeated."""

    NONE = enum.auto()
    CHECK = enum.auto()
    """It is there to raise. It stays unless its inputs are constants that pass."""
    OUTSIDE = enum.auto()
    """It calls or prints to the world outside the graph."""
    READ = enum.auto()
    """Its result depends on the session's state."""
    WRITE = enum.auto()


class Runs(enum.Enum):
    """How an op runs its functions, and so how values cross into and out of them.

    Any function may also capture tensors from outside.
    """

    ONCE = enum.auto()
    """There is one function. Its results are the op's outputs."""
    EITHER = enum.auto()
    """There are two. The first runs if the op's argument is true, and else the second."""
    REPEATEDLY = enum.auto()
    """There is one, whose parameters start as the op's arguments. While its predicate holds, its
    results replace them. The outputs are the trip count, and then the parameters at the end."""


@dataclass(eq=False)
class OpType:
    """A type of op, as far as that can be said without tensors. `Definition` builds one."""

    name: str
    infer: Callable[..., Spec | Sequence[Spec]]
    """From the inputs' specs and the attributes to the outputs' specs. It raises ValueError or
    TypeError for inputs that do not fit, with a message that gives the cause."""
    _: KW_ONLY
    elementwise: bool = False
    """Inputs broadcast, and each output element depends on the input elements at its place."""
    factors: tuple[int, ...] = ()
    """The inputs that an elementwise result is proportional to, so that it has their zeros."""
    selects: Callable[..., int] | None = None
    """For an op that picks elements of its first input by their places, from the specs and the
    attributes to how many of the last axes it leaves as they are. The first spec has a rank."""
    batching: Callable[..., Any] | None = None
    """What it becomes for many elements at once. `batches.py` has the form of such a rule."""
    effect: Effect = Effect.NONE
    reads_only_shape: bool = False
    updates: bool = False
    """The result is the first input, changed in place. The compiler copies it first if need be."""
    passes_through: bool = False
    """It has an effect, but its result is its first input, so a replay can leave it out."""
    differentiated_as: int | None = None
    """An input that no run needs, and whose derivative the result has in place of its own."""
    owns_functions: bool = False
    holds_state: bool = False
    """A session keeps a value under the op's name."""
    takes_overrides: bool = True
    """Whether `gradient_override_map` reaches each op of this type, and not only a user's own."""
    rule_name: str = field(init=False)
    """The name that its gradient rule is registered under."""
    is_built_in: bool = field(init=False, default_factory=is_importing_library)
    """Whether the library declares it, so that its name tells what it does."""

    def __post_init__(self) -> None:
        self.rule_name = self.name
        if self.name in DEFINITIONS:
            raise ValueError(f"An op type named '{self.name}' exists already.")
        DEFINITIONS[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _definition_named, (self.name,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def outputs(self, inputs: Sequence[Spec], attributes: dict[str, Any]) -> list[Spec]:
        found = self.infer(*inputs, **attributes)
        specs = [found] if isinstance(found, Spec) else list(found)
        for spec in specs:
            check_rank(spec.shape)
        return specs

    def checked_outputs(
        self, inputs: Sequence[Spec], attributes: dict[str, Any], name: str | None
    ) -> list[Spec]:
        """`outputs`, with an error that names the op, its inputs and the user's line."""
        try:
            return self.outputs(inputs, attributes)
        except (TypeError, ValueError) as error:
            cause = getattr(error, "cause", error)
            label = f"{self.name} '{name.rstrip('/')}'" if name else self.name
            given = f"\n  inputs: {'; '.join(map(str, inputs))}" if inputs else ""
            kind = TypeError if isinstance(error, TypeError) else ValueError
            explained = kind(f"Cannot build {label}: {cause}.{given}\n  at {user_line()}")
            # A composite reports the cause under its own name, not that of an op inside it.
            explained.cause = cause  # type: ignore[union-attr]
            raise explained from None


def _definition_named(name: str) -> OpType:
    return DEFINITIONS[name]
