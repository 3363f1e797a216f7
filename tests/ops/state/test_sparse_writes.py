import operator

import numpy as np
import pytest

import autodiff as tf

RULES = {
    "update": lambda old, new: new,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "min": np.minimum,
    "max": np.maximum,
}
RULES |= {f"nd_{name}": RULES[name] for name in ("update", "add", "sub")}
START = np.arange(1.0, 9.0).reshape(4, 2)


def one_by_one(name, indices, updates):
    result = START.copy()
    for place in np.ndindex(indices.shape[:-1] if "nd" in name else indices.shape):
        index = tuple(np.atleast_1d(indices[place]))
        result[index] = RULES[name](result[index], updates[place] if updates.ndim else updates)
    return result


def cases(name):
    random = np.random.default_rng(0)
    if "nd" in name:
        shapes = [([[3], [0], [3]], (3, 2)), ([[[1, 0], [1, 0]], [[2, 1], [1, 0]]], (2, 2))]
    else:
        shapes = [([[3, 0], [3, 3]], (2, 2, 2)), (2, (2,)), ([1, 1], ()), ([], (0, 2))]
    return [(np.array(i, np.int64), random.uniform(1, 9, shape)) for i, shape in shapes]


@pytest.mark.parametrize("knows_shapes", [True, False])
def test_repeated_indices_act_one_after_another(session, knows_shapes):
    feeds, results, wanted = {}, [], []
    for name in RULES:
        for arrays in cases(name):
            inputs = [tf.placeholder(x.dtype, x.shape if knows_shapes else None) for x in arrays]
            feeds |= zip(inputs, arrays, strict=True)
            results.append(getattr(tf, f"scatter_{name}")(tf.Variable(START), *inputs))
            wanted.append(one_by_one(name, *arrays))
    tf.global_variables_initializer().run()
    np.testing.assert_allclose(session.run(results, feeds), wanted, rtol=1e-14)
    np.testing.assert_allclose(session.run(tf.global_variables()), wanted, rtol=1e-14)


@pytest.mark.parametrize("name", RULES)
def test_the_methods_do_the_same(run, name):
    v, (indices, updates) = tf.Variable(START), cases(name)[0]
    arguments = (indices, updates) if "nd" in name else (tf.IndexedSlices(updates, indices),)
    run(v.initializer)
    result = run(getattr(v, f"scatter_{name}")(*arguments))
    np.testing.assert_allclose(result, one_by_one(name, indices, updates), rtol=1e-14)


@pytest.mark.parametrize("name", ["update", "mul", "nd_add"])
def test_a_bad_index_undoes_the_whole_run(session, name):
    v, indices = tf.Variable(START), tf.placeholder(tf.int32, [2])
    given = indices[:, None] if "nd" in name else indices
    steps = [tf.scatter_add(v, [0], 1.0), getattr(tf, f"scatter_{name}")(v, given, START[:2])]
    session.run(v.initializer)
    for bad in (4, -1):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"(?s){bad}.*test_sparse_writes"):
            session.run([step.op for step in steps], {indices: [1, bad]})
        np.testing.assert_array_equal(session.run(v), START)


@pytest.mark.parametrize("shape", [(2,), (1, 2), (2, 1), (3, 2)])
def test_updates_of_another_shape_do_not_broadcast(run, shape):
    v, updates = tf.Variable(START), tf.placeholder(tf.float64)
    run(v.initializer)
    with pytest.raises(ValueError, match="updates"):
        tf.scatter_add(v, [0, 1], np.ones(shape))
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError)):
        run(tf.scatter_add(v, [0, 1], updates), {updates: np.ones(shape)})


def test_a_read_before_the_write_keeps_its_value_and_gradient(session):
    v, updates = tf.Variable(START), tf.constant(START[:1])
    loss = tf.reduce_sum(v * v)
    written = tf.scatter_add(v, [2], updates)
    assert tf.gradients(written, [v, updates]) == [None, None]
    with tf.control_dependencies([written]):
        slope = tf.gradients(loss, v)[0]
    session.run(v.initializer)
    np.testing.assert_array_equal(session.run(slope), 2 * START)
    assert session.run(v)[2].tolist() == [6, 8]


def test_strings_and_bools_can_be_replaced(run):
    words, flags = tf.Variable(["a", "b"]), tf.Variable([False, False])
    run(tf.global_variables_initializer())
    assert run(tf.scatter_update(words, [1], ["c"])).tolist() == [b"a", b"c"]
    assert run(tf.scatter_update(flags, 0, True)).tolist() == [True, False]
