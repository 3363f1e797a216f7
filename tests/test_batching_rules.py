"""Every row of `tests/samples` under `vmap`, against the row's reference for each element."""

import contextlib
import functools

import numpy as np
import pytest

import autodiff as tf
from autodiff.gradients.registry import RULES
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.transforms import vectorizing
from tests import sample_graphs
from tests.sample_graphs import assert_same, is_float
from tests.samples import listed, numbers
from tests.test_samples import FAMILIES, OURS

COUNT = 3
WITHOUT_RULE = {
    "the values decide a size": "Range Where RepeatedPositions FindDistinct StringSplit "
    "StringSplitV2 ListNew KeptAxes StridedSliceByMasks",
    "a list of blocks has no one axis to cut or join": "ListConcat ListSplit ListConcatOrZeros",
    "it makes one string of a whole tensor": "StringFormat ScalarSummary HistogramSummary "
    "ImageSummary TensorSummaryV2 MergeSummary",
    "it holds a user's gradient rule, which must see one element": "IdentityN",
    "its library takes one matrix at a time": "BandFactors BandSolve SparseSolve",
}
UNBATCHABLE = {name for names in WITHOUT_RULE.values() for name in names.split()}

FAMILIES_WITH_LOOPS = {"checks", "controlflow", "gating", "lists", "printing", "ragged_lists"}
"""Their rows have effects, loops of their own, or ops without a rule."""
ROWS_WITH_LOOPS = ("ridge", "range-fed", "unique", "sparse_add", "fed-k", "find_root")
"""A float is a setting of the whole op, the row's sizes or ranks are not known, or it iterates."""


