"""The manual's links lead somewhere, and its names and commands exist.

Its `python` examples run in test_doctests.py, and the steps of CONTRIBUTING.md in
test_contributing.py.
"""

import functools
import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import autodiff as tf
from autodiff.base.left_out import ADVICE
from autodiff.cli import main

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.S | re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def blocks(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def links(page):
    for target in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} <= linked


@each_page
def test_a_name_exists_or_is_known_to_be_left_out(page):
    added_by_the_page = {"tf.sech"} if page.name == "CONTRIBUTING.md" else set()
    names = {name for span in spans(page) for name in re.findall(r"\btf(?:\.\w+)+", span)}
    for name in names - added_by_the_page:
        parts = name.split(".")[1:]
        if ADVICE.keys().isdisjoint(parts):
            functools.reduce(getattr, parts, tf)


@each_page
def test_a_path_in_the_checkout_exists(page):
    folders = "autodiff|benchmarks|controlflow|docs|examples|gradients|ops|tests"
    text = " ".join([*spans(page), *blocks(page, "sh")])
    paths = re.findall(rf"(?<![\w/.])(?:{folders})/[\w/.]*", text)
    real = [path for path in paths if not path.endswith(("/x.py", "/test_name.py"))]
    assert [path for path in real if not (ROOT / path).exists()] == []


@each_page
def test_a_command_has_its_target_its_module_or_its_flags(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.M)
    for line in [*spans(page), *"".join(blocks(page, "sh")).splitlines()]:
        if target := re.match(r"make ([\w-]+)", line):
            assert target[1] in targets
        elif module := re.search(r"python -m (\w+(?:\.\w+)+)", line):
            source = Path(importlib.util.find_spec(module[1]).origin).read_text("utf-8")
            assert [f for f in re.findall(r" (--[\w-]+)", line) if f'"{f}"' not in source] == []
        elif re.match(r"autodiff \w", line):
            main._parser().parse_args(shlex.split(line)[1:])


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "py")])
def test_an_example_that_changes_the_process_runs_in_one_of_its_own(code):
    subprocess.run([sys.executable, "-W", "error", "-c", code], cwd=ROOT, check=True)


@each_page
def test_no_example_escapes_the_tests(page):
    kinds = {kind for kind, _ in FENCE.findall(page.read_text("utf-8"))}
    assert kinds <= {"python", "py", "text", "sh", ""}
    assert page.parent.name != "notebooks" or "python" not in kinds


def test_the_workflow_runs_the_tests():
    assert "- run: make test\n" in (ROOT / ".github/workflows/test.yml").read_text("utf-8")
