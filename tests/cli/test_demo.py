import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from autodiff.cli.main import main

ROOT = Path(__file__).parents[2]

# From SciPy's own solver and least squares.
FITTED = {
    "alpha": 0.54016,
    "beta": 0.027165,
    "gamma": 0.79639,
    "delta": 0.023695,
    "first hare": 34.602,
    "first lynx": 5.8445,
    "loss": 2.01866,
}


def check_report(text, backend):
    guess, fit = text.split("Fitted by L-BFGS")
    rows = re.findall(r"^  [a-z ]+ +\S+ +(\S+) +(\S+)$", guess.split("  loss")[0], re.M)
    assert len(rows) == 6
    for gradient, differences in rows:
        assert float(gradient) == pytest.approx(float(differences), rel=1e-3)
    fitted = {name: float(value) for name, value in re.findall(r"^  ([a-z ]+?) +(\S+)$", fit, re.M)}
    assert fitted == pytest.approx(FITTED, rel=1e-3)
    assert f"Back end: {backend}" in fit


def test_the_demo_fits_on_numpy_where_there_is_no_compiler(monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["demo", "--backend", "native"]) == 1
    assert "Install gcc or clang" in capsys.readouterr().err
    assert main(["demo"]) == 0
    check_report(capsys.readouterr().out, "numpy")


def test_a_wheel_runs_the_demo_in_c_beside_a_users_own_modules(tmp_path):
    source, site, work = (tmp_path / name for name in ("source", "site", "work"))
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignored)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if "-" not in path.name] == ["autodiff"]

    work.mkdir()
    for name in ("ops", "gradients", "controlflow"):
        (work / f"{name}.py").write_text("raise ImportError('a module of the user')")
    # With -S no .pth file is read, so the dependencies are found but the checkout is not.
    path = os.pathsep.join(
        [str(site), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    )
    command = [sys.executable, "-S", "-m", "autodiff", "demo"]
    output = subprocess.check_output(
        command, cwd=work, env=os.environ | {"PYTHONPATH": path}, text=True
    )
    check_report(output, "native")
