"""What holds for every lesson: it runs, it reads with no kernel, and its exercises can be done."""

import importlib
import re

import pytest

nbformat = pytest.importorskip("nbformat", reason="the lessons need the notebook extra")

from notebooks import refresh  # noqa: E402
from notebooks.exercises.feedback import Exercise  # noqa: E402

each_lesson = pytest.mark.parametrize("lesson", refresh.LESSONS, ids=lambda lesson: lesson.stem)
MACHINE = re.compile(
    r"(?<![\w.])/(home|Users|root|tmp|opt|work|usr|var|private)/|\b[A-Z]:\\\\|site-packages"
    r"|ipykernel_\d|\bat 0x[0-9a-f]+"
)


def exercises_of(lesson):
    module = importlib.import_module(f"notebooks.exercises.{lesson.stem[3:]}")
    return {name: thing for name, thing in vars(module).items() if isinstance(thing, Exercise)}


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def assert_reads_well(notebook, lesson):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert not [x for x in outputs if x.output_type == "error" or x.get("name") == "stderr"]
    assert {"image/svg+xml", "image/png"} & {kind for x in outputs for kind in x.get("data", {})}
    printed = "".join(output.get("text", "") for output in outputs)
    assert printed.count("Not tried yet. Hint:") == len(exercises_of(lesson))
    text = nbformat.writes(notebook)
    assert not MACHINE.search(re.sub(r'"image/png": ".*"', "", text))
    assert refresh.WIDGET not in text
    assert len(text.encode()) < 300_000


def runs():
    """The later lessons train and compile for long, so `make test-full` runs those."""
    for number, lesson in enumerate(refresh.LESSONS, 1):
        yield pytest.param(lesson, id=lesson.stem, marks=[pytest.mark.full] * (number > 5))


@pytest.mark.parametrize("lesson", list(runs()))
def test_lesson_runs_from_top_to_bottom(lesson):
    assert_reads_well(refresh.executed(lesson), lesson)


@each_lesson
def test_lesson_is_stored_with_clean_outputs(lesson):
    notebook = nbformat.read(lesson, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1)), "run python -m notebooks.refresh"
    assert notebook.metadata == refresh.METADATA
    assert_reads_well(notebook, lesson)


@each_lesson
def test_lesson_says_what_it_assumes_and_has_two_or_three_exercises(lesson):
    assert "**Assumes" in nbformat.read(lesson, as_version=4).cells[0].source
    assert len(exercises_of(lesson)) in (2, 3)


@each_lesson
def test_lesson_is_in_the_contents_and_its_links_lead_to_files(lesson):
    assert f"]({lesson.name})" in (refresh.FOLDER / "README.md").read_text("utf-8")
    cells = nbformat.read(lesson, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"]\(([\w./-]+\.(?:ipynb|md|py))[)#]", prose)
    assert f"solutions/{lesson.stem}.py" in links
    assert [link for link in links if not (refresh.FOLDER / link).exists()] == []


@pytest.mark.parametrize(
    ("lesson", "name"),
    [
        pytest.param(lesson, name, id=f"{lesson.stem}-{name}")
        for lesson in refresh.LESSONS
        for name in exercises_of(lesson)
    ],
)
def test_solution_is_judged_right(lesson, name):
    solutions = importlib.import_module(f"notebooks.solutions.{lesson.stem}")
    verdict = exercises_of(lesson)[name].judge(getattr(solutions, name))
    assert verdict.outcome == "right", verdict.message
