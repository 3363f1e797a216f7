"""`tf.identity` and `tf.tuple`, which pass values on once their control dependencies have run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.graph.bundles import Bundle
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import identities
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group

__all__ = ["identity", "tuple"]


# This is the only `Identity` op whose gradient `gradient_override_map` replaces. Programs override
# that type to reverse or clip a gradient at one place. Loops, branches and many functions end in an
# `Identity` too, where the rule would otherwise be applied again.
@public
def identity(input: Any, name: str | None = None) -> Tensor:
    """Return the same value from a new op, which takes the current control dependencies.

    >>> tf.identity(1.0, name="one").name
    'one:0'
    """
    result = identities.identity(input, name)
    for part in nest.flatten(result, expand_composites=True):
        overrides = internals(part.graph).building.overrides
        internals(part.op).gradient_name = overrides.get(part.op.type)
    return result


@public
def tuple(
    tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None
) -> list[Any]:
    """Return a list of the same values, each of which waits for all and for `control_inputs`.

    >>> v = tf.Variable(5)
    >>> one, nothing = tf.tuple([1, None], control_inputs=[v.initializer])
    >>> print(one.eval(), nothing, v.eval())
    1 None 5
    """
    with name_scope(name, "tuple"):
        items = [x if isinstance(x, Operation | Bundle | None) else as_tensor(x) for x in tensors]
        awaited = [x for x in items if x is not None] + list(control_inputs or ())
        if not awaited:
            raise ValueError("tuple needs at least one tensor that is not None.")
        with control_dependencies([group(awaited)]):
            return [None if item is None else _gated(item) for item in items]


def _gated(item: Any) -> Any:
    if isinstance(item, Operation):
        return group(item)
    if isinstance(item, Bundle):
        return nest.with_components(item, [_gated(part) for part in nest.components(item)])
    return identities.identity(item, name="control_dependency")
