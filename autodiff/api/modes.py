"""TensorFlow's switches between its two versions. There is one mode here, so none has an effect."""

__all__ = [
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "enable_control_flow_v2",
    "enable_resource_variables",
    "executing_eagerly",
    "executing_eagerly_outside_functions",
]


def disable_v2_behavior() -> None:
    """Do nothing: ops always build a graph, tensors hash by identity, and sizes are `Dimension`s.

    >>> tf.disable_v2_behavior()
    """


disable_eager_execution = disable_tensor_equality = disable_v2_tensorshape = disable_v2_behavior


def enable_control_flow_v2() -> None:
    """Do nothing: there is one kind of loop, and one kind of variable.

    >>> tf.enable_control_flow_v2()
    """


disable_control_flow_v2 = enable_control_flow_v2
enable_resource_variables = disable_resource_variables = enable_control_flow_v2


def executing_eagerly() -> bool:
    """Return False: ops always build a graph.

    >>> tf.executing_eagerly()
    False
    """
    return False


executing_eagerly_outside_functions = executing_eagerly
