"""Sizes that only the run knows: in extents, strides and buffers."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Index, flat_index, most
from autodiff.loops.statements import ADDING, Reduce
from tests.compiler.thresholds import lower_thresholds
from tests.loops.running import compiled

ROWS, COLUMNS = 21, 700


def corner_sums(writer, result, x, rows, columns):
    """Packs twice a corner of x into a buffer of its size, and gives that buffer's sums."""
    n, m = writer.bounded(rows[()], ROWS), writer.bounded(columns[()], COLUMNS)
    packed, copy = writer.room(tf.float64, n * m), writer.room(tf.float64, n * m)
    with writer.each([n, m]) as place:
        writer.assign(packed[flat_index(place, [n, m])], 2 * x[place])
    with writer.each([n * m]) as (k,):
        writer.assign(copy[k], packed[k])
    by_row, by_column, total = (writer.room(tf.float64, size) for size in (n, m, 1))
    with writer.each([n, m]) as (i, j):
        for target in (by_row[i], by_column[j], total[0]):
            writer.block.append(Reduce(target, copy[i * m + j], ADDING))
    output = writer.allocate(result)
    with writer.each([output.size]) as place:
        writer.assign(output[place], 0)
    for sums, start, size in [(total, 0, 1), (by_row, 1, n), (by_column, n + 1, m)]:
        with writer.each([size]) as (k,):
            writer.assign(output[[k + start]], sums[k])
    return output


@pytest.mark.parametrize("is_shared_out", [False, True])
def test_one_library_serves_every_size_up_to_the_bound(is_shared_out, monkeypatch):
    if is_shared_out:
        lower_thresholds(monkeypatch)
    x = np.random.default_rng(0).integers(-99, 99, (ROWS, COLUMNS)).astype(float)
    function = compiled(corner_sums, np.zeros(1 + ROWS + COLUMNS), x, 0, 0)
    assert ("run_tasks(frame, shared, region" in function.c_source(x, 0, 0)) == is_shared_out
    for n in (0, 1, 2, 7, ROWS):
        for m in (0, 1, 3, 8, 33, 257, 699, COLUMNS):
            corner = 2 * x[:n, :m]
            sums = [corner.sum(), *corner.sum(1), *corner.sum(0)]
            assert function(x, n, m).tolist() == sums + [0] * (ROWS + COLUMNS - n - m), (n, m)


def test_an_index_is_a_polynomial_with_a_bound():
    i, j, n, m = (Index.of(Register(tf.int64, most=bound)) for bound in (3, 4, 5, 6))
    index = (i * n + j) * m + 2
    assert index - m * j - n * (m * i) == Index(constant=2)
    assert index.factor(*i.registers) == n * m and index.factor(*j.registers) == m
    assert (3 * i - j).factor(*j.registers) == -1 and (3 * i).factor(*j.registers) == 0
    assert most(index) == (3 * 5 + 4) * 6 + 2 and most(n - m) == 5
