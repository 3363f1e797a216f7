"""`ConfigProto`, its parts, and switches between versions: hints, which change nothing."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, ClassVar

__all__ = [
    "AggregationMethod",
    "ConfigProto",
    "GPUOptions",
    "GraphOptions",
    "OptimizerOptions",
    "RunOptions",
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


class AggregationMethod:
    """Hints for how `gradients` adds up cotangents, which change nothing.

    >>> x = tf.constant(1.0)
    >>> print(tf.gradients(x + x, x, aggregation_method=tf.AggregationMethod.ADD_N)[0].eval())
    2.0
    """

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class _Options:
    """Named fields with defaults. A name that TensorFlow lacks is a mistake here too."""

    _FIELDS: ClassVar[dict[str, Any]]
    """The default of each field, or the class that makes it."""

    def __init__(self, **fields: Any) -> None:
        if unknown := sorted(fields.keys() - self._FIELDS.keys()):
            raise ValueError(f"{type(self).__name__} has no field '{unknown[0]}'.")
        for name, default in self._FIELDS.items():
            value = fields.get(name)
            if value is None:
                value = default() if isinstance(default, type) else default
            elif isinstance(value, dict) and isinstance(default, type):
                value = default(**value)
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._FIELDS:
            raise AttributeError(f"{type(self).__name__} has no field '{name}'.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class _AnyOptions(SimpleNamespace):
    """A group of options whose fields differ between TensorFlow's releases, so any may be set."""


class GPUOptions(_Options):
    """Hints for a GPU, which change nothing.

    >>> tf.GPUOptions(allow_growth=True).allow_growth
    True
    """

    _FIELDS: ClassVar = {
        "per_process_gpu_memory_fraction": 0.0,
        "allow_growth": False,
        "allocator_type": "",
        "deferred_deletion_bytes": 0,
        "visible_device_list": "",
        "polling_active_delay_usecs": 0,
        "polling_inactive_delay_msecs": 0,
        "force_gpu_compatible": False,
        "experimental": _AnyOptions,
    }


class OptimizerOptions(_Options):
    """Hints for TensorFlow's graph optimizer, which change nothing.

    >>> tf.OptimizerOptions(global_jit_level=tf.OptimizerOptions.ON_1).global_jit_level
    1
    """

    L1, L0 = 0, -1
    DEFAULT, OFF, ON_1, ON_2 = 0, -1, 1, 2
    _FIELDS: ClassVar = {
        "do_common_subexpression_elimination": False,
        "do_constant_folding": False,
        "max_folded_constant_in_bytes": 0,
        "do_function_inlining": False,
        "opt_level": L1,
        "global_jit_level": DEFAULT,
        "cpu_global_jit": False,
    }


class GraphOptions(_Options):
    """Hints for how TensorFlow prepares a graph, which change nothing.

    >>> tf.GraphOptions().optimizer_options.opt_level
    0
    """

    _FIELDS: ClassVar = {
        "enable_recv_scheduling": False,
        "optimizer_options": OptimizerOptions,
        "build_cost_model": 0,
        "build_cost_model_after": 0,
        "infer_shapes": False,
        "place_pruned_graph": False,
        "enable_bfloat16_sendrecv": False,
        "timeline_step": 0,
        "rewrite_options": _AnyOptions,
    }


class RunOptions(_Options):
    """Options for one `Session.run`. With a `trace_level` it is timed, and the rest are hints.

    >>> tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE).trace_level
    3
    """

    NO_TRACE, SOFTWARE_TRACE, HARDWARE_TRACE, FULL_TRACE = range(4)
    _FIELDS: ClassVar = {
        "trace_level": NO_TRACE,
        "timeout_in_ms": 0,
        "inter_op_thread_pool": 0,
        "output_partition_graphs": False,
        "debug_options": _AnyOptions,
        "report_tensor_allocations_upon_oom": False,
        "experimental": _AnyOptions,
    }


class ConfigProto(_Options):
    """Hints for a `Session`, which change nothing.

    >>> config = tf.ConfigProto(allow_soft_placement=True)
    >>> config.gpu_options.allow_growth = True
    >>> tf.Session(config=config).close()
    """

    _FIELDS: ClassVar = {
        "device_count": dict,
        "intra_op_parallelism_threads": 0,
        "inter_op_parallelism_threads": 0,
        "use_per_session_threads": False,
        "session_inter_op_thread_pool": list,
        "placement_period": 0,
        "device_filters": list,
        "gpu_options": GPUOptions,
        "allow_soft_placement": False,
        "log_device_placement": False,
        "graph_options": GraphOptions,
        "operation_timeout_in_ms": 0,
        "rpc_options": _AnyOptions,
        "isolate_session_state": False,
        "experimental": _AnyOptions,
    }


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
