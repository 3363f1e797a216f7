import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf

Dataset = tf.data.Dataset


def test_a_run_draws_one_element_however_often_it_is_used(session):
    x, y = Dataset.from_tensor_slices(([1.0, 2], [3.0, 4])).make_one_shot_iterator().get_next()
    assert session.run([x, x * y]) == [1, 3]
    assert session.run(y) == 4
    for _ in range(2):
        with pytest.raises(tf.errors.OutOfRangeError, match="End of sequence"):
            session.run(x)


def test_each_call_of_get_next_draws_and_each_session_has_its_own_position(run):
    iterator = Dataset.range(9).make_one_shot_iterator()
    first, second = iterator.get_next(), iterator.get_next()
    assert run([second, first]) == [1, 0]
    assert tf.Session().run(first) == 0
    assert run(first) == 2


def test_a_body_draws_for_each_iteration_and_a_branch_only_when_taken(session):
    iterator = Dataset.range(1, 100).make_one_shot_iterator()
    outer = iterator.get_next()

    def body(i, digits):
        drawn = tf.cond(i % 2 < 1, iterator.get_next, lambda: outer)
        return i + 1, 10 * digits + drawn

    assert session.run(tf.while_loop(lambda i, _: i < 5, body, [0, np.int64(0)])[1]) == 21314


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_a_gradient_uses_the_elements_that_the_loop_drew(session, checkpoints):
    factors = np.arange(2.0, 12)
    iterator = Dataset.from_tensor_slices(factors).make_one_shot_iterator()
    x = tf.constant(0.5, tf.float64)
    _, y = tf.while_loop(
        lambda i, _: i < 6,
        lambda i, y: (i + 1, y * x * iterator.get_next()),
        [0, np.float64(1)],
        checkpoints=checkpoints,
    )
    assert session.run(tf.gradients(y, x)[0]) == pytest.approx(6 * 0.5**5 * factors[:6].prod())
    assert session.run(iterator.get_next()) == factors[6]


def test_a_failed_run_undoes_its_writes_and_goes_on_past_the_element_that_failed(run):
    total = tf.Variable(0.0)
    element = Dataset.from_tensor_slices([1.0, np.nan, 4.0]).make_one_shot_iterator().get_next()
    step = tf.check_numerics(total.assign_add(element), "total")
    run(total.initializer)
    assert run(step) == 1
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(step)
    assert run(step) == 5


def test_the_initializer_takes_feeds_and_starts_again(run):
    rows, size = tf.placeholder(tf.float64, [None]), tf.placeholder(tf.int64)
    iterator = tf.data.make_initializable_iterator(Dataset.from_tensor_slices(rows).batch(size))
    batch = iterator.get_next()
    with pytest.raises(tf.errors.FailedPreconditionError, match="initializer"):
        run(batch)
    for count in (1, 2):
        run(iterator.initializer, {rows: [5, 6, 7], size: count})
        assert run(batch).tolist() == [5, 6][:count]


def test_neither_feeds_nor_results_share_memory_with_the_dataset(run):
    rows, array = tf.placeholder(tf.float64), np.ones((1, 2))
    iterator = Dataset.from_tensor_slices(rows).repeat().make_initializable_iterator()
    row = iterator.get_next()
    run(iterator.initializer, {rows: array})
    array[:] = 5
    run(row)[:] = 6
    run(tf.tensor_scatter_nd_add(row, [[0]], [1.0]))
    assert run(row).tolist() == [1, 1]


def test_one_iterator_switches_between_datasets(run):
    iterator = tf.data.Iterator.from_structure(tf.int64, tf.TensorShape([2]))
    element = iterator.get_next()
    for start in (0, 10):
        run(iterator.make_initializer(Dataset.range(start, start + 3).batch(2)))
        assert run(element).tolist() == [start, start + 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"int64 \(1,\) to .* int64 \(2,\)"):
        run(element)
    with pytest.raises(TypeError, match=r"int64 \(2,\) where the dataset has int64 \(\)"):
        iterator.make_initializer(Dataset.range(2))
    with pytest.raises(ValueError, match="structures differ"):
        iterator.make_initializer(Dataset.range(2).enumerate())
    with pytest.raises(ValueError, match="no initializer"):
        iterator.initializer.run()


def test_a_fed_handle_chooses_among_iterators_that_keep_their_places(run):
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    a, b = (run(Dataset.range(k, 99).make_one_shot_iterator().string_handle()) for k in (0, 50))
    assert [run(element, {handle: name}) for name in (a, b, a)] == [0, 50, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="not the string_handle"):
        run(element, {handle: "other"})


def test_a_one_shot_iterator_refuses_placeholders_and_variables():
    size, variable = tf.placeholder(tf.int64, [], "size"), tf.Variable(np.int64(1), name="step")
    with pytest.raises(ValueError, match=r"(?s)'size'.*make_initializable_iterator"):
        Dataset.range(size).make_one_shot_iterator()
    with pytest.raises(ValueError, match="'step'"):
        Dataset.range(3).map(lambda x: x + variable).make_one_shot_iterator()


def test_threads_share_the_elements_between_them(run):
    element = Dataset.range(400).shuffle(50).make_one_shot_iterator().get_next()
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: run(element), range(400))) == list(range(400))


def test_a_compiled_function_pickles_with_its_position():
    data = Dataset.range(9).map(lambda x: 2 * x).shuffle(3, seed=0).repeat()
    function = tf.compile([], data.make_one_shot_iterator().get_next(), backend="numpy")
    function()
    twin = pickle.loads(pickle.dumps(function))
    assert [twin() for _ in range(12)] == [function() for _ in range(12)]
