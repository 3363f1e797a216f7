import numpy as np

import autodiff as tf
from examples.adversarial_attack import attack, random_problem
from tests.programs.comparing import assert_close, assert_gradients, placeholders_for

RADIUS, STEPS = 0.5, 6


def attack_in_numpy(hidden, output, inputs, labels, starts):
    def margins(perturbation):
        return labels * (np.tanh((inputs + perturbation) @ hidden) @ output)

    restarts, worst = 0, np.zeros_like(inputs)
    while restarts < len(starts) and np.any(margins(worst) > 0):
        found, mean, square = starts[restarts], 0, 0
        for t in range(1, STEPS + 1):
            slopes = output / np.cosh((inputs + found) @ hidden) ** 2
            gradient = labels[:, None] * (slopes @ hidden.T)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            move = 0.05 * mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.99**t) + 1e-2)
            found = np.clip(found - move, -RADIUS, RADIUS)
        worst = np.where((margins(found) < margins(worst))[:, None], found, worst)
        restarts += 1
    return restarts, worst, margins(worst)


def test_the_attack_and_the_gradient_through_it_match_numpy(backend):
    weights, *data = random_problem()
    point = [*weights.values(), *data]
    hidden, output, *others = inputs = placeholders_for(point)
    results = attack({"hidden": hidden, "output": output}, *others, RADIUS, STEPS)
    f = tf.compile(inputs, [results, tf.gradients(results[2], inputs[:3])], backend)
    easy = [*point[:2], 0.01 * point[2], *point[3:]]
    assert attack_in_numpy(*easy)[0] < attack_in_numpy(*point)[0]
    for arrays in (point, easy):
        results, gradients = f(*arrays)
        assert_close(results, attack_in_numpy(*arrays))
        assert_gradients(gradients, lambda *arrays: attack_in_numpy(*arrays)[2].sum(), arrays)
    assert f.explain(*point).fallbacks == []
