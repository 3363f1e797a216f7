import pytest

import autodiff as tf


def scaled(x, start=2.0):
    return x * tf.get_variable("factor", initializer=start)


def names():
    return [variable.op.name for variable in tf.global_variables()]


def test_calls_share_variables_from_any_scope_and_templates_do_not(run):
    double, triple = tf.make_template("f", scaled), tf.make_template("f", scaled, start=3.0)
    with tf.variable_scope("elsewhere"):
        results = [double(1.0), triple(1.0)]
    results.append(double(5.0))
    run(tf.global_variables_initializer())
    assert run(results) == [2, 3, 10]
    assert names() == ["elsewhere/f/factor", "elsewhere/f_1/factor"]
    assert double.trainable_variables == tf.global_variables()[:1]


def test_the_scope_can_be_fixed_early():
    with tf.variable_scope("early"):
        f = tf.make_template("f", scaled, create_scope_now_=True)
    assert f.variables == []
    f(1.0)
    assert names() == ["early/f/factor"]


def test_a_unique_name_is_not_numbered():
    tf.make_template("f", scaled, unique_name_="g")(1.0)
    with pytest.raises(ValueError, match="g/factor already exists"):
        tf.make_template("f", scaled, unique_name_="g")(1.0)


def test_a_plain_variable_is_refused_in_the_second_call():
    f = tf.make_template("f", lambda: tf.Variable(1.0))
    f()
    with pytest.raises(ValueError, match=r"tf\.get_variable"):
        f()


def test_a_body_that_is_called_twice_keeps_templates_apart(run):
    outer = tf.make_template("f", scaled)

    def body(x):
        inner = tf.make_template("f", scaled, start=3.0)
        return tf.concat([outer(x), inner(x)], 0)

    result = tf.while_loop(lambda x: tf.size(x) < 3, body, [tf.ones([1])])
    run(tf.global_variables_initializer())
    assert run(result).tolist() == [4, 6, 6, 9]
    assert names() == ["f/factor", "f_1/factor"]
