"""`autodiff run` is compared with Python itself, on the same programs."""

import os
import py_compile
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = [str(Path(__file__).with_name("installed_command.py"))]
full = pytest.mark.full


@pytest.fixture
def python(tmp_path):
    def call(*words, given=b""):
        paths = os.pathsep.join([str(ROOT), str(tmp_path / "site")])
        done = subprocess.run(
            [sys.executable, *words],
            input=given,
            capture_output=True,
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": paths, "PYTHONUTF8": "1"},
            check=False,
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return call


@pytest.fixture
def as_python(python):
    def compare(*words, given=b""):
        expected = python(*words, given=given)
        assert python(*COMMAND, "run", *words, given=given) == expected
        return expected

    return compare


@pytest.fixture
def write(tmp_path):
    def create(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return create


SURROUNDINGS = '''"""Its docstring."""
import atexit, pickle, sys, __main__
import ops
class Thing: pass
def annotated(x: int): pass
print(sys.argv, sys.path, __name__, __file__, __doc__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), type(__builtins__), annotated.__annotations__, ops.WHO)
atexit.register(lambda: print(pickle.loads(pickle.dumps(__main__.Thing())).__class__))
sys.exit(3)
'''


def test_a_script_sees_what_it_would_under_python(write, as_python):
    write("é b/ops.py", "WHO = 'sibling'")
    write("é b/train.py", SURROUNDINGS)
    words = ["--", "-h", "--version", "--backend", "x", "-m", "", "--", "a b"]
    status, output, _ = as_python("./é b/train.py", *words)
    assert (status, "sibling" in output) == (3, True)


@full
@pytest.mark.parametrize(
    "words",
    [
        ["program", "-x"],
        ["program.zip"],
        ["program/compiled.pyc"],
        ["link.py"],
        ["-m", "program", "-x"],
        ["-m", "program.__main__"],
        ["-", "x"],
    ],
    ids=" ".join,
)
def test_it_takes_every_form_of_program(tmp_path, write, as_python, words):
    main = write("program/__main__.py", SURROUNDINGS)
    write("ops.py", "WHO = 'in the working folder'")
    with zipfile.ZipFile(tmp_path / "program.zip", "w") as archive:
        for path in (main, write("program/ops.py", "WHO = 'sibling'")):
            archive.write(path, path.name)
    py_compile.compile(main, tmp_path / "program/compiled.pyc")
    (tmp_path / "link.py").symlink_to(main)
    assert as_python(*words, given=SURROUNDINGS.encode())[0] == 3


CHAINED = b"""# coding: latin-1\r
def fail():\r
    try: 1 / 0\r
    except Exception as error: raise ValueError('\xe9') from error\r
fail()"""
INTERRUPTED = """
import atexit, signal
atexit.register(print, "tidied")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
signal.raise_signal(signal.SIGINT)
"""
HOOKED = """
import sys, traceback
sys.excepthook = lambda kind, error, trace: print(traceback.format_tb(trace))
raise KeyError
"""


@pytest.mark.parametrize(
    ("source", "status"),
    [
        pytest.param(CHAINED, 1, id="traceback in Latin-1"),
        pytest.param(INTERRUPTED, -signal.SIGINT, id="Ctrl-C", marks=full),
        pytest.param("x = (1,\nif", 1, id="syntax error"),
        pytest.param(HOOKED, 1, id="excepthook", marks=full),
        pytest.param("raise SystemExit('why')", 1, id="exit with text", marks=full),
        pytest.param("import absent", 1, id="missing import", marks=full),
        pytest.param("print('é')".encode("utf-8-sig"), 0, id="byte-order mark", marks=full),
        pytest.param("#coding:sjis\nprint('表')".encode("sjis"), 0, id="Shift JIS", marks=full),
        pytest.param("", 0, id="empty", marks=full),
    ],
)
def test_a_script_ends_as_it_would_under_python(write, as_python, monkeypatch, source, status):
    monkeypatch.setenv("PYTHONMALLOC", "debug")  # So that a use of freed memory always crashes.
    write("train.py", source)
    assert as_python("train.py")[0] == status


@full
@pytest.mark.parametrize("words", [["absent.py"], ["."], ["-m", "no"]])
def test_a_missing_program_gets_pythons_message(python, words):
    status, _, message = python(*words)
    expected = message.replace(sys.executable, "autodiff")
    assert python("-m", "autodiff", "run", *words) == (status, "", expected)


SPELLINGS = """
import importlib, subprocess, sys
import tensorflow, tensorflow as tf, tensorflow.compat.v1 as v1, tensorflow.compat.v1.train
import tensorflow.lookup.experimental as tables
import tensorflow.nn.rnn_cell as cells, tensorflow.contrib.layers as layers
from tensorflow import nn, python
from tensorflow.compat import v1 as again
from tensorflow.compat.v1.nn.rnn_cell import GRUCell
from tensorflow.contrib import rnn
from tensorflow.contrib.rnn import LSTMCell
from tensorflow.errors import OutOfRangeError
from tensorflow.python.framework import ops
from tensorflow.python.ops import gradients, rnn_cell
from tensorflow.python.ops.math_ops import tanh
from tensorflow.python.platform import flags
from tensorflow.python.util import nest
import autodiff as ad
from autodiff.cli.private_paths import MODULES

assert tf is v1 is again is ad and nn is ad.nn and nest is ad.nest and flags is ad.flags
assert cells is rnn_cell is ad.nn.rnn_cell and GRUCell is cells.GRUCell and tanh is ad.tanh
assert layers is ad.contrib.layers and LSTMCell is rnn.LSTMCell is cells.LSTMCell
assert ops.RegisterGradient is ad.RegisterGradient and OutOfRangeError is ad.errors.OutOfRangeError
assert gradients.gradients is tf.gradients is python.ops.gradients_impl.gradients
assert tables.DenseHashTable is ad.lookup.experimental.DenseHashTable
assert (nn.__name__, nn.__spec__.name) == ("autodiff.nn", "autodiff.api.nn")
for path in MODULES:
    importlib.import_module(f"tensorflow.{path}")
ad.install_as_tensorflow()
assert tf.__version__ == tf.VERSION == tf.version.VERSION
assert (1, 14) < tuple(map(int, tf.__version__.split("."))) < (2,)
from tensorflow.keras.layers import Dense
from tensorflow.python.training.moving_averages import assign_moving_average
assert Dense is tf.keras.layers.Dense

for line in [
    "import tensorflow.estimator",
    "from tensorflow import estimator",
    "from tensorflow.compat.v1.keras.layers import Conv2D",
    "from tensorflow.python.keras import backend",
    "from tensorflow.train import Coordinator",
    "import tensorflow.compat.v2",
    "from tensorflow.examples.tutorials import word2vec",
    "import tensorflow.only_in_the_real_one",
]:
    try:
        exec(line)
    except ImportError as error:
        assert "left out" in str(error) and "\\n" not in str(error), error
    else:
        raise AssertionError(line)

subprocess.run([sys.executable, "-c", "import tensorflow"], check=True)
flags.DEFINE_integer("steps", 1, "How many.")
def main(argv):
    print(tf.Session().run(tf.constant(flags.FLAGS.steps) * 2), argv)
    return 4
tf.app.run()
"""


def test_every_spelling_gives_us_in_this_process_only(write, python):
    write("site/tensorflow/__init__.py", "print('the real one')")
    write("site/tensorflow/only_in_the_real_one.py", "")
    write("train.py", SPELLINGS)
    result = python(*COMMAND, "run", "--backend", "numpy", "train.py", "--steps=21", "data")
    assert result == (4, "the real one\n42 ['train.py', 'data']\n", "")


@pytest.mark.parametrize(
    "line", ["tf.estimator", pytest.param("import tensorflow.estimator", marks=full)]
)
def test_a_name_that_is_left_out_shows_only_the_users_line(write, python, line):
    write("train.py", f"import tensorflow as tf\n{line}")
    status, _, message = python(*COMMAND, "run", "train.py")
    assert (status, message.count('File "'), line in message) == (1, 1, True)
    assert "Estimators and modules are left out" in message.splitlines()[-1]


WORKERS = """
import multiprocessing, sys
import tensorflow as tf
class Result(int): pass
def square(x):
    return Result(tf.Session(backend="numpy").run(tf.square(x)))
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.map_async(square, [2, 3]).get(120))
"""


@pytest.mark.parametrize(
    "method", ["spawn", pytest.param("fork", marks=full), pytest.param("forkserver", marks=full)]
)
def test_workers_of_multiprocessing_get_us_too(write, python, method):
    write("train.py", WORKERS)
    assert python(*COMMAND, "run", "train.py", method)[:2] == (0, "[4, 9]\n")


def test_installing_after_the_real_one_was_imported_is_refused(monkeypatch):
    import autodiff

    monkeypatch.setitem(sys.modules, "tensorflow", type(sys)("tensorflow"))
    with pytest.raises(RuntimeError, match="imported already"):
        autodiff.install_as_tensorflow()
