import pytest

from autodiff.compiler.codegen import callouts


@pytest.fixture
def handed_back(monkeypatch):
    """Gets an item for each call from C to Python."""
    calls, call = [], callouts.Called.__call__
    monkeypatch.setattr(callouts.Called, "__call__", lambda *given: calls.append(1) or call(*given))
    return calls