def others_like(x):
    """Values to try in the place of an input, the most different first."""
    moved = [np.flip(x), np.roll(x, 1)]
    if x.dtype.kind in "fc":
        moved += [x * x.dtype.type(factor) for factor in (1.002, 0.997)]
    elif x.dtype.kind in "iu":
        moved += [np.subtract(x, 1), np.add(x, 1), x // 2]
    elif x.dtype.kind == "b":
        moved += [~x]
    else:
        moved += [x + np.array(b"z", object)]
    return [np.asarray(y, x.dtype) for y in moved if not np.array_equal(x, y)]


def loss_terms(values, sample):
    pairs = enumerate(zip(values, sample.expected(), strict=True))
    return [numbers(*y.shape, seed=k) * value for k, (value, y) in pairs if is_float(y)]


def real_sine(x):
    return tf.sin(tf.real(x) + 0.5 * tf.imag(x) if x.dtype.is_complex else x)


def slopes(values, inputs, sample):
    xs = [inputs[k] for k in sample_graphs.differentiated(sample)]
    terms = [real_sine(term) for term in loss_terms(values, sample)] if xs else []
    found = tf.gradients(terms, xs, unconnected_gradients="zero") if xs else []
    return list(map(tf.convert_to_tensor, found))


class Elements:
    """Inputs for a row that differ among the elements, and what the unmapped op gives for them."""

    def __init__(self, sample):
        self.sample = sample
        with tf.Graph().as_default():
            inputs = sample_graphs.placeholders(tf, sample.arrays, "known")
            values = listed(sample.build(tf, *inputs))
            self.shapes = [y.shape for y in values]
            fetches = values, slopes(values, inputs, sample)
            self.unmapped = tf.compile(inputs, fetches, backend="numpy")

    def expected(self, arrays):
        """The reference of a row of text is often a literal, which holds for no other input."""
        if all(x.dtype != object for x in (*arrays, *self.sample.expected())):
            return self.sample.expected(arrays)
        pairs = zip(self.sample.expected(), self.unmapped(*arrays)[0], strict=True)
        return [np.asarray(y, like.dtype) for like, y in pairs]

    def are_valid(self, arrays):
        """Whether the op takes them, the reference is right for them, and the shapes stay."""
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            wanted = self.expected(arrays)
            for got, want in zip(self.unmapped(*arrays)[0], wanted, strict=True):
                assert_same(got, want)
            return [y.shape for y in wanted] == [y.shape for y in self.sample.expected()]
        return False

    def varied(self, mapped):
        elements = [list(self.sample.arrays) for _ in range(COUNT)]
        for k in mapped:
            others = iter(others_like(self.sample.arrays[k]))
            for element in elements[1:]:
                valid = (x for x in others if self.are_valid([*element[:k], x, *element[k + 1 :]]))
                element[k] = next(valid, element[k])
        return elements


elements_of = functools.lru_cache(maxsize=1)(Elements)
"""Keeping them all would make each collection of garbage take seconds."""


def choices(sample):
    """All inputs, the floats, and each input alone."""
    every = tuple(range(len(sample.arrays)))
    floats = tuple(k for k in every if is_float(sample.arrays[k]))
    return [mapped for mapped in dict.fromkeys([every, floats, *zip(every)]) if mapped]


def is_stacked(y):
    return is_stacked(y.op.inputs[0]) if y.op.type == "EnsureShape" else y.op.type == "ListStack"


class Mapped:
    """A row under `vmap`, with the elements along some first axes, of the sizes `counts`."""

    def __init__(self, sample, mapped, counts=(COUNT,), shape=lambda own, counts: counts + own):
        self.sample, self.mapped, self.counts = sample, mapped, counts
        varied = elements_of(sample).varied(mapped)
        self.elements = [varied[k % COUNT] for k in range(int(np.prod(counts)))]
        self.feeds = {}
        for k, x in enumerate(sample.arrays):
            dtype = tf.string if x.dtype == object else x.dtype
            tensor = tf.placeholder(dtype, shape(x.shape, counts if k in mapped else ()))
            self.feeds[tensor] = (
                self.stacked([e[k] for e in self.elements], x) if k in mapped else x
            )
        axes = [0 if k in mapped else None for k in range(len(sample.arrays))]

        def function(*inputs):
            return listed(sample.build(tf, *inputs))

        for _ in counts:
            function = tf.vmap(function, axes)
        self.values = function(*self.feeds)
        is_open = not all(y.shape[len(counts) :].is_fully_defined() for y in self.values)
        self.has_sizes_of_its_own = is_open and any(map(is_stacked, self.values))

    def stacked(self, arrays, like):
        block = np.stack(arrays) if arrays else np.empty(0, like.dtype)
        return block.reshape(self.counts + like.shape)

    def with_slopes(self):
        return self.values, slopes(self.values, list(self.feeds), self.sample)

    def check(self, values, found_slopes=None):
        sample = self.sample
        wanted = [elements_of(sample).expected(element) for element in self.elements]
        for k, like in enumerate(sample.expected()):
            want = self.stacked([results[k] for results in wanted], like)
            assert self.values[k].shape.is_compatible_with(want.shape)
            assert_same(values[k], want)
        if not found_slopes:
            return
        each = [elements_of(sample).unmapped(*element)[1] for element in self.elements]
        for place, k in enumerate(sample_graphs.differentiated(sample)):
            want = self.stacked([found[place] for found in each], sample.arrays[k])
            if k not in self.mapped:
                want = want.sum(tuple(range(len(self.counts))))
            assert_same(found_slopes[place], np.asarray(want), "first")


def check_together(cases, backend="numpy", with_slopes=None):
    """Slopes are checked for so many of the first cases, or for all."""
    fetches = [case.with_slopes() for case in cases[:with_slopes]]
    fetches += [[case.values] for case in cases[len(fetches) :]]
    feeds = {tensor: array for case in cases for tensor, array in case.feeds.items()}
    results = tf.Session(backend=backend).run(fetches, feeds)
    for case, found in zip(cases, results, strict=True):
        case.check(*found)


def rows(wanted=lambda sample: True, is_quick=lambda sample: True):
    return [
        pytest.param(
            sample, id=f"{family}-{sample}", marks=[] if is_quick(sample) else pytest.mark.full
        )
        for family, samples in FAMILIES.items()
        for sample in samples
        if sample.arrays and wanted(sample)
    ]


def loops_in(graph):
    return [op for op in graph.get_operations() if op.type in ("Map", "While")]


@pytest.mark.parametrize("sample", rows())
def test_any_inputs_may_be_mapped(sample):
    cases = [Mapped(sample, mapped) for mapped in choices(sample)]
    check_together(cases, with_slopes=1)  # The tests below take the others' too.
    for case in cases:
        for block, own in zip(case.values, elements_of(sample).shapes, strict=True):
            if own.is_fully_defined():
                assert block.shape.as_list() == [COUNT, *own.as_list()]


@pytest.mark.full
@pytest.mark.parametrize("sample", rows())
@pytest.mark.parametrize("count", [0, COUNT])
def test_the_number_of_elements_may_be_unknown(sample, count):
    def shape(own, counts):
        return (None,) * len(counts) + own

    cases = [Mapped(sample, mapped, (count,), shape) for mapped in choices(sample)]
    # With no elements, nothing tells a size that depends on an element's values.
    check_together([case for case in cases if count or not case.has_sizes_of_its_own])


@pytest.mark.full
@pytest.mark.parametrize("sample", rows(lambda sample: sample.needs != "shape"))
def test_all_sizes_may_be_unknown(sample):
    def shape(own, counts):
        return [None] * len(counts + own)

    check_together([Mapped(sample, mapped, shape=shape) for mapped in choices(sample)])


@pytest.mark.full
@pytest.mark.parametrize("sample", rows())
def test_maps_nest(sample):
    check_together([Mapped(sample, mapped, (2, 2)) for mapped in choices(sample)])


@pytest.mark.parametrize(
    "sample", rows(sample_graphs.differentiated, lambda sample: sample.name == "clip_by_norm-all")
)
def test_derivatives_may_be_taken_inside(sample):
    """This reaches the rules of the ops that only gradient rules build."""

    def derivatives(tf, *inputs):
        found = slopes(listed(sample.build(tf, *inputs)), inputs, sample)
        xs = [inputs[k] for k in sample_graphs.differentiated(sample)]
        if sample.order > 1:
            found += tf.gradients(list(map(real_sine, found)), xs, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, found))

    inputs = sample_graphs.placeholders(tf, sample.arrays, "known")
    unmapped = tf.compile(inputs, derivatives(tf, *inputs), backend="numpy")
    for mapped in choices(sample):
        elements = elements_of(sample).varied(mapped)
        arrays = [
            np.stack(x) if k in mapped else x[0] for k, x in enumerate(zip(*elements, strict=True))
        ]
        axes = [0 if k in mapped else None for k in range(len(arrays))]
        fed = sample_graphs.placeholders(tf, arrays, "known")
        blocks = tf.vmap(functools.partial(derivatives, tf), axes)(*fed)
        wanted = zip(*(unmapped(*element) for element in elements), strict=True)
        for got, want in zip(
            tf.compile(fed, blocks, backend="numpy")(*arrays), wanted, strict=True
        ):
            assert_same(got, np.stack(want), "first")


