"""`merge_all`: the summaries of a collection, wherever in the graph they were built."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from autodiff.controlflow.cond import cond
from autodiff.controlflow.subgraphs import BranchBody
from autodiff.graph import analysis
from autodiff.graph.bodies import Body
from autodiff.graph.graph import get_default_graph
from autodiff.graph.scopes import GraphKeys
from autodiff.graph.tensor import Tensor
from autodiff.ops.summaries import merge

__all__ = ["merge_all"]


def merge_all(
    key: Any = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """Return the merge of a collection's summaries, or None if there are none.

    One that was built in a branch counts in the runs that take the branch. One that a loop's body
    or a branch uses itself, for instance by returning it, is left to that use.

    >>> _ = tf.summary.scalar("outside", 1), tf.map_fn(
    ...     lambda x: tf.summary.scalar("inside", x), tf.ones(2), tf.string)
    >>> [value.tag for value in tf.Summary.FromString(tf.summary.merge_all().eval()).value]
    ['outside']
    """
    graph = get_default_graph()
    visible = graph._building.body.visible()
    summaries = [
        _brought_out(summary, visible) if isinstance(summary, Tensor) else summary
        for summary in graph.get_collection(key, scope)
    ]
    found = [summary for summary in summaries if summary is not None]
    return merge(found, name=name) if found else None


def _brought_out(summary: Tensor, visible: Collection[Body]) -> Tensor | None:
    around = [body for body in summary.op.body.outward() if body not in visible]
    # A body with no owner is the other side of a branch that is still being built.
    if around and (any(body.owner is None for body in around) or _is_used(summary)):
        return None
    for body in around:
        if not isinstance(body, BranchBody):
            raise ValueError(
                f"merge_all cannot record the summary '{summary.op.name}', which has a value in "
                "each iteration of a loop. Return it from the body, or build it with "
                f"collections=[].\n  in {summary.op._origin}"
            )
    for body in around:
        assert isinstance(body, BranchBody)
        summary = _if_taken(body, summary)
    return summary


def _is_used(summary: Tensor) -> bool:
    """The way out that an earlier `merge_all` made for it does not count."""
    body = summary.op.body
    return len(analysis.value_users(summary)) > sum(x is summary for x in body.kept.values())


def _if_taken(body: BranchBody, summary: Tensor) -> Tensor:
    """The summary beside the `Cond`, and an empty one in a run that takes the other branch."""
    owner, exported = body.owner, body.export(summary)
    assert owner is not None
    if_true, if_false = (exported if side is body else "" for side in owner.attributes["branches"])
    with body.graph._building_in(owner.body):
        chosen: Tensor = cond(owner.inputs[0], lambda: if_true, lambda: if_false, name="if_taken")
    return chosen
