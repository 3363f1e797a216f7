import pytest

import autodiff as tf
from autodiff.compiler.passes.checks import drop_keeps, guard_unknown_shapes
from tests.compiler.programs import after, fed, names


@pytest.mark.parametrize(("shape", "guards"), [((3, 3), []), ((None, 3), ["Guard"])])
def test_a_product_is_guarded_only_while_a_shape_is_unknown(shape, guards):
    x = fed(*shape)
    program = after(guard_unknown_shapes, of=tf.sin(tf.matmul(x, x)))
    assert names(program) == [*guards, "MatMul", "Sin"]


def test_shapes_lists_and_effects_need_no_guard():
    x = fed(None)
    items = tf.TensorArray(x.dtype, 1).write(0, x).read(0)
    fetches = [tf.shape(x), items, tf.py_func(abs, [x], x.dtype)]
    assert "Guard" not in names(after(guard_unknown_shapes, of=fetches))


def test_what_was_kept_alive_still_runs_once_its_keep_has_gone():
    assert names(after(drop_keeps, of=tf.sin(fed()).op)) == ["Sin"]
