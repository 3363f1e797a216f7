"""docs/architecture.md shows the forms that its example really takes, and maps every package."""

import re
from pathlib import Path

from tests.test_manual import blocks, spans

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/architecture.md"


def stripped(text):
    return "\n".join(line.partition("  #")[0].strip() for line in text.splitlines())


def test_each_excerpt_is_part_of_what_its_stage_prints(monkeypatch, capsys):
    monkeypatch.setenv("AUTODIFF_STAGES", "print")
    scope = {}
    exec(blocks(PAGE, "python")[0], scope)
    f = scope["f"]
    forms = [str(scope["x"].op.body), capsys.readouterr().err, f.source, f.c_source(3.0)]
    printed = stripped("\n".join(forms))
    excerpts = [part for text in blocks(PAGE, "") for part in stripped(text).split("\n...\n")]
    assert len(excerpts) > 5
    assert [part for part in excerpts if part not in printed] == []


def test_the_map_has_every_package():
    packages = {path.parent.name for path in ROOT.glob("autodiff/*/__init__.py")}
    mapped = {found[1] for span in spans(PAGE) if (found := re.search(r"(\w+)/$", span))}
    assert packages - mapped == set()
