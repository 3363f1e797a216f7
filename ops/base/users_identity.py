"""`tf.identity`, the only `Identity` op whose gradient `gradient_override_map` replaces.

Programs override that type to reverse or clip a gradient at one place. Loops, branches and many
functions end in an `Identity` too, where the rule would otherwise be applied again.
"""

from __future__ import annotations

from typing import Any

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import identities
from autodiff.ops.base.calling import public

__all__ = ["identity"]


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
