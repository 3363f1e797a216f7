"""`backprop_steps`: the backward pass as a sequence, a slider and a table.

The picture of one step is the forward graph, with each op's value and its cotangent so far.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.base.overloading import for_functions
from autodiff.display.cards import table
from autodiff.display.folding import LIMIT, folded
from autodiff.display.layout import Layout, lay_out
from autodiff.display.outline import Outline
from autodiff.display.pictures import Picture, fit_text, has_value, label_arrows, wrapped
from autodiff.display.pruning import Probe, Request, live_nodes, nesting
from autodiff.display.scene import Box, Frame
from autodiff.display.svg import Note, Overlay, paint
from autodiff.display.text import counted, elided, escaped, shortened, value_text
from autodiff.display.walking import (
    Step,
    Tracer,
    Walk,
    cells,
    moment,
    replayed_histories,
    stacked_tensors,
)
from autodiff.gradients.builder import gradients, listed
from autodiff.graph.functions import innermost
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import Tensor, number_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.runtime.session import Session

__all__ = ["backprop_steps"]

_MOST_ROWS = 30

_SCALAR_ROOM, _ARRAY_ROOM, _STACK_ROWS = 16, 30, 4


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
        width = 4 if any(row[3] for row in rows) else 3
        return table([row[:width] for row in rows], heading[:width])

    def _row(self, index: int) -> list[str]:
        """The stacks are given where they have changed."""
        step, before = self[index], cells(self[index - 1])["stacks"] if index else ""
        row = cells(step)
        texts = [
            f"{index}. {step.rule}; at {row['place']}",
            "; ".join("…" if x is ... else x for x in elided(step.formula.split("; "), 6)),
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


def _steps_of_function(
    f: Callable[..., Any], args: Sequence[Any], *, argnums: int | Sequence[int] | None = None
) -> Steps:
    """`backprop_steps(f, args, *, argnums=None)` goes back to the floats among the arguments.

    >>> tf.backprop_steps(lambda x: np.exp(x), (0.0,))[0]
    ExpGrad at f (line 1): x.grad += grad * f
      in: f.grad = 1
      out: x.grad += 1
    """
    from autodiff.tracing.inspecting import TracedCall, float_leaves, inspected

    paths = [leaf.path for leaf in float_leaves(f, args, argnums)]

    def walked(traced: TracedCall) -> Steps:
        y, *others = traced.without_checks().outputs.values()
        if others:
            raise TypeError(
                "backprop_steps starts from one array or number, but the function returns "
                f"{', '.join(traced.outputs)}."
            )
        return backprop_steps(y, [traced.arguments[path] for path in paths], traced.feeds)

    return inspected(f, args, walked, by=paths)


@for_functions(_steps_of_function)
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
    sources = listed(xs)
    request = Request.of(y, feed_dict, session)
    graph, (result, *others), feeds = request.graph, request.fetches or (None,), request.feeds
    if others or not isinstance(result, Tensor):
        raise TypeError(f"backprop_steps starts from one tensor, not from {y!r}.")
    handles = [getattr(x, "handle", x) for x in sources]
    with without_trace(graph):
        outline = Outline(*request, shown=[x for x in handles if isinstance(x, Tensor)])
        bodies = {op.body for op in graph.get_operations()}
        reading, tracer = outline.reading, Tracer(outline.reading)
        top, found = tracer.top, tracer.watch(lambda: gradients(result, sources))
        dense = [None if gradient is None else as_tensor(gradient) for gradient in found]
        results = [gradient for gradient in dense if gradient is not None]
        live = live_nodes(graph, [result, *results], feeds)
        live |= replayed_histories(live)
        stacked = {body: kept for body in bodies if (kept := stacked_tensors(body, live, reading))}
        bases = [innermost(x) for kept in stacked.values() for x in kept]
        stage = Stage(outline, sorted(bases, key=lambda x: number_of(x.op)), LIMIT)
        tensors = [*top.tensors(), *results, *bases, *stage.shown.values()]
        probe = Probe(request, session, tensors, [*top.bodies(), *(x.op.body for x in bases)])
        walk = Walk(reading, probe, stacked, set(map(reading.source, stage.shown.values())))
        steps = [*walk.forward(internals(graph).top), *walk.backward(top)]
        arrays = [None if gradient is None else probe.at(gradient, {}) for gradient in dense]
    return Steps(steps, arrays, stage, probe)


class Stage:
    """One layout for all steps, so that only the numbers and the marks move."""

    def __init__(self, outline: Outline, stacked: list[Tensor], limit: int) -> None:
        for tensor in stacked:
            outline.stack_box(tensor)
        self._outline, self._source = outline, outline.reading.source
        self._scene, self._home = folded(outline.scene(), outline.reading, limit)
        label_arrows(self._scene, None, outline)
        fit_text(self._scene)
        carried = {a.source: a.tensor for a in reversed(self._scene.arrows) if a.tensor is not None}
        self.shown: dict[Box, Tensor] = {}
        """The tensor whose value and cotangent each box shows."""
        for box in self._scene.boxes:
            outputs = box.ops[0].outputs if box.ops else []
            floats = [y for y in outputs if is_differentiable(y.dtype)]
            found = [box.tensor, *floats, *outputs, carried.get(box)]
            valued = [x for x in found if x is not None and has_value(x, outline.live)]
            if valued and not box.is_folded and box.role != "stack":
                self.shown[box] = valued[0]

    def _room(self, box: Box) -> list[str]:
        tensor = self.shown.get(box, box.tensor)
        if tensor is None:
            return []
        is_nested = box.role == "stack" and sum(x.is_loop for x in nesting(tensor.op.body)) > 1
        line = " " * (_SCALAR_ROOM if tensor.spec.rank == 0 and not is_nested else _ARRAY_ROOM)
        line *= 2 if tensor.dtype.is_complex else 1
        if box.role == "stack":
            return [line] * _STACK_ROWS
        return [line, line] if is_differentiable(tensor.dtype) else [line]

    @cached_property
    def _layout(self) -> Layout:
        return lay_out(self._scene, {box: self._room(box) for box in self._scene.boxes})

    def svg(self, step: Step, probe: Probe) -> str:
        now = moment(step)
        notes = {}
        for box in self._scene.boxes:
            pairs = zip(self._notes(box, step, probe), self._room(box), strict=False)
            notes[box] = [Note(shortened(text, len(room)), role) for (text, role), room in pairs]
        marked = self._marked(step)
        flowing = [
            arrow
            for arrow in self._scene.arrows
            if arrow.tensor is not None
            and arrow.bond == "value"
            and self._source(arrow.tensor) in now.receivers
            and (arrow.target in marked or _is_entering(arrow.source, arrow.target, marked))
        ]
        return paint(self._scene, self._layout, Overlay(notes, marked, flowing))

    def _marked(self, step: Step) -> list[Box | Frame]:
        frame = self._outline.frames.get(step.op)
        if frame in self._layout.frames:
            return [frame] if frame else []
        boxes = [box for box in self._home if frame in box.frames]
        own = self._outline.box_of.get(step.op)
        return [self._home[box] for box in boxes or ([own] if own else [])]

    def _notes(self, box: Box, step: Step, probe: Probe) -> list[Note]:
        if (tensor := self.shown.get(box)) is None:
            return self._stack_notes(box, step) if box.role == "stack" else []
        now, source = moment(step), self._source(tensor)
        if step.kind == "push" and tensor.op.inputs and number_of(tensor.op) > number_of(step.op):
            return []
        is_running = all(body in now.iterations for body in nesting(tensor.op.body) if body.is_loop)
        value = probe.at(tensor, now.iterations) if is_running else None
        return [
            Note(_noted("value", value), "forward"),
            Note(_noted("grad", now.totals.get(source)), "gradient"),
        ]

    def _stack_notes(self, box: Box, step: Step) -> list[Note]:
        """A line for each entry. In nested loops, the top one is the inner stack as it is now."""
        stacks = [stack for stack in moment(step).stacks if stack.of is box.tensor]
        entries: list[Any] = []
        for depth, stack in enumerate(sorted(stacks, key=lambda x: -len(nesting(x.loop)))):
            held = stack.entries[: stack.height]
            entries = [*(held if step.kind == "push" else held[:-1]), entries] if depth else held
        texts = [value_text(entry) for entry in elided(entries[::-1], _STACK_ROWS)]
        return [Note(text, "stack") for text in [""] * (_STACK_ROWS - len(texts)) + texts]


def _noted(word: str, value: Any) -> str:
    return "" if value is None else f"{word} {value_text(value, 3)}"


def _is_entering(source: Box, target: Box, marked: list[Box | Frame]) -> bool:
    return any(frame in marked for frame in target.frames if frame not in source.frames)
