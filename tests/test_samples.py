"""The generic tests. Every row of `tests/samples` goes through all of them."""

import functools

import pytest

import autodiff as tf
from autodiff.base import nest
from autodiff.compiler import intrinsics
from autodiff.compiler.journals import SAVE_ROWS
from autodiff.compiler.lowering import lower
from autodiff.compiler.program import Instruction, walk
from autodiff.gradients.registry import RULES
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import DEFINITIONS, Effect
from autodiff.graph.primitives import Primitive
from tests import sample_graphs
from tests.samples import families

FAMILIES = families()
COMPILERS_OWN = [*vars(intrinsics).values(), SAVE_ROWS]
OURS = [d for d in DEFINITIONS.values() if d not in COMPILERS_OWN or d.name in RULES]


def rows(marks, kinds=sample_graphs.SHAPE_KINDS):
    return [
        pytest.param(
            family, sample, kind, id=f"{family}-{sample}-{kind}", marks=marks(family, kind)
        )
        for family, samples in FAMILIES.items()
        for sample in samples
        for kind in sample_graphs.kinds_of(sample)
        if kind in kinds
    ]


def compiled(built, backend):
    return tf.compile(list(built.feeds), built.fetches, backend=backend)


def quick_for(*kinds):
    return lambda family, kind: [] if kind in kinds else [pytest.mark.full]


@pytest.mark.parametrize(("family", "sample", "kind"), rows(quick_for("known")))
def test_numpy_gives_the_values_and_derivatives(family, sample, kind):
    built = sample_graphs.build(sample, kind)
    function = compiled(built, "numpy")
    sample_graphs.check(sample, function(*built.feeds.values()))

    for part, tensors in built.fetches.items():
        for tensor, array in zip(tensors, sample_graphs.expected(sample, part), strict=True):
            assert tensor.shape.is_compatible_with(array.shape)
            assert tensor.dtype == array.dtype
    if sample.native:
        assert function.explain(*built.feeds.values()).fallbacks == []


@pytest.mark.parametrize(("family", "sample", "kind"), rows(quick_for()))
def test_the_source_for_all_shapes_gives_them_too(family, sample, kind):
    check_source(sample, sample_graphs.build(sample, kind))


@pytest.mark.parametrize(
    ("family", "sample", "kind"), rows(quick_for("unknown_rank"), ["unknown_rank"])
)
def test_the_source_for_unknown_ranks_gives_values_and_first_derivatives(family, sample, kind):
    check_source(sample, sample_graphs.build(sample, kind, ["values", "first"]))


def check_source(sample, built):
    module = {}
    exec(compiled(built, "numpy").source, module)
    extra = module["run"].__wrapped__.__code__.co_varnames[len(built.feeds) :]
    keys = [tf.int64.as_numpy_dtype(k) for k, name in enumerate(extra) if name.startswith("key_")]
    results = module["run"](*built.feeds.values(), *keys)
    sample_graphs.check(sample, nest.pack_sequence_as(built.fetches, results))


@functools.cache
def native_results(family, kind, parts=sample_graphs.PARTS):
    """A whole family is one program, since starting the C compiler is the slow part."""
    samples = [sample for sample in FAMILIES[family] if kind in sample_graphs.kinds_of(sample)]
    with tf.Graph().as_default():
        built = [sample_graphs.build(sample, kind, parts) for sample in samples]
        feeds = {tensor: array for one in built for tensor, array in one.feeds.items()}
        results = tf.Session(backend="native").run([one.fetches for one in built], feeds)
    return dict(zip(samples, results, strict=True))


def native_marks(family, kind):
    """Compiling all this takes minutes. `test_kernels.py` is its quick counterpart."""
    return [pytest.mark.xdist_group(f"{family}-{kind}"), pytest.mark.full]


@pytest.mark.parametrize(("family", "sample", "kind"), rows(native_marks))
def test_native_gives_the_values_and_derivatives(family, sample, kind):
    sample_graphs.check(sample, native_results(family, kind)[sample])


@functools.cache
def results_for_any_sizes(family, shared):
    with pytest.MonkeyPatch.context() as patch:
        sample_graphs.name_sizes(patch, shared=shared)
        return native_results.__wrapped__(family, "none_dimensions", ["values", "first"])


@pytest.mark.parametrize(("family", "sample", "kind"), rows(native_marks, ["none_dimensions"]))
def test_native_code_for_any_sizes_gives_the_values_and_first_derivatives(family, sample, kind):
    sample_graphs.check(sample, results_for_any_sizes(family, len(family) % 2 == 0)[sample])


def test_every_op_has_a_rule_or_is_declared_not_differentiable():
    undecided = [
        definition.name
        for definition in OURS
        if isinstance(definition, Primitive) and definition.name not in RULES
    ]
    assert undecided == []


def test_every_op_is_reached_by_a_row():
    reached = set()
    for samples in FAMILIES.values():
        for sample in samples:
            with tf.Graph().as_default() as graph:
                built = sample_graphs.build(sample, sample_graphs.kinds_of(sample)[-1])
            program = lower(graph, nest.flatten(built.fetches), list(built.feeds))
            nodes = walk(program.block.nodes)
            reached |= {node.primitive for node in nodes if isinstance(node, Instruction)}
            reached |= {op.definition for op in graph.get_operations()}
    # An op with an effect has no reference function, so the tests of its family cover it.
    pure = [d for d in OURS if isinstance(d, Primitive | Composite) and d.effect is Effect.NONE]
    assert [definition.name for definition in pure if definition not in reached] == []