@pytest.mark.full
@pytest.mark.parametrize("sample", FAMILIES["controlflow"] + FAMILIES["lists"], ids=repr)
def test_loops_may_be_batched_too(monkeypatch, sample):
    """`vmap` chooses that only for a loop with a matrix product. It reaches the lists' rules."""
    monkeypatch.setattr(vectorizing, "holds_product", lambda op: True)
    check_together([Mapped(sample, mapped) for mapped in choices(sample)])
    if sample_graphs.differentiated(sample):
        test_derivatives_may_be_taken_inside(sample)


@pytest.mark.full
@pytest.mark.parametrize("family", FAMILIES)
def test_native_code_gives_the_same(family):
    samples = [sample for sample in FAMILIES[family] if sample.arrays]
    check_together([Mapped(sample, choices(sample)[0]) for sample in samples], "native")


def test_every_pure_op_has_a_rule_or_a_reason():
    def needs_rule(op_type):
        if op_type.effect is not Effect.NONE or op_type.elementwise or op_type.reads_only_shape:
            return False
        has_gradient_rule = RULES.get(op_type.name) is not None
        return isinstance(op_type, Primitive) or (
            isinstance(op_type, Composite) and has_gradient_rule
        )

    assert {d.name for d in OURS if needs_rule(d) and d.batching is None} == UNBATCHABLE


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - FAMILIES_WITH_LOOPS))
def test_mapped_floats_need_no_loop(family):
    for sample in FAMILIES[family]:
        if sample.name.startswith(ROWS_WITH_LOOPS) or not any(map(is_float, sample.arrays)):
            continue
        axes = [0 if is_float(x) else None for x in sample.arrays]
        arrays = [np.stack([x, x]) if is_float(x) else x for x in sample.arrays]
        with tf.Graph().as_default() as graph:
            inputs = sample_graphs.placeholders(tf, arrays, "known")
            tf.vmap(functools.partial(sample.build, tf), axes)(*inputs)
        assert loops_in(graph) == [], sample


