"""What to say when a program asks for a part of TensorFlow that this library leaves out."""

from __future__ import annotations

from types import ModuleType
from typing import NoReturn

_GROUPS = {
    "estimator feature_column Module": (
        "Estimators and modules are left out. Use tf.layers, tf.nn and tf.get_variable."
    ),
    "enable_eager_execution enable_v2_behavior enable_tensor_equality enable_v2_tensorshape "
    "GradientTape function wrap_function autograph py_function eager v2": (
        "Eager mode is left out. Build a graph, differentiate it with tf.gradients, and run it "
        "with tf.Session or tf.compile."
    ),
    "queue FIFOQueue PaddingFIFOQueue PriorityQueue RandomShuffleQueue QueueBase TFRecordReader "
    "TextLineReader WholeFileReader FixedLengthRecordReader IdentityReader Coordinator QueueRunner "
    "start_queue_runners string_input_producer slice_input_producer batch shuffle_batch": (
        "Queues and readers are left out. Feed placeholders, or use tf.data."
    ),
    "GraphDef MetaGraphDef NodeDef import_graph_def import_meta_graph export_meta_graph "
    "write_graph graph_util saved_model SavedModel lite": (
        "Saved graphs (GraphDef, meta graphs, SavedModel) are left out. Build the graph in code."
    ),
    "profiler": ("Profiling is left out. tf.compile(...).explain() and .source show what runs."),
    "distribute tpu xla DeviceSpec ClusterSpec Server list_logical_devices get_visible_devices "
    "set_visible_devices set_memory_growth": (
        "Devices and clusters are left out. Every op runs on this machine's CPU."
    ),
    "stft inverse_stft frame overlap_and_add hann_window hamming_window mdct inverse_mdct fftnd "
    "ifftnd rfftnd irfftnd linear_to_mel_weight_matrix mfccs_from_log_mel_spectrograms": (
        "Of tf.signal, there are the FFTs over up to three axes, their shifts, and the DCT. Cut a "
        "signal into frames with tf.gather, and take windows from scipy.signal."
    ),
    "bfloat16 uint16 uint32 uint64 qint8 qint16 qint32 quint8 quint16 resource variant": (
        "This dtype is left out. Use float16, float32, float64, int8, int16, int32, int64 or uint8."
    ),
    "ragged RaggedTensor": "Ragged tensors are left out. Pad and mask, or use tf.SparseTensor.",
    "python_io image audio read_file write_file decode_csv decode_raw parse_example "
    "parse_single_example": (
        "Reading files and images in the graph is left out. Load the data in Python, and feed it."
    ),
    "TFRecordDataset TextLineDataset FixedLengthRecordDataset": (
        "Datasets of files are left out. Read them in Python, with Dataset.from_generator."
    ),
    "StaticHashTable StaticVocabularyTable HashTable KeyValueTensorInitializer MutableHashTable "
    "index_table_from_tensor index_table_from_file": (
        "This table is left out. Use tf.lookup.experimental.DenseHashTable, and insert the keys."
    ),
    "Supervisor MonitoredTrainingSession MonitoredSession SingularMonitoredSession Scaffold "
    "SessionRunHook": "Managed sessions are left out. Use tf.Session and tf.train.Saver.",
    "pack unpack mul sub neg select batch_matmul scalar_summary histogram_summary image_summary "
    "merge_summary merge_all_summaries SummaryWriter": (
        "TensorFlow 1.0 dropped this name, and changed the order of arguments of concat and split. "
        "Convert the program to TensorFlow 1 first."
    ),
    "examples tutorials": "TensorFlow's sample data is left out. Load the arrays in Python.",
    "FtrlOptimizer ProximalGradientDescentOptimizer ProximalAdagradOptimizer AdagradDAOptimizer "
    "SyncReplicasOptimizer": (
        "This optimizer is left out. Use another, or write its step in a tf.train.Optimizer."
    ),
    "raw_ops load_op_library": "Raw ops are left out. Use tf.py_func and tf.custom_gradient.",
}
KERAS = (
    "Keras is left out, but for layers.Layer, layers.Dense, Model as a base class, and the loss "
    "functions. Use tf.layers, tf.nn and tf.train."
)
ADVICE = {name: advice for names, advice in _GROUPS.items() for name in names.split()}


def missing_name(name: str, module: ModuleType) -> NoReturn:
    """Raise the AttributeError for a name that `module` lacks."""
    text = f"module '{module.__name__}' has no attribute '{name}'"
    if "keras" in module.__name__.split(".") and not name.startswith("_"):
        raise AttributeError(f"{text}. {KERAS}", name=name)
    if name in ADVICE:
        raise AttributeError(f"{text}. {ADVICE[name]}", name=name)
    if name.startswith("_"):
        raise AttributeError(text, name=name)
    import difflib

    close = difflib.get_close_matches(name, dir(module), 1, cutoff=0.8)
    guess = f" Did you mean '{close[0]}'?" if close else ""
    raise AttributeError(f"{text}. If TensorFlow has it, it is left out here.{guess}", name=name)


def missing_module(name: str) -> ModuleNotFoundError:
    """The error for an import, such as `tensorflow.estimator`, that this library cannot serve."""
    advised = ADVICE | {"keras": KERAS}
    known = [advised[part] for part in name.split(".") if part in advised]
    advice = known[0] if known else "If TensorFlow has it, it is left out here."
    # With its `name` set, `from package import name` would swap this error for a bare one.
    return ModuleNotFoundError(f"autodiff has no '{name}'. {advice}")
