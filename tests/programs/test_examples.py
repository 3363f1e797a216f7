import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def printed(capsys, monkeypatch, backend):
    """Runs an example as a script, on each back end in turn, and gives the lines that it prints."""
    monkeypatch.setenv("AUTODIFF_BACKEND", backend)

    def lines_of(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return lines_of


def last_numbers(lines):
    return [float(line.split()[-1]) for line in lines]


def test_the_beam_search_prints_three_finished_sequences(printed):
    lines = printed("beam_search")
    assert len(lines) == 3
    assert all("0] has log probability -" in line for line in lines)


def test_the_attack_fools_some_examples(printed):
    word, fooled, _, total = printed("adversarial_attack")[-1].split()
    assert word == "fooled"
    assert 0 < int(fooled) <= int(total)


@pytest.mark.parametrize("name", ["recurrent_network", "training_in_a_loop"])
def test_learning_cuts_the_loss_to_a_fifth(printed, name):
    losses = last_numbers(printed(name))
    assert losses[-1] < losses[0] / 5
