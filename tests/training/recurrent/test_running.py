import numpy as np
import pytest
from scipy.special import expit

import autodiff as tf
from autodiff.nn import dynamic_rnn, rnn_cell, static_rnn
from tests import differences

LENGTHS = np.int32([3, 0, 2])
SHAPE = (3, 4, 2)
PADDING = np.arange(SHAPE[1]) >= LENGTHS[:, None]


# Each takes one example's input, and its state as one vector, and gives its output and next state.
def basic(x, h, kernel, bias):
    return (np.tanh(np.r_[x, h] @ kernel + bias),) * 2


def gru(x, h, kernel, bias, candidate_kernel, candidate_bias):
    r, u = np.split(expit(np.r_[x, h] @ kernel + bias), 2)
    return (u * h + (1 - u) * np.tanh(np.r_[x, r * h] @ candidate_kernel + candidate_bias),) * 2


def lstm(x, state, kernel, bias):
    c, h = np.split(state, 2)
    i, j, f, o = np.split(np.r_[x, h] @ kernel + bias, 4)
    c = expit(f + 1) * c + expit(i) * np.tanh(j)
    return expit(o) * np.tanh(c), np.r_[c, expit(o) * np.tanh(c)]


def full_lstm(x, state, kernel, bias, w_f, w_i, w_o, projection):
    c, h = state[:3], state[3:]
    i, j, f, o = np.split(np.r_[x, h] @ kernel + bias, 4)
    c = np.clip(expit(f + 0.5 + w_f * c) * c + expit(i + w_i * c) * np.sin(j), -0.6, 0.6)
    h = np.clip(expit(o + w_o * c) * np.sin(c) @ projection, -0.15, 0.15)
    return h, np.r_[c, h]


def layers(x, state, *weights):
    x, below = basic(x, state[:3], *weights[:2])
    x, above = lstm(x, state[3:], *weights[2:])
    return x, np.r_[below, above]


def two_layers(is_tuple):
    cells = [rnn_cell.BasicRNNCell(3), rnn_cell.LSTMCell(2, state_is_tuple=is_tuple)]
    return rnn_cell.MultiRNNCell(cells, is_tuple)


CELLS = {
    "basic": (lambda: rnn_cell.BasicRNNCell(3), basic),
    "gru": (lambda: rnn_cell.GRUCell(3), gru),
    "lstm": (lambda: rnn_cell.BasicLSTMCell(3), lstm),
    "full_lstm": (
        lambda: rnn_cell.LSTMCell(
            3, True, 0.6, num_proj=2, proj_clip=0.15, forget_bias=0.5, activation=tf.sin
        ),
        full_lstm,
    ),
    "layers": (lambda: two_layers(True), layers),
    "joined_layers": (lambda: two_layers(False), layers),
}


def by_hand(step, lengths, x, start, *weights):
    """The outputs and the final states, one example at a time. Padding is never read."""
    outputs = np.zeros((*x.shape[:2], len(step(x[0, 0], start[0], *weights)[0])))
    states = start.copy()
    for k, length in enumerate(lengths):
        for t in range(length):
            outputs[k, t], states[k] = step(x[k, t], states[k], *weights)
    return outputs, states


def unrolled(cell, x, lengths, state):
    outputs, state = static_rnn(cell, tf.unstack(x, SHAPE[1], 1), state, sequence_length=lengths)
    return tf.stack(outputs, 1), state


def time_major(cell, x, lengths, state):
    outputs, state = dynamic_rnn(cell, tf.transpose(x, [1, 0, 2]), lengths, state, time_major=True)
    return tf.transpose(outputs, [1, 0, 2]), state


class Network:
    """A network of unknown batch size and length, at a random point with NaN for padding."""

    def __init__(self, name, session, apply=dynamic_rnn, has_lengths=True):
        make, self.step = CELLS[name]
        cell, self.random = make(), np.random.default_rng(5)
        sizes = tf.nest.flatten(cell.state_size)
        x = tf.placeholder(tf.float64, [None, None, SHAPE[2]])
        start = tf.placeholder(tf.float64, [None, sum(sizes)])
        lengths = tf.placeholder(tf.int32, [None])
        state = tf.nest.pack_sequence_as(cell.state_size, tf.split(start, sizes, 1))
        outputs, state = apply(cell, x, lengths if has_lengths else None, state)
        self.results = [outputs, tf.concat(tf.nest.flatten(state), 1)]
        self.xs = [x, start, *cell.variables]
        shapes = [SHAPE, (SHAPE[0], sum(sizes)), *(v.shape.as_list() for v in cell.variables)]
        self.point = [self.random.normal(0, 0.7, shape) for shape in shapes]
        self.lengths = LENGTHS if has_lengths else [SHAPE[1]] * SHAPE[0]
        self.point[0][PADDING & has_lengths] = np.nan
        self.feed = {x: self.point[0], start: self.point[1], lengths: LENGTHS}
        for variable, value in zip(cell.variables, self.point[2:], strict=True):
            variable.load(value, session)

    def expected(self, *point):
        return by_hand(self.step, self.lengths, *point)

    def loss(self, *point):
        return sum(np.sin(result + 1).sum() for result in self.expected(*point))

    def gradients(self):
        return tf.gradients(sum(tf.reduce_sum(tf.sin(y + 1)) for y in self.results), self.xs)

    def direction(self):
        return [self.random.normal(0, 0.3, x.shape) for x in self.point]


