import numpy as np
import pytest
from scipy import special

import autodiff as tf

losses = tf.keras.losses
T = np.array([[0, 0, 1.0], [1, 0, 0]])
P = np.array([[0.2, 0.7, 0.1], [0.5, 0.25, 0.25]])
BINARY = -T * np.log(P) - (1 - T) * np.log(1 - P)
DEFINITIONS = {
    "mse": ((P - T) ** 2).mean(1),
    "mae": abs(P - T).mean(1),
    "mape": 100 * (abs(P - T) / np.maximum(T, 1e-7)).mean(1),
    "msle": (np.log((1 + P) / (1 + T)) ** 2).mean(1),
    "huber": special.huber(1, P - T).mean(1),
    "log_cosh": np.log(np.cosh(P - T)).mean(1),
    "poisson": (P - T * np.log(P)).mean(1),
    "kld": special.rel_entr(np.maximum(T, 1e-7), P).sum(1),
    "cosine_similarity": -(T * P).sum(1) / np.linalg.norm(P, axis=1),
    "hinge": (1 - (2 * T - 1) * P).mean(1),
    "squared_hinge": ((1 - (2 * T - 1) * P) ** 2).mean(1),
    "categorical_hinge": [1.6, 0.75],
    "binary_crossentropy": BINARY.mean(1),
    "binary_focal_crossentropy": ((P - T) ** 2 * BINARY).mean(1),
    "categorical_crossentropy": -np.log([0.1, 0.5]),
    "categorical_focal_crossentropy": -0.25 * np.square([0.9, 0.5]) * np.log([0.1, 0.5]),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_loss_has_the_value_of_its_definition(run, name):
    """Keras's epsilon of 1e-7 shows in the sixth digit, beside a probability of 0.1."""
    np.testing.assert_allclose(run(getattr(losses, name)(T, P)), DEFINITIONS[name], rtol=2e-6)


def test_a_softmax_or_a_sigmoid_is_traced_back_to_its_logits(run):
    logits = tf.constant([[50.0, 0.0]])
    found = [
        losses.categorical_crossentropy([[0, 1]], tf.nn.softmax(logits)),
        losses.sparse_categorical_crossentropy([[1.0]], tf.nn.softmax(logits)),
        losses.binary_crossentropy([[0]], tf.sigmoid(logits[:, :1])),
    ]
    assert np.ravel(run(found)).tolist() == [50] * 3


def test_the_options_of_the_cross_entropies(run):
    logs = np.log(P)
    smoothed = losses.categorical_crossentropy(T.T, logs.T, True, label_smoothing=0.3, axis=0)
    np.testing.assert_allclose(run(smoothed), -((0.7 * T + 0.1) * logs).sum(1))
    ignoring = losses.sparse_categorical_crossentropy([2, -1], P.T, axis=0, ignore_class=-1)
    np.testing.assert_allclose(run(ignoring), [-logs[0, 2], 0])


def test_log_cosh_keeps_its_digits_at_both_ends(run):
    x = tf.constant([[1e-4], [-1e4]])
    y = losses.log_cosh(0, x)
    value, slope = run([y, *tf.gradients(y, x)])
    np.testing.assert_allclose([value, slope[:, 0]], [[5e-9, 1e4 - np.log(2)], [1e-4, -1]], 1e-6)


def test_a_column_is_never_crossed_with_a_row():
    with pytest.raises(ValueError, match="shape of y_pred"):
        losses.mse([1, 2], [[1.0], [2.0]])
