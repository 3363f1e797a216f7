"""Writes docs/ops.md from the ops' declarations. From the root: `python -m docs.generate_ops`.

With `--check` it writes nothing, and fails if the page is stale.
"""

from __future__ import annotations

import difflib
import importlib
import pkgutil
import sys
from pathlib import Path

import autodiff as tf
from autodiff.compiler import intrinsics
from autodiff.compiler.journals import SAVE_ROWS
from autodiff.gradients.registry import RULES
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import DEFINITIONS, Effect
from autodiff.graph.primitives import Primitive
from tests import sample_graphs
from tests.samples import families, listed

PAGE = Path(__file__).with_name("ops.md")

INTRODUCTION = """\
# Op reference

Every type of op, with its gradient and whether it runs as C. `python -m docs.generate_ops` writes
this page from the declarations, so do not edit it. A function such as `tf.reduce_std` has no row:
it builds several of these ops, and `help(tf.reduce_std)` describes it.
[Adding an op](adding-an-op.md) explains the declarations.

- **Op type** is `op.type`, which is also the key for `gradient_override_map`.
- **Kind.** The back ends run a *primitive*. A *composite* is replaced by other ops when it is
  compiled. A *structural* op turns into loops, branches, constants or arguments.
- **Gradient** names the rule in `gradients/` or `controlflow/`. *Not differentiable* means that
  `gradients` sees no connection through the op.
- **Native.** *Yes*: it runs as C where ranks and axes are known before the run, unless its dtype
  is float16 or string. *Folded*: it vanishes once the fed shapes are known. *No*: it runs on NumPy,
  called from C in a loop. A composite is native if it is so in some row of `tests/samples`.

`tf.compile(...).explain(*arrays)` gives the answer for one program.

| Op type | Kind | Gradient | Native |
|---|---|---|---|
"""


def definitions() -> list[Definition]:
    for module in pkgutil.walk_packages(tf.__path__, "autodiff."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    own = [*vars(intrinsics).values(), SAVE_ROWS]
    internal = [value for value in own if isinstance(value, Definition)]
    ours = [d for d in DEFINITIONS.values() if d not in internal or d.name in RULES]
    return sorted(ours, key=lambda definition: definition.name.lower())


def native_composites() -> dict[str, bool]:
    """For each composite that the table of samples builds, whether any use of it is all C."""
    found: dict[str, bool] = {}
    for sample in (sample for samples in families().values() for sample in samples):
        with tf.Graph().as_default() as graph:
            inputs = sample_graphs.placeholders(tf, sample.arrays, "known")
            outputs = listed(sample.build(tf, *inputs))
        ops = graph.get_operations()
        undecided = [
            op for op in ops if isinstance(op.definition, Composite) and not found.get(op.type)
        ]
        if undecided:
            explanation = tf.compile(inputs, outputs, "numpy").explain(*sample.arrays)
            on_numpy = {fallback.origin.name for fallback in explanation.fallbacks}
            for op in undecided:
                found[op.type] = found.get(op.type, False) or op.name not in on_numpy
    return found


def kind(definition: Definition) -> str:
    if isinstance(definition, Primitive):
        return "primitive"
    return "composite" if isinstance(definition, Composite) else "structural"


def gradient(definition: Definition) -> str:
    if definition.name not in RULES:
        return "through its expansion" if isinstance(definition, Composite) else "needs none"
    rule = RULES[definition.name]
    if rule is None:
        return "not differentiable"
    name = rule.function.__name__
    return "an error, unless you give a rule" if name == "UnknownGradient" else f"`{name}`"


def native(definition: Definition, composites: dict[str, bool]) -> str:
    if isinstance(definition, Primitive):
        if definition.native and not definition.reads_only_shape:
            return "yes"
        is_check = definition.effect is Effect.CHECK
        return "folded" if definition.reads_only_shape or definition.shortcut or is_check else "no"
    if definition.name in composites:
        return "yes" if composites[definition.name] else "no"
    return (
        "as its parts" if isinstance(definition, Composite) or definition.owns_functions else "yes"
    )


def page() -> str:
    ours, composites = definitions(), native_composites()
    rows = [f"| `{d.name}` | {kind(d)} | {gradient(d)} | {native(d, composites)} |\n" for d in ours]
    return INTRODUCTION + "".join(rows)


def main(arguments: list[str]) -> str | None:
    """What is wrong, if anything."""
    if arguments not in ([], ["--check"]):
        return __doc__
    text = page()
    if not arguments:
        PAGE.write_text(text, "utf-8")
    changes = difflib.unified_diff(PAGE.read_text("utf-8").splitlines(), text.splitlines(), n=0)
    stale = "\n".join(list(changes)[2:])
    return f"docs/ops.md is stale. Run `python -m docs.generate_ops`.\n{stale}" if stale else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
