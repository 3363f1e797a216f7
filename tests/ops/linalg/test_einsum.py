import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autodiff as tf
from tests.sample_graphs import SHAPE_KINDS
from tests.samples import numbers


@st.composite
def problems(draw):
    """An equation, and the shape of each operand."""
    sizes = {label: draw(st.sampled_from([2, 3, 1, 2, 3, 0])) for label in "abcD"}
    batch = draw(st.lists(st.integers(1, 3), max_size=2))
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, 5))):
        labels = draw(st.lists(st.sampled_from("abcD"), max_size=3))
        shape = [sizes[label] for label in labels]
        if draw(st.booleans()):
            place, dropped = draw(st.integers(0, len(labels))), draw(st.integers(0, len(batch)))
            labels.insert(place, "...")
            shape[place:place] = [draw(st.sampled_from([n, 1])) for n in batch[dropped:]]
        terms.append(labels)
        shapes.append(shape)
    equation = ",".join(map("".join, terms))
    if draw(st.booleans()):
        used = sorted({label for labels in terms for label in labels})
        kept = [label for label in used if label == "..." or draw(st.booleans())]
        equation += "->" + "".join(draw(st.permutations(kept)))
    return equation, shapes


def check_against_numpy(problem, kinds, backend):
    equation, shapes = problem
    arrays = [numbers(*shape, seed=k) for k, shape in enumerate(shapes)]
    want = np.einsum(equation, *arrays)
    weights = numbers(*want.shape, seed=9)
    with tf.Graph().as_default():
        pairs = zip(kinds, arrays, strict=False)
        xs = [tf.placeholder(tf.float64, SHAPE_KINDS[kind](array)) for kind, array in pairs]
        y = tf.einsum(equation, *xs)
        got, *grads = tf.compile(xs, [y, *tf.gradients(y * weights, xs)], backend=backend)(*arrays)
    assert y.shape.is_compatible_with(want.shape)
    np.testing.assert_allclose(got, want, 1e-10, 1e-10, strict=True)
    for k, grad in enumerate(grads):
        # The result is linear in each operand, so its derivative along a direction is its value.
        direction = numbers(*shapes[k], seed=20)
        moved = np.einsum(equation, *arrays[:k], direction, *arrays[k + 1 :])
        assert grad.shape == direction.shape
        np.testing.assert_allclose(np.sum(grad * direction), np.sum(moved * weights), 1e-9, 1e-9)


KINDS = st.lists(st.sampled_from(list(SHAPE_KINDS)), min_size=5, max_size=5)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)


@SEEDED
@given(problems(), KINDS)
def test_values_and_gradients_agree_with_numpy(problem, kinds):
    check_against_numpy(problem, kinds, "numpy")


@pytest.mark.full
@SEEDED
@given(problems(), KINDS)
def test_native_values_and_gradients_agree_with_numpy(problem, kinds):
    check_against_numpy(problem, kinds, "native")


@pytest.mark.parametrize("count", [3, 6])
def test_a_chain_of_outer_products_is_not_multiplied_from_the_left(run, count):
    # From the left, the first product would have 10**12 elements.
    ones = [tf.ones([10**6], tf.float64)] * count
    equation = "i,j,j" if count == 3 else "i,j,k,j,k,i"
    result = run(tf.einsum(equation, *ones))
    assert np.all(result == (1e6 if count == 3 else 1e18))


def test_integers_stay_exact(run):
    big = np.array([2**31 + 1, 1])
    assert run(tf.einsum("i, i ->", big, big)) == (2**31 + 1) ** 2 + 1


def test_a_size_known_in_one_operand_is_known_in_the_result():
    a, b = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.float32, [5, None])
    assert tf.einsum("bi,bj->bij", a, b).shape.as_list() == [5, None, None]


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (2, 3)], "'j' has sizes 3 and 2"),
        ("ij,jk", [(2, 1), (2, 3)], "'j' has sizes 1 and 2"),
        ("ii", [(2, 3)], "'i' has sizes 2 and 3"),
        ("ij,jk", [(2, 3)], "2 operands, but 1"),
        ("ijk", [(2, 3)], "do not fit"),
        ("i->ii", [(2,)], "come once"),
        ("i->j", [(2,)], "must be an operand's"),
        ("i1", [(2, 2)], "must be letters"),
        ("...i...", [(2,)], "at most one"),
        ("...i->i", [(2, 3)], "result must have it too"),
        ("...,...", [(2,), (3,)], "do not broadcast"),
    ],
)
def test_a_bad_equation_raises_at_once(equation, shapes, message):
    with pytest.raises(ValueError, match=message):
        tf.einsum(equation, *map(tf.zeros, shapes))


def test_bad_arguments_raise_at_once():
    with pytest.raises(TypeError, match="differ"):
        tf.einsum("i,i", tf.zeros([2]), tf.zeros([2], tf.float64))
    with pytest.raises(ValueError, match="optimize must be one of"):
        tf.einsum("i", tf.zeros([2]), optimize="fastest")


def test_sizes_that_differ_only_at_run_time_raise_and_do_not_broadcast(session):
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="'i' has sizes 1 and 2"):
        session.run(tf.einsum("i,i->i", a, b), {a: [1], b: [1, 2]})
