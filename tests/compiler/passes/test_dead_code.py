import pytest

import autodiff as tf
from autodiff.compiler.passes.dead_code import drop_dead_code
from tests.compiler.programs import after, fed, names, specialized, three_times


def test_state_that_only_a_shape_needed_is_dead():
    x = fed(2)
    y, _ = three_times(lambda a, b: (a + tf.ones_like(b), tf.sin(b)), x, x)
    assert "Sin" not in names(after(of=y))


def in_a_loop(make, x):
    return three_times(lambda _: (make(),), x)[0]


def in_a_branch(make, x):
    return tf.cond(x[0] < 9, make, lambda: x)


@pytest.mark.parametrize("outer", [in_a_loop, in_a_branch])
@pytest.mark.parametrize("inner", [in_a_loop, in_a_branch])
def test_a_check_keeps_the_loops_and_branches_around_it(run, outer, inner):
    x = fed(None)
    y = outer(lambda: inner(lambda: tf.check_numerics(tf.log(x), "the logarithm"), x), x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="the logarithm"):
        run(tf.shape(y), {x: [-1]})


def test_a_branch_computes_only_the_outputs_that_are_used():
    x = fed(None)
    y, sized = tf.cond(x[0] > 0, lambda: (tf.exp(x), tf.sin(x[0])), lambda: (x, x[0]))
    found = names(after(of=y + tf.ones_like(sized)))
    assert "Exp" in found and "Sin" not in found


def test_what_only_a_folded_shape_needed_is_dead():
    x = tf.placeholder(tf.float64)
    y, sized = tf.cond(x[0] > 0, lambda: (x, tf.sin(x)), lambda: (-x, x))
    program = specialized(y + tf.ones_like(sized), (2,))
    assert "Sin" in names(program) and "Sin" not in names(drop_dead_code(program))
