import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.journaling import journal_sparse_writes
from autodiff.ops.arrays.scattering import SCATTER_ADD
from tests.compiler.programs import after, fed, names, three_times

ROWS = 5000


@pytest.fixture
def table():
    return tf.Variable(tf.zeros([ROWS], tf.float64))


def journals(fetches):
    program = after(journal_sparse_writes, of=fetches)
    assert bool(program.journaled) == ("SaveRows" in names(program))
    return len(program.journaled)


@pytest.mark.parametrize(("rows", "count"), [(10, 0), (ROWS, 1)])
def test_only_a_large_variable_has_its_scattered_rows_journaled(rows, count):
    assert journals(tf.scatter_add(tf.Variable(tf.zeros([rows], tf.float64)), [3], fed(1))) == count


def test_a_failed_run_undoes_each_of_its_scatters(table, run):
    row = fed(dtype=tf.int32)
    writes = [tf.scatter_add(table, [index], [1.0]).op for index in (1, 2, row)]
    assert journals(writes) == 1
    run(table.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(writes, {row: ROWS})
    assert not run(table).any()


def test_a_variable_that_a_branch_may_replace_is_not_journaled(table):
    other = fed(ROWS)
    replaced = tf.cond(other[0] > 0, lambda: table.assign(other)[0], lambda: other[0])
    assert journals([replaced, tf.scatter_add(table, [0], [1.0])]) == 0


def test_a_variable_that_ends_as_another_value_is_not_journaled(table):
    assert journals(table.assign(2 * tf.tensor_scatter_nd_add(table, [[0]], fed(1)))) == 0


def test_a_variable_that_is_only_read_is_not_journaled_beside_one_that_is_written(table):
    read = tf.tensor_scatter_nd_add(tf.Variable(tf.zeros([ROWS], tf.float64)), [[0]], fed(1))
    assert journals([read, tf.scatter_add(table, [0], [1.0])]) == 1


@pytest.mark.parametrize(
    ("indices", "updates", "batch_dims"), [((1, 0), (1, ROWS, 2), 0), ((ROWS, 1), (ROWS,), 1)]
)
def test_a_scatter_whose_indices_name_no_rows_rules_a_journal_out(indices, updates, batch_dims):
    table = tf.Variable(tf.zeros([ROWS, 2], tf.float64))
    by_rows = tf.tensor_scatter_nd_add(table, [[0]], fed(1, 2))
    operands = fed(*indices, dtype=tf.int32), fed(*updates)
    assert journals(table.assign(SCATTER_ADD(by_rows, *operands, batch_dims=batch_dims))) == 0


def test_indices_of_unknown_rank_rule_a_journal_out(table):
    assert journals(tf.scatter_nd_add(table, tf.placeholder(tf.int32), fed(1))) == 0


def test_another_kind_of_update_is_no_scatter(table):
    items = tf.TensorArray(tf.float64, 1).write(0, fed()).stack()
    assert journals(tf.scatter_add(table, [0], items)) == 1


def test_strings_are_not_journaled():
    words = tf.Variable(np.full(ROWS, b"a", object))
    assert journals(tf.scatter_update(words, [0], [b"b"])) == 0


def test_a_variable_that_a_loop_reads_and_scatters_into_is_journaled(table):
    def step(y):
        return (tf.cond(y > 0, lambda: tf.scatter_add(table, 0, y)[1], lambda: table[2]),)

    assert names(after(journal_sparse_writes, of=three_times(step, fed()))).count("SaveRows") == 1