def sparse_matrix(k):
    return tf.SparseTensor(tf.cast([[k, 1], [0, k]], tf.int64), np.array([2.0, 3.0]), [3, 3])


AT_AN_INDEX = {
    "gather": lambda x, k: tf.gather(x, [k, 0], axis=1),
    "gather_nd": lambda x, k: tf.gather_nd(x, [[k, 1]]),
    "subscript": lambda x, k: x[::2, None, k],
    "slice": lambda x, k: tf.slice(x, [k, 0], [1, 3]),
    "slice-of-both-axes": lambda x, k: tf.slice(x, [1, k], [2, 1]),
    "slice_update": lambda x, k: tf.slice_update(x, np.s_[1:, None, k], x[0, 0]),
    "slice_add": lambda x, k: tf.slice_add(x, np.s_[k, ..., k - 1], x[1, 2]),
    "scatter_update": lambda x, k: tf.tensor_scatter_nd_update(x, [[k], [1]], x[:2]),
    "scatter_nd": lambda x, k: tf.scatter_nd([[k], [1]], x[:2], [3, 3]),
    "segment_prod": lambda x, k: tf.unsorted_segment_prod(x, [k, -1, 1], 3),
    "segment_max": lambda x, k: tf.unsorted_segment_max(x, [k, 0, 1], 3)[:2],
    "reverse_sequence": lambda x, k: tf.reverse_sequence(x, [k + 1, 1, 2], 1),
    "labels": lambda x, k: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=k, logits=x[0]),
    "sparse_product": lambda x, k: tf.sparse.sparse_dense_matmul(sparse_matrix(k), x),
    "sparse_adjoint": lambda x, k: tf.sparse.sparse_dense_matmul(sparse_matrix(k), x, True, True),
}


@pytest.mark.parametrize("x_axis", [0, None])
@pytest.mark.parametrize("name", AT_AN_INDEX)
def test_indices_may_differ_among_the_elements(graph, run, name, x_axis):
    def with_slope(x, k):
        y = AT_AN_INDEX[name](x, k)
        return y, tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])

    xs, ks = tf.constant(numbers(4, 3, 3)), [2, 0, 1, 2]
    got = tf.vmap(with_slope, (x_axis, 0))(xs if x_axis == 0 else xs[0], np.int32(ks))
    assert loops_in(graph) == []
    alone = [with_slope(xs[n if x_axis == 0 else 0], tf.constant(k)) for n, k in enumerate(ks)]
    for block, want in zip(run(got), zip(*run(alone), strict=True), strict=True):
        assert_same(block, np.stack(want))


@pytest.mark.parametrize("name", AT_AN_INDEX)
def test_an_index_past_the_end_does_not_reach_the_next_element(run, name):
    ks = tf.placeholder(tf.int32, [2])
    y = tf.vmap(AT_AN_INDEX[name])(numbers(2, 3, 3), ks)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f'"{name}": lambda') as caught:
        run(y, {ks: [3, 0]})
    assert "gradient" not in caught.value.message


@pytest.mark.parametrize("name", [name for name in AT_AN_INDEX if "sparse" not in name])
def test_an_unused_element_adds_nothing(run, name):
    def f(x, k):
        return AT_AN_INDEX[name](tf.sqrt(x), k)

    x = tf.constant(numbers(3, 3, 3, low=0.5) * np.reshape([0, 1, 1], (3, 1, 1)))
    ks = np.int32([1, 2, 0])
    got, want = (tf.gradients(y, x)[0] for y in (tf.vmap(f)(x, ks)[1:], tf.vmap(f)(x[1:], ks[1:])))
    assert_same(*run([tf.convert_to_tensor(got), tf.convert_to_tensor(want)]))
