"""Runs the examples in docstrings, each in a new graph and session, and those in the manual."""

import doctest
import importlib
import inspect
import linecache
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import autodiff as tf

ROOT = Path(__file__).parent.parent


def documented():
    found = {}
    for module in pkgutil.walk_packages(tf.__path__, "autodiff."):
        if not module.name.endswith("__main__"):
            for thing in vars(importlib.import_module(module.name)).values():
                members = vars(thing).values() if inspect.isclass(thing) else ()
                for item in (thing, *members):
                    is_ours = str(getattr(item, "__module__", "")).startswith("autodiff")
                    if is_ours and hasattr(item, "__qualname__") and ">>>" in (item.__doc__ or ""):
                        found[f"{item.__module__}.{item.__qualname__}"] = item.__doc__
    return found


@pytest.mark.parametrize(
    ("name", "text"), [pytest.param(*p, id=p[0]) for p in documented().items()]
)
def test_docstring_example(name, text):
    example = doctest.DocTestParser().get_doctest(text, {"tf": tf, "np": np}, name, None, 0)
    with tf.Session():
        assert doctest.DocTestRunner().run(example).failed == 0


PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in p.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_example(page, capsys):
    """A page's `python` blocks run in order, and a `text` block after one is what it prints."""
    scope = {}
    blocks = re.findall(
        r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text("utf-8"), re.S
    )
    for code, printed in blocks:
        # As in a notebook, the source of each block can be looked up.
        file = f"<{page.name} {hash(code)}>"
        linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
        exec(compile(code, file, "exec"), scope)
        assert re.sub(r"<(\S+\.md) -?\d+>", r"\1", capsys.readouterr().out) == printed
