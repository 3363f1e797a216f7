"""How a failure in either back end becomes the error that the user sees."""

from __future__ import annotations

from dataclasses import dataclass

from autodiff.base.errors import OpError
from autodiff.base.internals import internals
from autodiff.base.origins import Origin
from autodiff.graph.tensor import Graph


@dataclass(eq=False)
class RunFailure(Exception):
    error: type[OpError]
    cause: str
    origin: Origin | None
    iterations: list[int]
    """Of each loop around the op, from the outside in."""

    def as_error(self, graph: Graph | None) -> OpError:
        lines = [self.cause.rstrip(".") + "."]
        op = None
        if self.origin is not None:
            lines.append(f"  in {self.origin}")
            op = graph and internals(graph).ops.get(self.origin.name)
        if self.iterations:
            lines.append(
                "  at " + ", inside ".join(f"iteration {k}" for k in self.iterations[::-1])
            )
        return self.error(None, op, "\n".join(lines))
