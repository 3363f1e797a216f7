import pytest

from autodiff.cli.main import main
from autodiff.compiler.c import toolchain
from tests.cli.demo_report import check_report


def test_the_demo_asks_for_a_compiler_if_it_must_be_native(monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["demo", "--backend", "native"]) == 1
    assert "Install gcc or clang" in capsys.readouterr().err


@pytest.mark.full
def test_the_demo_fits_on_numpy_where_there_is_no_compiler(monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(toolchain, "_broken", set())
    with pytest.warns(RuntimeWarning, match="no-such-compiler"):
        assert main(["demo"]) == 0
    check_report(capsys.readouterr().out, "numpy")
