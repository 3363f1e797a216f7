import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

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


def test_the_pulses_make_a_controlled_not_up_to_a_phase():
    example = runpy.run_path(str(EXAMPLES / "quantum_gate.py"))
    gate, step = np.eye(4), example["DURATION"] / example["STEPS"]
    for amplitudes in example["main"]():
        hamiltonian = example["COUPLING"] + np.tensordot(amplitudes, example["CONTROLS"], 1)
        gate = scipy.linalg.expm(-1j * step * hamiltonian) @ gate
    np.testing.assert_allclose(gate / gate[0, 0], np.eye(4)[[0, 1, 3, 2]], atol=5e-3)
