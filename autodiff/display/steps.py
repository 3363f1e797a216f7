"""`backprop_steps`: the backward pass as a sequence, a slider and a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

from autodiff.base.internals import internals
from autodiff.display.cards import table
from autodiff.display.folding import LIMIT
from autodiff.display.labels import wrapped
from autodiff.display.marking import Stage
from autodiff.display.outline import Outline
from autodiff.display.pictures import Picture
from autodiff.display.probing import Probe
from autodiff.display.pruning import Request, live_nodes
from autodiff.display.reading import innermost
from autodiff.display.text import counted, elided, escaped
from autodiff.display.tracing import trace
from autodiff.display.walking import Step, Walk, cells, stacked_tensors
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import Tensor, number_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.runtime.session import Session

__all__ = ["backprop_steps"]

_MOST_ROWS = 30


class Steps(Sequence[Step]):
    """What `backprop_steps` returns. `gradients` has the array, or None, for each of the xs."""

    def __init__(self, steps: list[Step], gradients: list[Any], stage: Stage, probe: Probe) -> None:
        self.gradients = gradients
        self._steps, self._stage, self._probe = steps, stage, probe

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def picture(self, index: int = -1) -> Picture:
        """Return the graph after that step, with its op marked, and the cotangents so far."""
        return Picture(self._stage.svg(self[index], self._probe), repr(self[index]))

    def slider(self) -> Any:
        """Return the ipywidgets box that a notebook shows. Its first child is the slider."""
        try:
            import ipywidgets
        except ImportError as error:
            message = "The slider needs the package ipywidgets: pip install ipywidgets"
            raise ImportError(message, name="ipywidgets") from error
        slider = ipywidgets.IntSlider(max=max(len(self) - 1, 0), description="step")
        slider.layout.width = "36em"
        view = ipywidgets.HTML(self._page(0))
        slider.observe(lambda change: setattr(view, "value", self._page(change["new"])), "value")
        return ipywidgets.VBox([slider, view])

    def _page(self, index: int) -> str:
        if not self:
            return f"<pre>{escaped(repr(self))}</pre>"
        # The text has a fixed height, or the picture would jump as the slider moves.
        style = "height:7em;overflow:auto;line-height:1.35;margin:0;white-space:pre-wrap"
        picture = self.picture(index).svg.replace(
            "<svg ", '<svg style="max-width:100%;height:auto" ', 1
        )
        return f'<pre style="{style}">{escaped(f"step {index}: {self[index]!r}")}</pre>{picture}'

    def _shown(self) -> list[int | None]:
        """The steps that a static form has room for, with None for the gap."""
        if len(self) <= _MOST_ROWS:
            return list(range(len(self)))
        pushes = next((k for k, step in enumerate(self) if step.kind != "push"), len(self))
        first = [None if k is ... else k for k in elided(range(pushes), 5)]
        rest = range(pushes, len(self))
        return [*first, *(rest if len(rest) <= 25 else [*rest[:16], None, *rest[-8:]])]

    def _repr_html_(self) -> str:
        if not self:
            return self._page(0)
        rows = [["…", "", "", ""] if k is None else self._row(k) for k in self._shown()]
        heading = ["step", "formula", "cotangents in, then out", "stacks"]
        width = 3 + any(row[3] for row in rows)
        return table([row[:width] for row in rows], heading[:width])

    def _row(self, index: int) -> list[str]:
        """The stacks are given where they have changed."""
        row, before = cells(self[index]), cells(self[index - 1])["stacks"] if index else ""
        place = row["op"] + f", iteration {row['iteration']}" * bool(row["iteration"])
        texts = [
            f"{index}. {row['rule']}; at {place}",
            "; ".join("…" if x is ... else x for x in elided(row["formula"].split("; "), 6)),
            "; ".join(filter(None, [row["in"], row["out"]])),
            "" if row["stacks"] == before else row["stacks"],
        ]
        return ["\n".join(x for line in text.split("; ") for x in wrapped(line)) for text in texts]

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        """A live notebook takes the slider. GitHub takes the table, and a terminal the text."""
        bundle = {"text/plain": repr(self), "text/html": self._repr_html_()}
        try:
            return dict(self.slider()._repr_mimebundle_()) | bundle
        except ImportError as error:
            return bundle | {"text/html": f"{bundle['text/html']}<pre>{escaped(str(error))}</pre>"}

    def __repr__(self) -> str:
        lines = ["…" if k is None else f"{k}. {self[k]!r}" for k in self._shown()]
        return "\n".join([f"Backpropagation in {counted(len(self), 'step')}", *lines])


def backprop_steps(y: Any, xs: Any, feed_dict: Any = None, session: Session | None = None) -> Steps:
    """Return the backward pass from `y` to `xs` as a sequence of steps, with the values of one run.

    Variables come from `session`, else from the default session, else from their initial values.
    They stay as they are, and so does the graph.

    >>> x = tf.placeholder(tf.float64, [], name="x")
    >>> steps = tf.backprop_steps(tf.sin(3 * x), [x], {x: 0})
    >>> [step.rule for step in steps]
    ['SinGrad', 'MulGrad']
    >>> steps[1]
    MulGrad at mul: x.grad += grad * 3
      in: mul.grad = 1
      out: x.grad += 3
    """
    sources = list(xs) if isinstance(xs, list | tuple) else [xs]
    request = Request.of(y, feed_dict, session)
    graph, (result, *others), feeds = request.graph, request.fetches or (None,), request.feeds
    if others or not isinstance(result, Tensor):
        raise TypeError(f"backprop_steps starts from one tensor, not from {y!r}.")
    handles = [getattr(x, "handle", x) for x in sources]
    with without_trace(graph):
        outline = Outline(*request, shown=[x for x in handles if isinstance(x, Tensor)])
        reading = outline.reading
        top, found = trace(result, sources, reading)
        dense = [None if gradient is None else as_tensor(gradient) for gradient in found]
        results = [gradient for gradient in dense if gradient is not None]
        live = live_nodes(graph, [result, *results], feeds)
        bodies = {op.body for op in graph.get_operations()}
        stacked = {body: kept for body in bodies if (kept := stacked_tensors(body, live, reading))}
        bases = [innermost(x) for kept in stacked.values() for x in kept]
        stage = Stage(outline, sorted(bases, key=lambda x: number_of(x.op)), LIMIT)
        tensors = [*top.tensors(), *results, *bases, *stage.shown.values()]
        probe = Probe(request, session, tensors, [*top.bodies(), *(x.op.body for x in bases)])
        walk = Walk(reading, probe, stacked, set(map(reading.source, stage.shown.values())))
        steps = [*walk.forward(internals(graph).top), *walk.backward(top)]
        gradients = [None if gradient is None else probe.at(gradient, {}) for gradient in dense]
    return Steps(steps, gradients, stage, probe)
