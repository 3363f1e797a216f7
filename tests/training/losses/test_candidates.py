import numpy as np
import pytest
from scipy import stats

import autodiff as tf

WEIGHTS = np.array([4.0, 0.0, 1.0, 9.0, 2.0])
SAMPLERS = {
    "uniform": (tf.nn.uniform_candidate_sampler, {}, np.full(5, 0.2)),
    "log_uniform": (tf.nn.log_uniform_candidate_sampler, {}, np.diff(np.log(range(1, 7)))),
    "unigram": (
        tf.nn.fixed_unigram_candidate_sampler,
        {"unigrams": WEIGHTS, "distortion": 0.5},
        np.sqrt(WEIGHTS),
    ),
}


def sampler_and_chances(name, count, unique):
    sampler, options, weights = SAMPLERS[name]
    return sampler([[0, 3]], 2, count, unique, 5, seed=1, **options), weights / weights.sum()


@pytest.mark.parametrize("name", SAMPLERS)
def test_classes_come_as_often_as_their_expected_counts_say(name, run):
    candidates, chances = sampler_and_chances(name, 20000, False)
    sampled, true_count, sampled_count = run(candidates)
    assert (sampled.dtype, true_count.dtype) == (np.int64, np.float32)
    np.testing.assert_allclose(true_count, 20000 * chances[None, [0, 3]], 1e-6)
    np.testing.assert_allclose(sampled_count, 20000 * chances[sampled], 1e-6)
    counts, possible = np.bincount(sampled), chances > 0
    assert stats.chisquare(counts[possible], 20000 * chances[possible]).pvalue > 1e-3


def test_unique_classes_are_drawn_without_replacement_and_the_tries_are_counted(session):
    candidates, chances = sampler_and_chances("log_uniform", 2, True)
    draws = [session.run(candidates) for _ in range(1500)]
    pairs = np.zeros((5, 5))
    np.add.at(pairs, tuple(np.transpose([draw[0] for draw in draws])), 1)
    expected, apart = 1500 * np.outer(chances / (1 - chances), chances), ~np.eye(5, dtype=bool)
    assert stats.chisquare(pairs[apart], expected[apart]).pvalue > 1e-3

    # The count is 2 p after two tries, and 1 - (1 - p) ** tries after more.
    counts = np.array([draw.true_expected_count[0, 1] for draw in draws], float)
    at_once = np.isclose(counts, 2 * chances[3])
    tries = np.where(at_once, 2, np.log1p(-counts) / np.log1p(-chances[3]))
    np.testing.assert_allclose(tries, tries.round(), atol=1e-3)
    mean_tries = 1 + (chances / (1 - chances)).sum()
    assert stats.ttest_1samp(tries, mean_tries).pvalue > 1e-3


def test_every_possible_class_can_be_asked_for(run):
    assert sorted(run(sampler_and_chances("unigram", 4, True)[0])[0]) == [0, 2, 3, 4]
    with pytest.raises(ValueError, match="5 different classes from 4"):
        sampler_and_chances("unigram", 5, True)


def test_unigrams_come_from_a_file_after_the_reserved_ids(run, tmp_path):
    (tmp_path / "words").write_text("a,1\n\nb,c,3\n")
    drawn = tf.nn.fixed_unigram_candidate_sampler(
        [[0, 1, 2]], 3, 4, False, 3, tmp_path / "words", num_reserved_ids=1
    )
    assert run(drawn.true_expected_count).tolist() == [[0, 1, 3]]


def test_bad_true_classes_are_refused(run):
    with pytest.raises(ValueError, match=r"\[batch_size, num_true\]"):
        tf.nn.uniform_candidate_sampler([1, 2], 1, 2, True, 5)
    classes = tf.placeholder(tf.int64)
    counts = tf.nn.uniform_candidate_sampler(classes, 1, 2, True, 5)[1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"not in \[0, 5\)"):
        run(counts, {classes: [[5]]})
