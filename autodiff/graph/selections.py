"""Finds the elementwise results of which only small parts are picked, as in `sin(xs * w)[i]`.

Such a part can be computed from parts of the operands, `sin(xs[i] * w)`. The gradient and the
compiler both do so, the one with ops and tensors, and the other with instructions and values.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

Step = TypeVar("Step", bound=Any)

_LEAST_ELEMENTS = 64
_LEAST_GAIN = 4
_MOST_PICKS = 16
"""Each pick gets its own copy of the steps, so this bounds the growth of the code."""


def is_small_part(part: float, whole: float) -> bool:
    return whole >= max(_LEAST_GAIN * part, _LEAST_ELEMENTS)


def steps_behind_picks(
    steps: Sequence[Step],
    picks: Container[Step],
    elementwise: Container[Step],
    whole: Iterable[Any],
    size: Callable[[Any], float],
) -> dict[Step, list[Step]]:
    """For each pick, the elementwise steps that are better done on its part, in their order.

    `whole` has the values that something besides the `steps` needs.
    """
    needed, wanted_by = set(whole), defaultdict[Any, set[Step]](set)
    behind = defaultdict[Step, list[Step]](list)
    for step in reversed(steps):
        if step in picks:
            wanted_by[step.inputs[0]].add(step)
            needed.update(step.inputs[1:])
            continue
        y = step.outputs[0] if step in elementwise else None
        own = set() if y is None or y in needed else wanted_by[y]
        picked = sum(size(pick.outputs[0]) for pick in own)
        if not 0 < len(own) <= _MOST_PICKS or not is_small_part(picked, size(y)):
            needed.update(step.inputs)
            continue
        for pick in own:
            behind[pick].append(step)
        for x in step.inputs:
            wanted_by[x] |= own
    return {pick: behind[pick][::-1] for pick in steps if pick in behind}


def operands_of(steps: Sequence[Any]) -> list[Any]:
    """What the steps take from outside. Their last result has the shape that these broadcast to."""
    own = {step.outputs[0] for step in steps}
    return list(dict.fromkeys(x for step in steps for x in step.inputs if x not in own))
