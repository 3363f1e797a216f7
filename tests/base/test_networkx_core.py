"""The part of networkx that a run loads, beside the whole."""

from types import SimpleNamespace

import pytest

from autodiff.base import networkx_core
from tests.api.test_namespaces import printed

SCRIPT = """
import sys
import autodiff as tf
v = tf.Variable(1.0)
y = tf.while_loop(lambda y: y < 9, lambda y: y * v.assign_add(1.0), [v + 0])
f = tf.compile([], [y, *tf.gradients(y, v)], "numpy")
f.c_source()
print(f()[0], any(name.startswith("networkx") for name in sys.modules))
import networkx
print(type(tf.to_networkx(y)) is networkx.MultiDiGraph, networkx.is_tree(networkx.path_graph(3)))
print(tf.compile([], y, "numpy")())
"""


def test_a_run_imports_no_networkx_and_a_later_import_gets_it_whole():
    assert printed(SCRIPT) == ["24.0", "False", "True", "True", "24.0"]


def test_a_networkx_with_other_files_is_imported_whole(monkeypatch):
    import networkx

    monkeypatch.delitem(vars(networkx_core), "ancestors", raising=False)  # An earlier run kept it.
    monkeypatch.setattr(networkx_core, "_MODULES", "gone")
    monkeypatch.setattr(networkx_core, "_core", networkx_core._core.__wrapped__)
    monkeypatch.setattr(networkx_core, "sys", SimpleNamespace(modules={}))
    assert networkx_core.__getattr__("ancestors") is networkx.ancestors
    with pytest.raises(AttributeError):
        networkx_core.path_graph  # noqa: B018
