import numpy as np
import pytest
from numpy.testing import assert_allclose

import autodiff as tf
from tests.training.optimizers.cases import BATCHES, CASES, RATE, START, expected, loss_of

KINDS = pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
EACH = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def state_of(optimizer, table):
    return table, {name: optimizer.get_slot(table, name) for name in optimizer.get_slot_names()}


def assert_state(found, wanted, tolerance=1e-12):
    tf.nest.assert_same_structure(found, wanted)
    for got, want in zip(tf.nest.flatten(found), tf.nest.flatten(wanted), strict=True):
        assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@EACH
@KINDS
@pytest.mark.parametrize(("dtype", "tolerance"), [(tf.float32, 2e-6), (tf.float64, 1e-12)])
def test_steps_follow_the_formula(case, is_sparse, dtype, tolerance, run):
    table, rows = tf.Variable(START, dtype=dtype), tf.placeholder(tf.int64, [None])
    optimizer = case.make(tf.train, RATE)
    step = optimizer.minimize(loss_of(tf, table, rows, is_sparse))
    run(tf.global_variables_initializer())
    for batch in BATCHES:
        run(step, {rows: batch})
    assert_state(run(state_of(optimizer, table)), expected(case, is_sparse), tolerance)


def trained_in_a_loop(case, is_sparse):
    table, optimizer = tf.Variable(START), case.make(tf.train, RATE)

    def body(i):
        loss = loss_of(tf, table, tf.gather(BATCHES, i), is_sparse)
        with tf.control_dependencies([optimizer.minimize(loss, var_list=[table])]):
            return i + 1

    return tf.while_loop(lambda i: i < len(BATCHES), body, [0]), state_of(optimizer, table)


@KINDS
def test_each_iteration_of_a_loop_sees_the_last_ones_step(is_sparse, session):
    loops, states = zip(*(trained_in_a_loop(c, is_sparse) for c in CASES.values()), strict=True)
    session.run(tf.global_variables_initializer())
    session.run(loops)
    for found, case in zip(session.run(states), CASES.values(), strict=True):
        assert_state(found, expected(case, is_sparse))


@EACH
@KINDS
def test_a_training_loop_is_wholly_native(case, is_sparse):
    loop, _ = trained_in_a_loop(case, is_sparse)
    session = tf.Session(backend="numpy")
    session.run(tf.global_variables_initializer())
    assert tf.compile([], loop, session=session).explain().fallbacks == []


@EACH
@KINDS
def test_two_steps_in_one_run_both_count(case, is_sparse, run):
    table, optimizer = tf.Variable(START), case.make(tf.train, RATE)
    gradient = tf.IndexedSlices(np.ones((2, 2)), [4, 4], [6, 2])
    gradient = gradient if is_sparse else tf.convert_to_tensor(gradient)
    steps = [optimizer.apply_gradients([(gradient, table)]) for _ in range(2)]
    run(tf.global_variables_initializer())
    run(steps[0]), run(steps[1])
    one_by_one = run(state_of(optimizer, table))
    run(tf.global_variables_initializer())
    run(steps)
    assert_state(run(state_of(optimizer, table)), one_by_one)


@EACH
def test_shapes_need_not_be_known(case, run):
    table, rows = tf.Variable(START, validate_shape=False), tf.placeholder(tf.int32)
    optimizer = case.make(tf.train, RATE)
    step = optimizer.minimize(loss_of(tf, table, rows, is_sparse=True))
    run(tf.global_variables_initializer())
    run(step, {rows: BATCHES[0]})
    assert_state(run(state_of(optimizer, table)), expected(case, True, BATCHES[:1]))


@EACH
def test_a_gradient_of_no_rows_changes_nothing_at_first(case, run):
    table, rows = tf.Variable(START), tf.placeholder(tf.int32, [None])
    step = case.make(tf.train, RATE).minimize(tf.reduce_sum(tf.gather(table, rows)))
    run(tf.global_variables_initializer())
    run(step, {rows: np.zeros(0, np.int32)})
    assert (run(table) == START).all()


