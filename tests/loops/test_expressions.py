import numpy as np
import pytest

import autodiff as tf
from autodiff.loops.expressions import Register, both, cast, not_equal, reinterpret, select
from autodiff.loops.printing import describe
from autodiff.loops.statements import ADDING
from autodiff.loops.writer import Writer
from tests.loops.running import compiled


def test_a_python_number_takes_its_partners_dtype_and_the_narrower_partner_is_widened():
    single, double, small, large = map(Register, (tf.float32, tf.float64, tf.int8, tf.int64))
    results = [single * 0.1, 1 - single, single + double, small + 1, small * large, single < 1]
    assert [x.dtype for x in results] == ["float32", "float32", "float64", "int8", "int64", "bool"]


def test_python_cannot_branch_on_an_expression():
    with pytest.raises(TypeError, match="no value yet"):
        max(Register(tf.float32), 0)


def test_integers_wrap_at_each_step_and_an_operand_that_is_not_needed_is_not_computed():
    a, b = np.array([100, -128, -7, 7, 5], np.int8), np.array([100, 3, 2, -2, 0], np.int8)

    def native(writer, result, a, b):
        output = writer.allocate(result)
        with writer.loop(a.size) as k:
            x, y = a[[k]], b[[k]]
            rows = [
                (x + y) // 2,
                x >> 1,
                select(not_equal(y, 0), x // y, 0),
                both(not_equal(y, 0), x % y < 0),
                reinterpret(cast(x, tf.float32), tf.int32),
            ]
            for row, value in enumerate(rows):
                writer.assign(output[row, k], value)
        return output

    expected = [
        np.trunc((a + b) / 2),
        a.view(np.uint8) >> 1,
        [1, -42, -3, -3, 0],
        [0, 1, 1, 0, 0],
        a.astype(np.float32).view(np.int32),
    ]
    assert np.array_equal(compiled(native, np.zeros((5, 5), np.int32), a, b)(a, b), expected)


def test_statements_print_as_they_read():
    writer = Writer()
    x = writer.allocate(tf.constant(np.ones((2, 3), np.float32)).spec)
    total = writer.folded(x.spec.like(()), x, [0, 1], ADDING)[()]
    with writer.when(total > 0), writer.loop(3) as k:
        writer.assign(x[1, k], (x[0, k] - 1) / total)
    assert describe(writer.block).splitlines() == [
        "b0: float32[6]",
        "v1: float32 = 0",
        "each v2 < 2, v3 < 3:",
        "    reduce v1 = v1 + b0[3 * v2 + v3]",
        "if v1 > 0:",
        "    for v4 < 3:",
        "        b0[v4 + 3] = (b0[v4] - 1) / v1",
    ]
