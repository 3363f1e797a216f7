import numpy as np
import pytest

import autodiff as tf

InvalidArgument = tf.errors.InvalidArgumentError


def test_the_branch_not_taken_does_not_run(session):
    v, index = tf.Variable(0), tf.placeholder(tf.int32, [])
    y = tf.cond(index < 2, lambda: tf.gather([5, 6], index), lambda: v.assign_add(1))
    session.run(v.initializer)
    assert session.run([y, v], {index: 1}) == [6, 0]
    assert session.run([y, v], {index: 9}) == [1, 1]


def test_a_branch_that_cannot_take_the_fed_shapes_fails_only_if_it_is_taken(session):
    x, wanted = tf.placeholder(tf.float32), tf.placeholder(tf.bool, [])
    y = tf.cond(wanted, lambda: tf.matmul(x, x), lambda: -x)
    feed = {x: np.ones((1, 2)), wanted: False}
    assert session.run(tf.gradients(y, x)[0], feed).tolist() == [[-1, -1]]
    with pytest.raises(InvalidArgument, match=r"(?s)inner sizes.*tf.matmul\(x, x\)"):
        session.run(y, feed | {wanted: True})


def test_results_may_be_numbers_structures_arrays_and_ops(session):
    v, wanted = tf.Variable(0), tf.placeholder(tf.bool, [])
    array = tf.TensorArray(tf.int32, 1)
    y = tf.cond(
        wanted,
        lambda: {"x": 1, "array": array.write(0, 7), "op": v.initializer},
        lambda: {"x": tf.constant(2.5, tf.float64), "array": array.write(0, 8), "op": tf.no_op()},
    )
    assert session.run([y["x"], y["array"].read(0), y["op"]], {wanted: True}) == [1.0, 7, True]


def test_a_list_of_one_comes_back_bare_unless_strict(run):
    assert run(tf.cond(tf.constant(True), lambda: [1], lambda: 2)) == 1
    assert run(tf.cond(tf.constant(True), lambda: [1], lambda: [2], strict=True)) == [1]


def test_branches_may_give_different_shapes(session):
    x, wanted = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.bool, [])
    y = tf.cond(wanted, lambda: tf.square(x[:1]), lambda: x * x * x)
    (slope,) = tf.gradients(y, x)
    results = [
        session.run(tf.gradients(slope, x)[0], {x: [1, 2, 3], wanted: w}) for w in (True, False)
    ]
    assert y.shape.as_list() == [None]
    assert np.array(results).tolist() == [[2, 0, 0], [6, 12, 18]]


def test_a_constant_predicate_can_be_fed(session):
    predicate = tf.constant(1) < 2
    y = tf.cond(predicate, lambda: 1, lambda: 2)
    assert [session.run(y), session.run(y, {predicate: False})] == [1, 2]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: (1, 2, 3), "same structure"),
        (lambda: (1, tf.constant(2.0)), r"result\[1\].*int32.*float32"),
        (lambda: None, "must return a value"),
    ],
)
def test_branches_that_differ_are_refused(other, message):
    with pytest.raises(ValueError, match=f"(?s){message}.*test_branches.py"):
        tf.cond(tf.constant(True), lambda: (1, tf.constant(2)), other)


def test_case_checks_its_predicates_in_the_run(session):
    x = tf.placeholder(tf.int32, [])
    pairs = [(x > 0, lambda: tf.constant(1)), (x > 5, lambda: tf.constant(2))]
    assert session.run(tf.case(pairs), {x: 9}) == 1
    with pytest.raises(InvalidArgument, match="more than one predicate"):
        session.run(tf.case(pairs, lambda: 0, exclusive=True), {x: 9})
    for some in (pairs, pairs[:1]):
        with pytest.raises(InvalidArgument, match="no predicate"):
            session.run(tf.case(some), {x: -1})


@pytest.mark.parametrize("count", [1, 2, 3])
def test_case_gives_the_same_form_for_any_number_of_branches(run, count):
    wanted = tf.placeholder(tf.bool, [])
    y = tf.case([(wanted, lambda: [[7]])] * count)
    assert run(y, {wanted: True}) == [7]
    assert run(tf.switch_case(0, [lambda: [7]] * count)) == [7]
    with pytest.raises(InvalidArgument, match="no predicate"):
        run(y, {wanted: False})


def test_a_predicate_of_one_element_counts_as_a_scalar(run):
    (count,) = run(tf.while_loop(lambda x: x < 3, lambda x: x + 1, [tf.constant([0])]))
    assert count == 3 and run(tf.cond(tf.constant([[False]]), lambda: 1, lambda: 2)) == 2


def test_switch_case_takes_hundreds_of_branches(run):
    index = tf.placeholder(tf.int32, [])
    y = tf.switch_case(index, {k: lambda k=k: k * k for k in range(300)}, lambda: -1)
    assert [run(y, {index: k}) for k in (-4, 0, 123, 299, 300)] == [-1, 0, 123**2, 299**2, -1]


def test_switch_case_refuses_keys_with_a_gap():
    with pytest.raises(ValueError, match="none missing"):
        tf.switch_case(tf.constant(0), {0: lambda: 1, 2: lambda: 2})


def test_momentum_moves_only_the_rows_that_the_taken_branches_gather(session):
    table, choice = tf.Variable(np.zeros((5, 1))), tf.placeholder(tf.int32, [])
    looked_up = [lambda k=k: tf.reduce_sum(tf.gather(table, [k] * (k + 1))) for k in range(3)]
    loss = tf.switch_case(choice, looked_up) + tf.gather(table, [4])
    loss += tf.cond(choice >= 0, lambda: tf.gather(table, [3]), lambda: tf.zeros([1], tf.float64))
    step = tf.train.MomentumOptimizer(1, 0.5).minimize(-loss)
    session.run(tf.global_variables_initializer())
    for k in (1, 2):
        session.run(step, {choice: k})
    assert session.run(table).ravel().tolist() == [0, 2, 3, 2.5, 2.5]


def test_gathered_rows_of_a_branch_have_a_gradient_and_another_use_makes_them_dense(run):
    table, wanted = tf.Variable([1.0, 2.0, 3.0]), tf.placeholder(tf.bool, [])

    def cubes():
        return tf.gather(table, [2, 2]) ** 3

    (rows,) = tf.gradients(tf.cond(wanted, cubes, lambda: tf.zeros([2])), table)
    both = [tf.convert_to_tensor(g) for g in (rows, *tf.gradients(rows.values, table))]
    (mixed,) = tf.gradients(tf.cond(wanted, cubes, lambda: table * 5), table)
    run(table.initializer)
    assert np.array(run([*both, mixed], {wanted: True}))[:, 2].tolist() == [54, 36, 54]
    assert np.array(run([*both, mixed], {wanted: False}))[:, 2].tolist() == [0, 0, 5]
