"""The private modules of TensorFlow that old scripts import, and where their names are here."""

from __future__ import annotations

import autodiff.datasets.mnist  # noqa: F401  (no public namespace imports it)

# For each package, the namespace of ours ("" is the top one) that serves each of its modules.
_PACKAGES = {
    "python": {"keras": "keras", "train": "pywrap_tensorflow"},
    "python.client": {"": "session"},
    "python.framework": {
        "": "constant_op dtypes indexed_slices ops random_seed sparse_tensor tensor_shape "
        "tensor_util",
        "errors": "errors errors_impl",
    },
    "python.ops": {
        "": "array_ops check_ops clip_ops control_flow_ops custom_gradient data_flow_ops "
        "functional_ops gen_array_ops gen_math_ops gradients gradients_impl init_ops linalg_ops "
        "logging_ops math_ops partitioned_variables random_ops resource_variable_ops script_ops "
        "sparse_ops special_math_ops state_ops string_ops template tensor_array_ops "
        "variable_scope variables",
        "nn": "embedding_ops nn nn_impl nn_ops rnn",
        "nn.rnn_cell": "rnn_cell rnn_cell_impl",
        "test": "gradient_checker",
    },
    "python.ops.losses": {"losses": "losses"},
    "python.data": {"data": "ops.dataset_ops"},
    "python.keras": {
        "keras.layers": "engine.base_layer layers layers.core",
        "keras.losses": "losses",
        "keras.models": "engine.training models",
    },
    "python.layers": {"layers": "convolutional core layers normalization pooling"},
    "python.platform": {
        "app": "app",
        "flags": "flags",
        "gfile": "gfile",
        "logging": "tf_logging",
        "test": "test",
    },
    "python.summary": {"summary": "summary"},
    "python.trackable": {"train": "base", "train.experimental": "python_state"},
    "python.training": {
        "train": "adadelta adagrad adam checkpoint_management checkpoint_utils gradient_descent "
        "learning_rate_decay momentum moving_averages optimizer py_checkpoint_reader rmsprop saver "
        "saving.saveable_object tracking.base tracking.util training training_util"
    },
    # Scripts import `deprecation` only to turn its warnings off.
    "python.util": {"compat": "compat", "logging": "deprecation", "nest": "nest"},
    "examples.tutorials.mnist": {"datasets.mnist": "input_data"},
    "contrib.learn.python.learn.datasets": {"datasets.mnist": "mnist"},
    "core.framework": {"summary": "summary_pb2"},
    "core.protobuf": {"": "config_pb2"},
    "contrib.layers.python": {"contrib.layers": "layers"},
    "contrib.rnn.python.ops": {"contrib.rnn": "core_rnn_cell core_rnn_cell_impl rnn_cell"},
    "contrib.opt.python.training": {"contrib.opt": "external_optimizer"},
    "contrib.training.python.training": {"contrib.training": "hparam"},
}

MODULES = {
    f"{package}.{module}": namespace
    for package, served in _PACKAGES.items()
    for namespace, modules in served.items()
    for module in modules.split()
}


def is_package(path: str) -> bool:
    return any(module.startswith(f"{path}.") for module in MODULES)
