"""Follows CONTRIBUTING.md in a copy of the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.full
def test_the_steps_add_an_op(tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "copy", True, shutil.ignore_patterns(".*"))
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    declaration, rule, row, commands = map(
        textwrap.dedent, re.findall(r"```\w+\n(.*?) *```", page, re.S)
    )

    def append(path, code):
        with open(copy / path, "a", encoding="utf-8") as file:
            file.write(code)

    def printed(command):
        line = command.replace(".venv/bin/pytest", "python -m pytest -v")
        arguments = [sys.executable, *shlex.split(line)[1:]]
        environment = os.environ | {"PYTHONPATH": str(copy)}
        return subprocess.run(arguments, cwd=copy, env=environment, capture_output=True).stdout

    append("ops/math/transcendental.py", f"{declaration}__all__ += ['sech']\n")
    assert b"2 failed" in printed(re.search("`(.venv/bin/pytest .*?)`", page)[1])
    append("gradients/rules/math.py", rule)
    append("tests/samples/math/transcendental.py", row)
    *_, report = map(printed, commands.splitlines())
    assert "`Sech`" in (copy / "docs/ops.md").read_text("utf-8")
    assert "\ntf.sech :: " in (copy / "tests/public_api.txt").read_text("utf-8")
    assert set(re.findall(rb"tests/(\S+)\.py::.*[sS]ech.* PASSED", report)) == {
        b"test_samples",
        b"test_batching_rules",
        b"test_doctests",
        b"transforms/test_tables",
        b"gradients/test_proofs",
    }
    assert b"FAILED" not in report, report.decode()