def dot(xs, ys, total=np.sum):
    return sum(total(x * y) for x, y in zip(xs, ys, strict=True))


def check_to_second_order(network, session):
    point, v, w = network.point, network.direction(), network.direction()
    first = network.gradients()
    second = tf.gradients(dot(first, v, tf.reduce_sum), network.xs)
    f = tf.compile(list(network.feed), [network.results, first, second], session.backend, session)
    results, first, second = f(*network.feed.values())

    for result, expected in zip(results, network.expected(*point), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-12)
    for k, gradient in enumerate(first):
        along = [d if j == k else None for j, d in enumerate(v)]
        expected = differences.directional(network.loss, point, along)
        np.testing.assert_allclose(np.sum(gradient * v[k]), expected, atol=1e-8)
    expected = differences.directional(
        lambda *moved: differences.directional(network.loss, moved, v), point, w
    )
    np.testing.assert_allclose(dot(second, w), expected, atol=1e-6)
    is_padding = np.isnan(point[0])
    assert not first[0][is_padding].any() and not second[0][is_padding].any()
    assert f.explain(*network.feed.values()).fallbacks == []


def cases(names, quick):
    """Every case on NumPy. Compiling is slow, so only some are native in the default selection."""
    return [
        pytest.param(name, backend, marks=[pytest.mark.full] * (name not in quick and is_native))
        for name in names
        for backend, is_native in [("numpy", False), ("native", True)]
    ]


@pytest.mark.parametrize(("name", "backend"), cases(CELLS, quick=["lstm"]))
def test_dynamic_rnn_is_right_to_second_order_and_native_despite_nan_padding(name, session):
    check_to_second_order(Network(name, session), session)


@pytest.mark.parametrize(("name", "backend"), cases(["basic", "gru"], quick=[]))
def test_static_rnn_is_right_to_second_order_despite_nan_padding(name, session):
    check_to_second_order(Network(name, session, unrolled), session)


@pytest.mark.parametrize(("name", "backend"), cases(["basic"], quick=[]))
@pytest.mark.parametrize("apply", [dynamic_rnn, time_major, unrolled])
def test_without_lengths_every_step_counts(name, session, apply):
    check_to_second_order(Network(name, session, apply, has_lengths=False), session)


def test_time_major_takes_lengths_too():
    with tf.Session(backend="numpy") as session:
        check_to_second_order(Network("basic", session, time_major), session)


class Total(rnn_cell.RNNCell):
    state_size = output_size = 1

    def call(self, inputs, state):
        return state + inputs, state + inputs


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [((2, 0, 1), None), ((2, 0, 1), [0, 0]), ((2, 3, 1), [0, 0]), ((0, 3, 1), [])],
)
def test_with_no_steps_the_state_passes_through(session, shape, lengths):
    x, start = tf.placeholder(tf.float32, [None, None, 1]), tf.placeholder(tf.float32, [None, 1])
    outputs, state = dynamic_rnn(Total(), x, lengths, start)
    ones = np.ones((shape[0], 1))
    results = session.run(
        [outputs, state, *tf.gradients([outputs, state], [x, start])],
        {x: np.ones(shape), start: 5 * ones},
    )
    expected = [np.zeros(shape), 5 * ones, np.zeros(shape), ones]
    for result, value in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, np.float32(value), strict=True)


def test_lengths_are_clipped_to_the_steps_that_there_are(run):
    _, state = dynamic_rnn(Total(), tf.ones([2, 3, 1]), np.int64([7, -1]), dtype=tf.float32)
    assert run(state).tolist() == [[3], [0]]


class Nested:
    """Not an `RNNCell`. It looks up ids, and keeps a matrix, a step count and a list."""

    state_size = (tf.TensorShape([2, 2]), tf.TensorShape([]), tf.TensorShape([]))

    @property
    def output_size(self):
        return {"matrix": tf.TensorShape([2, 2]), "trace": [tf.TensorShape([])]}

    def zero_state(self, batch_size, dtype):
        return tf.zeros([batch_size, 2, 2], dtype), 0, tf.TensorArray(tf.int32, 0, True)

    def __call__(self, inputs, state):
        matrix, count, seen = state
        rows = tf.gather(tf.eye(2), inputs["id"])
        matrix += rows[:, :, None] * inputs["pair"][:, None, :]
        output = {"matrix": matrix, "trace": [matrix[:, 0, 0] + matrix[:, 1, 1]]}
        return output, (matrix, count + 1, seen.write(count, count))


