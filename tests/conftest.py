import gc
import os

import pytest

import autodiff as tf
from autodiff.compiler.c import toolchain


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """What outlives a module of tests lives to the end. A collection would walk it for seconds."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def settings(tmp_path_factory):
    """Tests have a cold cache of their own and the default back end, and verify each stage."""
    with pytest.MonkeyPatch.context() as patch:
        if "AUTODIFF_CACHE_DIR" not in os.environ:
            patch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("AUTODIFF_STAGES", os.environ.get("AUTODIFF_STAGES", "verify"))
        patch.delenv("AUTODIFF_BACKEND", raising=False)
        yield


@pytest.fixture(autouse=True)
def one_compiler_at_a_time(request, monkeypatch):
    """Every core has tests to run, so only the compiler's own tests build in several units."""
    if request.path.parent.name != "compiler":
        monkeypatch.setattr(toolchain, "_MOST_UNITS", 1)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    return request.param


@pytest.fixture
def session(graph, backend):
    """A session on each back end in turn."""
    with tf.Session(backend=backend) as session:
        yield session


@pytest.fixture
def run(graph):
    """`Session.run` on NumPy alone, for tests in which the back end plays no part."""
    with tf.Session(backend="numpy") as session:
        yield session.run
