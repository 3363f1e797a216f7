"""The parts of TensorFlow's surface that build no ops."""

import operator
import subprocess
import sys
from pathlib import Path

import pytest

import autodiff as tf


def python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, capture_output=True, text=True, cwd=root, check=False)


def test_compat_v1_is_the_library_and_importing_it_leaves_abseil_alone():
    result = python(
        "import sys, autodiff.compat.v1 as tf\n"
        "from autodiff.compat import v1\n"
        "from autodiff.compat.v1 import nn\n"
        "tf.disable_v2_behavior(); tf.disable_eager_execution()\n"
        "print(tf is v1 is tf.compat.v1 is sys.modules['autodiff'], 'absl' in sys.modules)"
    )
    assert (result.stdout, result.stderr) == ("True False\n", "")


FLAGS = """
import autodiff as tf
tf.app.flags.DEFINE_integer("steps", 1, "How many.")
tf.flags.DEFINE_string(flag_name="mode", default_value="fast", docstring="Which way.")
FLAGS = tf.app.flags.FLAGS
def main(argv):
    print(FLAGS.steps, FLAGS.mode, argv[1:])
    return 3
"""


def test_app_run_parses_flags_and_exits_with_mains_result():
    result = python(FLAGS + "tf.app.run()", "--steps=5", "--other", "file")
    assert (result.stdout, result.returncode) == ("5 fast ['--other', 'file']\n", 3)


def test_reading_a_flag_parses_the_command_line():
    early = FLAGS + "print(FLAGS._parse_flags(['--steps=2', 'rest']), FLAGS.steps)"
    assert python(early).stdout == "['rest'] 2\n"
    script = FLAGS + "FLAGS.mode = 'slow'; print(FLAGS.steps, FLAGS.mode, 'steps' in FLAGS)"
    assert python(script, "--steps", "7").stdout == "7 slow True\n"


def test_a_script_may_define_the_flag_log_dir_which_abseil_has_too():
    script = "import autodiff as tf; tf.flags.DEFINE_string('log_dir', 'logs', 'Where.')\n"
    script += "tf.app.run(lambda _: print(tf.flags.FLAGS.log_dir))"
    assert python(script).stdout + python(script, "--log_dir=here").stdout == "logs\nhere\n"


def test_a_star_import_of_flags_gives_abseils_names():
    names = {}
    exec("from autodiff.flags import *", names)
    assert {"DEFINE_integer", "FLAGS", "sys"} & names.keys() == {"DEFINE_integer", "FLAGS"}


def test_help_lists_the_scripts_flags():
    assert "--steps: How many." in python(FLAGS + "tf.app.run()", "--help").stdout


def test_logging_writes_to_stderr_from_the_chosen_level():
    result = python(
        "import autodiff as tf\n"
        "tf.logging.info('hidden'); tf.logging.warn('%d shown', 1)\n"
        "tf.logging.set_verbosity(tf.logging.INFO)\n"
        "tf.Session().run(tf.print(tf.constant(2), output_stream=tf.logging.info))"
    )
    assert result.stderr == "WARNING:autodiff:1 shown\nINFO:autodiff:2\n"


def test_logging_is_not_lost_when_it_is_cut_off_from_the_root(capsys, monkeypatch):
    monkeypatch.setattr(tf.get_logger(), "propagate", False)
    tf.logging.error("kept")
    assert capsys.readouterr().err == "ERROR:autodiff:kept\n"


def test_logging_counts_the_calls_of_each_line(caplog):
    for k in range(5):
        tf.logging.log_every_n(tf.logging.ERROR, "every %d", 2, k)
        tf.logging.log_first_n(tf.logging.ERROR, "first %d", 1, k)
    assert caplog.messages == ["every 0", "first 0", "every 2", "every 4"]
    assert {record.filename for record in caplog.records} == {"test_surface.py"}


def test_a_config_is_taken_as_a_hint():
    config = tf.ConfigProto(device_count={"GPU": 0}, gpu_options=tf.GPUOptions(allow_growth=True))
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    config.graph_options.rewrite_options.layout_optimizer = 2
    assert tf.Session(config=config, backend="numpy").run(tf.constant(1)) == 1
    assert tf.ConfigProto().device_count == {}
    assert tf.ConfigProto(gpu_options={"allow_growth": True}).gpu_options.allow_growth


def test_a_misspelled_field_of_a_config_is_refused():
    with pytest.raises(ValueError, match="allow_growth"):
        tf.ConfigProto(allow_growth=True)
    with pytest.raises(AttributeError, match="allow_grow"):
        tf.ConfigProto().gpu_options.allow_grow = True


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("estimator", "tf.get_variable"),
        ("FIFOQueue", "Feed placeholders"),
        ("enable_eager_execution", "tf.gradients"),
        ("GraphDef", "Build the graph in code"),
        ("import_meta_graph", "Build the graph in code"),
        ("saved_model", "Build the graph in code"),
        ("reduce_summ", "Did you mean 'reduce_sum'"),
    ],
)
def test_a_name_that_is_left_out_says_what_to_do(name, advice):
    with pytest.raises(AttributeError, match=f"'{name}'.*left out.*{advice}"):
        getattr(tf, name)


def test_the_only_device_is_one_cpu():
    assert [device.device_type for device in tf.config.list_physical_devices()] == ["CPU"]
    assert tf.config.experimental.list_physical_devices("GPU") == []


def test_set_seed_sets_the_seed_of_the_graph(graph):
    tf.random.set_seed(7)
    assert graph.seed == 7


@pytest.mark.parametrize("path", ["Sequential", "layers.Conv2D", "losses.MeanSquaredError"])
def test_the_rest_of_keras_says_what_there_is(path):
    with pytest.raises(AttributeError, match=r"left out, but for layers\.Layer"):
        operator.attrgetter(path)(tf.keras)