def test_inputs_outputs_and_state_may_be_nests_of_any_rank(session):
    inputs = {"id": np.int32([[0, 1, -1], [1, -1, -1]]), "pair": tf.ones([2, 3, 2]) * [1, 2]}
    outputs, (matrix, count, seen) = dynamic_rnn(Nested(), inputs, [2, 1], dtype=tf.float32)
    assert outputs["matrix"].shape == [2, 3, 2, 2]
    trace, matrix, count, seen = session.run([outputs["trace"][0], matrix, count, seen.stack()])
    assert trace.tolist() == [[1, 3, 0], [2, 0, 0]]
    assert matrix.tolist() == [[[1, 2], [1, 2]], [[0, 0], [1, 2]]]
    assert (count, seen.tolist()) == (2, [0, 1])


def test_a_known_state_shape_serves_an_unknown_batch_size(run):
    x, cell = tf.placeholder(tf.float32, [None, None, 3]), rnn_cell.BasicLSTMCell(2)
    outputs, state = dynamic_rnn(cell, x, initial_state=cell.zero_state(4, tf.float32))
    assert isinstance(state, rnn_cell.LSTMStateTuple) and len(tf.global_variables()) == 2
    run(tf.global_variables_initializer())
    assert run(outputs, {x: np.ones([4, 5, 3])}).shape == (4, 5, 2)


def test_the_final_state_can_be_fed_back_as_the_initial_one(run):
    x, cell = tf.placeholder(tf.float32, [2, None, 3]), two_layers(True)
    start, data = cell.zero_state(2, tf.float32), np.random.default_rng(0).normal(size=[2, 6, 3])
    _, state = dynamic_rnn(cell, x, initial_state=start)
    run(tf.global_variables_initializer())
    in_halves = run(state, {x: data[:, 3:], start: run(state, {x: data[:, :3]})})
    np.testing.assert_array_equal(in_halves[1].c, run(state, {x: data})[1].c)


def test_dynamic_rnn_works_inside_a_loop(run):
    def body(x):
        return dynamic_rnn(Total(), x, [3], dtype=tf.float32)[0]

    x = tf.ones([1, 3, 1])
    y = tf.while_loop(lambda x: True, body, [x], maximum_iterations=2)
    assert [a.ravel().tolist() for a in run([y, *tf.gradients(y, x)])] == [[1, 3, 6], [6, 3, 1]]


def test_sizes_that_disagree_in_a_run_are_reported(run):
    x, lengths = tf.placeholder(tf.float32, [None, None, 1]), tf.placeholder(tf.int32)
    _, state = dynamic_rnn(Total(), x, lengths, dtype=tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="one for each example"):
        run(state, {x: np.ones([2, 3, 1]), lengths: [1]})
    inputs = {"id": tf.zeros([1, 1], tf.int32), "pair": tf.tile(x, [1, 1, 2])}
    outputs, _ = dynamic_rnn(Nested(), inputs, dtype=tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="number of time steps"):
        run(outputs, {x: np.ones([1, 3, 1])})


def returning(result):
    return type("Odd", (Total,), {"call": lambda self, x, state: result(x)})()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda: {"dtype": None}, ValueError, "needs a dtype"),
        (lambda: {"cell": [Total()]}, TypeError, "use MultiRNNCell"),
        (lambda: {"cell": Total}, TypeError, "is not a cell"),
        (lambda: {"cell": returning(lambda x: x)}, ValueError, "the pair"),
        (lambda: {"cell": returning(lambda x: ([x], x))}, ValueError, "nested as its output_size"),
        (lambda: {"cell": returning(lambda x: (x[:, :0], x))}, ValueError, "output_size is 1"),
        (lambda: {"inputs": tf.placeholder(tf.float32)}, ValueError, "known rank"),
        (lambda: {"inputs": (tf.ones([2, 3]), tf.ones([2, 4]))}, ValueError, "time steps"),
        (lambda: {"sequence_length": [[1, 1]]}, ValueError, "must be a vector"),
        (lambda: {"sequence_length": [1]}, ValueError, "one for each example"),
    ],
)
def test_bad_arguments_of_dynamic_rnn_are_refused(change, error, message):
    with pytest.raises(error, match=message):
        dynamic_rnn(
            **{"cell": Total(), "inputs": tf.ones([2, 3, 1]), "dtype": "float32"} | change()
        )


def test_static_rnn_needs_a_list_of_steps():
    with pytest.raises(TypeError, match="list of steps"):
        static_rnn(Total(), tf.ones([2, 3, 1]), dtype=tf.float32)
    with pytest.raises(ValueError, match="at least one step"):
        static_rnn(Total(), [], dtype=tf.float32)
