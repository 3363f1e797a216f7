"""Optimizers, schedules and moving averages, beside real TensorFlow's."""

import warnings

import numpy as np
import pytest

import autodiff
from tests.training.optimizers.cases import BATCHES, CASES, JOININGS, START, loss_of
from tests.training.optimizers.test_schedules import DECAYS, STEPS

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    pytest.importorskip("tensorflow", reason="TensorFlow is not installed; run `make conformance`")
    import tensorflow.compat.v1 as tensorflow

    tensorflow.disable_v2_behavior()

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_agree(program, tolerance):
    """`program(tf, session)` gives a dict, whose keys, dtypes and values must be TensorFlow's."""
    results = []
    for tf in (autodiff, tensorflow):
        with tf.Graph().as_default(), tf.Session() as session:
            results.append(program(tf, session))
    ours, theirs = results
    assert sorted(ours) == sorted(theirs)
    for name, value in theirs.items():
        np.testing.assert_allclose(
            ours[name], value, tolerance, tolerance, err_msg=name, strict=True
        )


def state_after(tf, session, step, feeds):
    session.run(tf.global_variables_initializer())
    for feed in feeds:
        session.run(step, feed)
    return {v.op.name: session.run(v) for v in tf.global_variables()}


OPTIMIZERS = {name: case.make for name, case in CASES.items()} | {
    f"default-{name}": lambda train, rate, name=name: getattr(train, name + "Optimizer")(rate)
    for name in ("Adadelta", "RMSProp", "Adam")
}


@pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_trajectories_and_the_names_of_slots(make, is_sparse, dtype, tolerance):
    def program(tf, session):
        table, rows = tf.Variable(START.astype(dtype), name="t"), tf.placeholder(tf.int32, [4])
        loss, count = loss_of(tf, table, rows, is_sparse), tf.train.get_or_create_global_step()
        step = make(tf.train, 0.1).minimize(loss, count)
        return state_after(tf, session, step, [{rows: batch} for batch in [*BATCHES] * 10])

    assert_agree(program, tolerance)


def names_in_scopes(tf):
    w = tf.Variable(1.0, name="w")
    with tf.variable_scope("model"):
        v = tf.get_variable("v", [2])
        table = tf.get_variable("table", [5, 2], partitioner=tf.fixed_size_partitioner(2))
    loss = w + tf.reduce_sum(v) + tf.reduce_sum(tf.nn.embedding_lookup(table, [0, 1]))
    steps = [tf.train.AdamOptimizer().minimize(loss) for _ in range(2)]
    with tf.name_scope("train"):
        steps.append(tf.train.AdamOptimizer(name="Other").minimize(loss, name="step"))
    for _ in range(2):
        with tf.variable_scope("tower", reuse=tf.AUTO_REUSE):
            steps.append(tf.train.AdamOptimizer().minimize(loss, var_list=[v]))
            count = tf.train.get_or_create_global_step()
            steps.append(tf.train.RMSPropOptimizer(0.1).minimize(loss, count, [w]))
    places = [x._save_slice_info for x in tf.global_variables()]
    slices = [(place.full_name, place.spec) for place in places if place]
    return [x.name for x in (*tf.global_variables(), *steps)], slices


def test_names_in_scopes_and_of_slices():
    with tensorflow.Graph().as_default():
        wanted = names_in_scopes(tensorflow)
    assert names_in_scopes(autodiff) == wanted


@pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_training_in_a_loop(make):
    def program(tf, session):
        table = tf.get_variable("t", initializer=START, use_resource=True)
        optimizer = make(tf.train, 0.1)

        def body(i):
            with tf.control_dependencies([i]):
                loss = loss_of(tf, table.read_value(), tf.gather(BATCHES, i), True)
                step = optimizer.minimize(loss)
            with tf.control_dependencies([step]):
                return i + 1

        loop = tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1)
        return state_after(tf, session, loop, [{}])

    assert_agree(program, 1e-13)


def saved_by_name(tf, session, optimizer, table):
    saver = tf.train.Saver()
    return lambda path: saver.save(session, path), lambda path: saver.restore(session, path)


def saved_by_object(tf, session, optimizer, table):
    checkpoint = tf.train.Checkpoint(optimizer=optimizer, table=table)
    return checkpoint.save, lambda p: checkpoint.restore(p).assert_consumed().run_restore_ops()


@pytest.mark.parametrize("name", ["adam", "centered", "adadelta", "adagrad", "momentum"])
@pytest.mark.parametrize("keeper", [saved_by_name, saved_by_object])
def test_training_goes_on_from_tensorflows_checkpoint(name, keeper, tmp_path):
    def model(tf, session):
        table, rows = tf.Variable(START, name="table"), tf.placeholder(tf.int32, [4])
        optimizer = CASES[name].make(tf.train, 0.1)
        step = optimizer.minimize(loss_of(tf, table, rows, True))

        def train():
            return [session.run(step, {rows: batch}) or table.eval() for batch in BATCHES]

        return train, *keeper(tf, session, optimizer, table)

    with tensorflow.Graph().as_default(), tensorflow.Session() as session:
        train, save, _ = model(tensorflow, session)
        session.run(tensorflow.global_variables_initializer())
        train()
        path, wanted = save(str(tmp_path / "model")), train()
    with autodiff.Session() as session:
        train, _, restore = model(autodiff, session)
        restore(path)
        np.testing.assert_allclose(train(), wanted, rtol=1e-12)


@pytest.mark.parametrize(("name", "arguments"), [row[:2] for row in DECAYS])
def test_schedules(name, arguments):
    def program(tf, session):
        step = tf.placeholder(tf.int64, [])
        rate = getattr(tf.train, name)(0.3, step, 10, *arguments)
        return {
            rate.op.name.partition("/")[0]: np.array([session.run(rate, {step: s}) for s in STEPS])
        }

    assert_agree(program, 1e-6)


@pytest.mark.parametrize("zero_debias", [False, True])
@pytest.mark.parametrize("num_updates", [None, 30])
@pytest.mark.parametrize("scope", ["", "net"])
def test_moving_averages_and_their_names(zero_debias, num_updates, scope):
    def program(tf, session):
        with tf.variable_scope(scope):
            w, x = tf.Variable(START, name="w"), tf.placeholder(tf.float64, [None, 2])
            averages = tf.train.ExponentialMovingAverage(0.9, num_updates, zero_debias)
            with tf.control_dependencies([w.assign_add(x)]):
                step = averages.apply([w, *tf.nn.moments(x, [0])])
        state = state_after(tf, session, step, [{x: START * k} for k in range(5)])
        restored = sorted(averages.variables_to_restore().items())
        return state | {f"restore {key}": session.run(v) for key, v in restored}

    assert_agree(program, 1e-13)


@pytest.mark.parametrize("join", JOININGS.values(), ids=JOININGS)
@pytest.mark.parametrize("name", ["momentum", "rmsprop", "adadelta"])
def test_rows_stay_sparse_through_a_concat(name, join):
    def program(tf, session):
        rows = tf.placeholder(tf.int64, [4])
        loss = loss_of(tf, join(tf, tf.Variable), rows, is_sparse=True)
        step = CASES[name].make(tf.train, 0.1).minimize(loss)
        return state_after(tf, session, step, [{rows: batch} for batch in BATCHES])

    assert_agree(program, 1e-13)