@EACH
def test_a_row_out_of_range_raises_and_changes_nothing(case, run):
    table = tf.Variable(START)
    rows = tf.IndexedSlices(np.ones((2, 2)), tf.placeholder_with_default([0, 6], [2]))
    step = case.make(tf.train, RATE).apply_gradients([(rows, table)])
    run(tf.global_variables_initializer())
    before = run(tf.global_variables())
    with pytest.raises(tf.errors.InvalidArgumentError, match="6 is not in"):
        run(step)
    assert_state(run(tf.global_variables()), before, 0)


def test_the_parts_of_a_partitioned_table_train_as_the_whole_does(run):
    table = tf.get_variable("table", initializer=START, partitioner=tf.fixed_size_partitioner(4))
    rows = tf.placeholder(tf.int32, [4])
    found = tf.nn.embedding_lookup(table, rows, partition_strategy="div")
    optimizer = CASES["centered"].make(tf.train, RATE)
    step = optimizer.minimize(loss_of(tf, found, tf.range(4), False), var_list=[table])
    run(tf.global_variables_initializer())
    for batch in BATCHES:
        run(step, {rows: batch})
    assert_allclose(run(table * 1), expected(CASES["centered"], True)[0], rtol=1e-12)
    place = optimizer.get_slot(list(table)[1], "mg")._save_slice_info
    assert (place.full_name, place.spec) == ("table/RMSProp_1", "6 2 2,2:0,2")


@pytest.mark.parametrize(
    "form", [tf.constant, tf.Variable, np.float64, lambda rate: lambda: rate], ids=range(4)
)
def test_a_learning_rate_is_a_number_a_tensor_a_variable_or_a_function(form, run):
    w = tf.Variable(1.0)
    step = tf.train.GradientDescentOptimizer(form(0.25)).minimize(w * w, var_list=[w])
    run(tf.global_variables_initializer())
    run(step)
    assert run(w) == 0.5


def test_a_python_float_setting_is_float32_and_a_numpy_one_keeps_its_digits(run):
    ws = [tf.Variable(np.float64(0)) for _ in range(2)]
    rates = 0.1, np.float64(0.1)
    steps = [
        tf.train.GradientDescentOptimizer(r).minimize(-w) for r, w in zip(rates, ws, strict=True)
    ]
    run(tf.global_variables_initializer())
    run(steps)
    assert run(ws) == [float(np.float32(0.1)), 0.1]


@pytest.mark.parametrize("name", ["descent", "momentum", "adam"])
def test_a_gradient_that_does_not_fit_is_refused_rather_than_broadcast(name, run):
    optimizer, w = CASES[name].make(tf.train, RATE), tf.Variable([[1.0, 2.0]], name="w")
    for gradient in (1.0, [[1.0]], tf.IndexedSlices([[1.0]], [0])):
        with pytest.raises(ValueError, match=r"does not fit.*'w:0'.*must have the shape"):
            optimizer.apply_gradients([(gradient, w)])
    with pytest.raises(TypeError, match="dtypes must be equal"):
        optimizer.apply_gradients([(tf.ones([1, 2], tf.float64), w)])
    loose, fed = tf.Variable([1.0, 2.0], validate_shape=False), tf.placeholder(tf.float32)
    steps = [optimizer.apply_gradients([(fed, v)]) for v in (w, loose)]
    run(tf.global_variables_initializer())
    for step in steps:
        for value in (1.0, [1.0], np.ones((2, 2))):
            with pytest.raises(tf.errors.InvalidArgumentError):
                run(step, {fed: value})


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="must be positive"):
        tf.train.AdagradOptimizer(0.1, initial_accumulator_value=0)
    with pytest.raises(ValueError, match="learning_rate of Adam must be a scalar"):
        tf.train.AdamOptimizer([0.1, 0.2]).minimize(tf.Variable([1.0, 2.0]))
