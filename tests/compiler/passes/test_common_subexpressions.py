import autodiff as tf
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from tests.compiler.programs import after, fed, names


def merged(fetches):
    return names(after(merge_common_subexpressions, of=fetches))


def test_equal_instructions_merge_but_not_across_branches():
    x = fed()
    found = merged(tf.sin(x) + tf.cond(x > 0, lambda: tf.sin(x) * tf.cos(x), lambda: tf.cos(x)))
    assert (found.count("Sin"), found.count("Cos")) == (1, 2)


def test_a_body_reuses_its_tests_values_but_what_follows_the_loop_does_not():
    x = fed()
    y = tf.while_loop(lambda y: y < tf.exp(x), lambda y: y + tf.exp(x), [x])
    assert merged(y + tf.exp(x)).count("Exp") == 2


def test_effects_and_new_lists_do_not_merge():
    x = fed()
    lists = [tf.TensorArray(x.dtype, 1).write(0, y).stack() for y in (x, -x)]
    found = merged([*lists, tf.check_numerics(x, "x"), tf.check_numerics(x, "x")])
    assert (found.count("ListNew"), found.count("CheckNumerics")) == (2, 2)


def test_instructions_with_other_attributes_do_not_merge():
    x = fed()
    assert merged([tf.cast(x, tf.float32), tf.cast(x, tf.int32)]) == ["Cast", "Cast"]
