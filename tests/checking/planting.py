"""Wrong rules for the tests to find."""

import itertools

import autodiff as tf

_NUMBERS = itertools.count()


def overriding(op_type, rule):
    """Give ops of this type, built inside the block, another rule."""
    name = f"Planted{next(_NUMBERS)}"
    tf.RegisterGradient(name)(rule)
    return tf.get_default_graph().gradient_override_map({op_type: name})


def sine(x, factor=1.0, name=None):
    """sin(x), whose gradient is multiplied by `factor`."""
    with overriding("Sin", lambda op, grad: factor * grad * tf.cos(op.inputs[0])):
        return tf.sin(x, name=name)


def square(x, factor=1.0):
    """x * x as a custom_gradient, whose gradient is multiplied by `factor`."""
    return tf.custom_gradient(lambda x: (x * x, lambda grad: factor * 2 * x * grad))(x)


def custom(function, rule):
    """`function` with the gradient `rule(x, grad)`."""
    return tf.custom_gradient(lambda x: (function(x), lambda grad: rule(x, grad)))


def repeat(count, step, start, **options):
    loop = tf.while_loop(
        lambda i, _: i < count, lambda i, state: (i + 1, step(i, state)), [0, start], **options
    )
    return loop[1]
