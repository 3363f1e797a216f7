"""What loads on first use, and that a program cannot tell."""

import ast
import importlib
import pickle
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import autodiff as tf

ROOT = Path(__file__).parents[2]


def printed(script, given=b""):
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.check_output(command, input=given, cwd=ROOT).decode().split()


UNLOADED = """
    autodiff.checking autodiff.cli autodiff.compiler autodiff.api.contrib autodiff.transforms
    autodiff.display autodiff.symbolic autodiff.checkpoints autodiff.datasets
    autodiff.training.layers autodiff.summaries absl cloudpickle google_crc32c IPython
    networkx platformdirs safetensors scipy sympy tensorboard
"""

SMALL_PROGRAM = """
import sys
import autodiff as tf
print(",".join(sys.modules))
x = tf.Variable(1.0)
step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.nn.relu(x))
with tf.Session(backend="numpy") as session:
    session.run(x.initializer)
    session.run(step)
print(",".join(sys.modules))
"""


def test_a_program_loads_only_what_it_uses():
    imported, trained = (names.split(",") for names in printed(SMALL_PROGRAM))
    assert [name for name in imported if name.startswith(tuple(UNLOADED.split()))] == []
    assert [name for name in trained if name.startswith("autodiff.compiler.c.")] == []
    assert "autodiff.checkpoints.saver" not in trained


EVERYTHING = """
import importlib, pkgutil, sys
from concurrent.futures import ThreadPoolExecutor
import autodiff as tf
from autodiff.gradients.registry import RULES
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.tensor import HOOKS

tf.Session  # The compiler has a few ops of its own, which only its programs hold.
registered, listed = {*DEFINITIONS, *RULES, *vars(HOOKS)}, dir(tf)
sys.setswitchinterval(1e-5)
paths = "train.Saver contrib.rnn nn.rnn_cell test.check_op draw jacobian data contrib.layers layers"
with ThreadPoolExecutor(9) as threads:
    list(threads.map(lambda path: eval(f"tf.{path}"), paths.split()))
for module in pkgutil.walk_packages(tf.__path__, "autodiff."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(*{*DEFINITIONS, *RULES, *vars(HOOKS)} - registered, *set(dir(tf)) ^ set(listed))
"""


def test_loading_the_rest_from_many_threads_adds_no_op_rule_hook_or_name():
    assert printed(EVERYTHING) == []


def test_a_new_process_unpickles_a_function_and_shows_a_tensor():
    x = tf.placeholder(tf.float64, [2])
    function = tf.compile([x], tf.reduce_sum(tf.jacobian(x * x, x)), backend="native")
    script = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer)([1, 2]))\n"
        "import autodiff as tf; print(tf.constant(1)._repr_html_()[:7])"
    )
    assert printed(script, pickle.dumps(function)) == ["6.0", "<table>"]


@pytest.mark.parametrize("namespace", ["autodiff", "autodiff.contrib", "autodiff.train"])
def test_a_star_import_gives_what_type_checkers_see(namespace):
    module = importlib.import_module(namespace)
    body = ast.parse(Path(module.__file__).read_text("utf-8")).body
    for_checkers = next(node.body for node in body if isinstance(node, ast.If))
    lines = [node for node in body if isinstance(node, ast.ImportFrom)] + for_checkers
    seen, starred = {}, {}
    exec(compile(ast.Module(lines, []), namespace, "exec"), seen)
    exec(f"from {namespace} import *", starred)
    assigned = [node.targets[0].id for node in body if isinstance(node, ast.Assign)]
    seen |= {name: getattr(module, name) for name in assigned}
    assert {k: v for k, v in seen.items() if k[0] != "_"} == {
        k: v for k, v in starred.items() if k[0] != "_"
    }


def public_names():
    pending, seen = [("tf", tf)], {tf}
    while pending:
        path, module = pending.pop()
        for name in (name for name in dir(module) if not name.startswith("_")):
            value = getattr(module, name)
            yield f"{path}.{name}", value
            if isinstance(value, ModuleType) and value not in seen and value is not tf.flags:
                seen.add(value)
                pending.append((f"{path}.{name}", value))


def test_no_namespace_lists_what_it_only_imports():
    def home(value):
        is_module = isinstance(value, ModuleType)
        return value.__name__ if is_module else getattr(value, "__module__", "autodiff")

    names = dict(public_names())
    foreign = [name for name, value in names.items() if not home(value).startswith("autodiff")]
    assert foreign == []
    assert not {"tf.ops", "tf.graph", "tf.nn.rnn_cell.concat", "tf.nest.refill"} & names.keys()


@pytest.mark.parametrize("root", ["autodiff", "autodiff.compat.v1"])
def test_every_namespace_can_be_imported_by_its_path(root):
    modules = {path: value for path, value in public_names() if isinstance(value, ModuleType)}
    assert {"tf.errors", "tf.nn.rnn_cell", "tf.lookup.experimental"} < modules.keys()
    for path, module in modules.items():
        assert importlib.import_module(root + path.removeprefix("tf")) is module, path


def test_a_new_process_imports_from_a_nested_namespace():
    script = (
        "from autodiff.compat.v1.nn.rnn_cell import GRUCell as first\n"
        "from autodiff.errors import OpError\n"
        "from autodiff.data.experimental import AUTOTUNE\n"
        "import autodiff as tf; print(first is tf.nn.rnn_cell.GRUCell, tf.nn.__name__)"
    )
    assert printed(script) == ["True", "autodiff.nn"]
