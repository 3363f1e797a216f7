import os

import pytest

import autodiff as tf
from autodiff.compiler.c import toolchain


@pytest.fixture(scope="session", autouse=True)
def private_compile_cache(tmp_path_factory):
    """Tests start with a cold cache of their own, and with the default back end."""
    with pytest.MonkeyPatch.context() as patch:
        if "AUTODIFF_CACHE_DIR" not in os.environ:
            patch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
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
