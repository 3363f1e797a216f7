import numpy as np
import pytest

import autodiff as tf

InvalidArgument = tf.errors.InvalidArgumentError


def filled(count, array, element):
    return tf.while_loop(
        lambda i, _: i < count, lambda i, a: (i + 1, a.write(i, element(i))), (0, array)
    )[1]


def test_an_array_is_immutable(session):
    x = tf.placeholder(tf.int32, [])
    old = tf.TensorArray(tf.int32, 2).write(0, x).write(1, x)
    new = filled(2, old, lambda i: old.read(1 - i) + i + 1)
    assert np.array(session.run([new.stack(), old.stack()], {x: 5})).tolist() == [[6, 7], [5, 5]]


def test_a_loop_gives_the_stack_its_static_shape():
    array = filled(3, tf.TensorArray(tf.float32, 3), lambda i: tf.ones([2]))
    assert array.stack().shape.as_list() == [3, 2]


@pytest.mark.parametrize("dynamic_size", [True, False])
def test_the_size_may_be_known_only_in_the_run_and_may_be_zero(backend, dynamic_size):
    x, n = tf.placeholder(tf.float64, [None]), tf.placeholder(tf.int32, [])
    array = tf.TensorArray(tf.float64, 0 if dynamic_size else n, dynamic_size=dynamic_size)
    rows = filled(n, array, lambda i: x ** tf.cast(i, tf.float64)).stack()
    (slope,) = tf.gradients(rows * rows, x)
    function = tf.compile([x, n], [rows, slope, *tf.gradients(slope, x)], backend)
    assert [y.tolist() for y in function([2.0], 3)] == [[[1], [2], [4]], [4 + 32], [2 + 48]]
    assert [y.shape for y in function([2.0], 0)] == [(0, 1), (1,), (1,)]
    explanation = function.explain([2.0], 3)
    assert sum(region.loops for region in explanation.regions) == 4
    assert not any(fallback.origin.type == "While" for fallback in explanation.fallbacks)


def test_elements_may_differ_in_shape(session):
    array = filled(3, tf.TensorArray(tf.int32, 3, infer_shape=False), tf.range)
    assert session.run(array.concat()).tolist() == [0, 0, 1]
    with pytest.raises(InvalidArgument, match=r"shapes \(0,\) and \(1,\) cannot be stacked"):
        session.run(array.stack())


def test_a_write_of_another_shape_or_dtype_is_refused_at_once():
    array = tf.TensorArray(tf.float32, 2).write(0, [1.0])
    with pytest.raises(ValueError, match="infer_shape=False"):
        array.write(1, [1.0, 2.0])
    with pytest.raises(ValueError, match="TensorArray of float32"):
        array.write(1, tf.constant([1]))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (
            lambda a, i: a.write(0, 1.0).read(i - 1),
            "element 1 of the TensorArray has not been written",
        ),
        (lambda a, i: a.read(i - 2), "has been written"),
        (lambda a, i: a.write(0, 1.0).read(i), r"index 2 is not in \[0, 2\)"),
        (lambda a, i: a.write(i, 1.0).stack(), r"index 2 is not in \[0, 2\)"),
        (lambda a, i: a.write(-i, 1.0).stack(), r"index -2 is not in \[0, 2\)"),
        (lambda a, i: a.scatter([i - 1, 1], [1.0, 2.0]).stack(), "written twice"),
        (lambda a, i: a.split(tf.ones([3]), [1, 1]).concat(), "do not add up"),
    ],
)
def test_a_bad_access_names_its_cause_and_line(session, use, message):
    index = tf.placeholder(tf.int32, [])
    with pytest.raises(InvalidArgument, match=f"(?s){message}.*test_tensor_array.py") as caught:
        session.run(use(tf.TensorArray(tf.float32, 2), index), {index: 2})
    assert "memory" not in caught.value.message


def test_map_fn_refuses_rows_that_differ_in_number(session):
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    sums = tf.map_fn(lambda pair: pair[0] + pair[1], (x, y), tf.float32)
    with pytest.raises(InvalidArgument, match="first axes of elems differ"):
        session.run(sums, {x: [1], y: [1, 2]})


def test_map_fn_asks_for_the_dtype_of_another_result():
    with pytest.raises(ValueError, match="Pass dtype="):
        tf.map_fn(lambda x: x > 0, tf.ones([2]))


def test_a_branch_does_not_lend_its_shapes_to_the_other(run):
    x, wanted = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.bool, [])
    array = tf.cond(
        wanted,
        lambda: tf.TensorArray(tf.float32, 1).write(0, tf.ones([3])),
        lambda: tf.TensorArray(tf.float32, 2, dynamic_size=True).write(0, x),
    )
    sizes = [tf.size(array.read(0)), array.size(), array.write(4, x).size()]
    assert run(sizes, {x: np.ones(5), wanted: False}) == [5, 2, 5]


def test_the_gradient_of_one_of_unequal_blocks_lands_on_its_rows(backend):
    x, lengths = tf.placeholder(tf.float64, [6, 2]), tf.placeholder(tf.int32, [3])
    weights = np.arange(1.0, 7.0).reshape(3, 2)
    slopes = []
    for given in ([1, 3, 2], lengths):
        block = tf.TensorArray(tf.float64, 3, infer_shape=False).split(x, given).read(1)
        slopes += tf.gradients(tf.reshape(block, [3, 2]) * weights, x)
    fixed, fed = tf.compile([x, lengths], slopes, backend)(np.ones((6, 2)), [3, 3, 0])
    np.testing.assert_array_equal(fixed, np.pad(weights, [(1, 2), (0, 0)]))
    np.testing.assert_array_equal(fed, np.pad(weights, [(3, 0), (0, 0)]))


@pytest.mark.parametrize("build", [lambda x: x + 1, lambda x: x + x, tf.negative, tf.exp])
def test_arithmetic_on_a_flow_is_refused_while_building(build):
    with pytest.raises(TypeError, match="the flow of a TensorArray is a list"):
        build(tf.TensorArray(tf.float32, 1).write(0, 1.0).flow)
