import numpy as np
import pytest

import autodiff as tf

SPLITS = {"mod": lambda table, n: [table[k::n] for k in range(n)], "div": np.array_split}


@pytest.mark.parametrize("strategy", SPLITS)
@pytest.mark.parametrize(("rows", "count"), [(13, 5), (6, 3), (2, 4), (3, 1)])
def test_shards_act_as_the_table_that_was_split(run, strategy, rows, count):
    table, ids = np.arange(2.0 * rows).reshape(rows, 2), tf.placeholder(tf.int32, [None])
    found = tf.nn.embedding_lookup(SPLITS[strategy](table, count), ids, strategy)
    assert found.shape.as_list() == [None, 2]
    np.testing.assert_array_equal(run(found, {ids: np.arange(rows)[::-1]}), table[::-1])
    for outside in -1, rows:
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(found, {ids: [0, outside]})


@pytest.mark.parametrize("max_norm", [None, 10.0])
def test_each_shard_gets_only_the_rows_that_were_looked_up(run, max_norm):
    shards = [tf.Variable(tf.ones([1000, 2])) for _ in range(3)]
    run(tf.global_variables_initializer())
    sharded = tf.nn.embedding_lookup(shards, [[4, 0], [7, 4]], max_norm=max_norm)
    whole = tf.nn.embedding_lookup(shards[0], [[4, 0]], max_norm=max_norm)
    grads = run(tf.gradients(sharded, shards) + tf.gradients(whole, shards[0]))
    assert [grad.indices.tolist() for grad in grads] == [[0], [1, 2, 1], [], [4, 0]]
    assert all((grad.values == 1).all() for grad in grads)


def test_max_norm_clips_each_number_of_a_vector(run):
    assert run(tf.nn.embedding_lookup(np.array([-4.0, 0.5]), [0, 1], max_norm=1)).tolist() == [
        -1,
        0.5,
    ]


def test_bad_arguments_raise_at_once():
    with pytest.raises(ValueError, match="'mod' or 'div'"):
        tf.nn.embedding_lookup(tf.ones([2, 2]), [0], "block")
    with pytest.raises(ValueError, match="at least one shard"):
        tf.nn.embedding_lookup([], [0])
    with pytest.raises(TypeError, match="must be integers"):
        tf.nn.embedding_lookup([tf.ones([2, 2])] * 2, [0.5])


def test_bags_without_weights_have_a_gradient_in_rows(run):
    table, ids = (
        tf.Variable([[1.0], [3.0], [9.0]]),
        tf.SparseTensor([[0, 0], [0, 1]], [0, 1], [1, 2]),
    )
    mean = tf.nn.embedding_lookup_sparse(table, ids, None)
    run(table.initializer)
    value, rows = run([mean, *tf.gradients(mean, table)])
    assert (value.tolist(), rows.indices.tolist(), rows.values.tolist()) == (
        [[2]],
        [0, 1],
        [[0.5]] * 2,
    )


def test_the_weights_of_bags_must_be_where_the_ids_are(run):
    table, ids = tf.ones([2, 1]), tf.SparseTensor([[0, 0]], [1], [2, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="indices of sp_ids"):
        run(tf.nn.embedding_lookup_sparse(table, ids, tf.SparseTensor([[1, 0]], [1.0], [2, 1])))
    with pytest.raises(TypeError, match="SparseTensor"):
        tf.nn.embedding_lookup_sparse(table, ids, [1.0])
    with pytest.raises(ValueError, match="combiner"):
        tf.nn.embedding_lookup_sparse(table, ids, None, combiner="max")
