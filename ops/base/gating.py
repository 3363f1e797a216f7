"""`tuple`, which holds back several values until all of them are ready."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from autodiff.base import nest
from autodiff.graph.bundles import Bundle
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Operation
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.identities import identity

__all__ = ["tuple"]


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
    return identity(item, name="control_dependency")
