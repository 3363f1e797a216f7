"""Finds pulses that make two coupled qubits perform a controlled NOT.

The controls are constant within each of 200 steps, so each step is one matrix exponential. The
gradient of the gate's infidelity goes back through all of them, and SciPy's L-BFGS follows it.
"""

import numpy as np
import scipy.optimize

import autodiff as tf

STEPS, DURATION = 200, 4.0
ONE, X, Y, Z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
COUPLING = np.kron(Z, Z)
CONTROLS = np.array([np.kron(X, ONE), np.kron(Y, ONE), np.kron(ONE, X), np.kron(ONE, Y)])
CONTROLLED_NOT = np.eye(4)[[0, 1, 3, 2]]


def infidelity(amplitudes):
    hamiltonians = COUPLING + tf.tensordot(tf.cast(amplitudes, tf.complex128), CONTROLS, 1)
    moves = tf.linalg.expm(-1j * DURATION / STEPS * hamiltonians)
    gate = tf.foldl(lambda so_far, move: move @ so_far, moves, np.eye(4, dtype=complex))
    overlap = tf.linalg.trace(tf.matmul(CONTROLLED_NOT, gate, adjoint_a=True)) / 4
    return 1 - tf.abs(overlap) ** 2


def main():
    x = tf.placeholder(tf.float64, [STEPS * len(CONTROLS)])
    loss = infidelity(tf.reshape(x, [STEPS, len(CONTROLS)]))
    value_and_gradient = tf.compile([x], (loss, *tf.gradients(loss, x)))

    guess = np.random.default_rng(0).normal(size=x.shape.as_list())
    found = scipy.optimize.minimize(value_and_gradient, guess, jac=True, method="L-BFGS-B")
    print(f"the infidelity of the first guess is {value_and_gradient(guess)[0]:.3g}")
    print(f"after {found.nit} iterations it is {found.fun:.3g}")
    return found.x.reshape(STEPS, len(CONTROLS))


if __name__ == "__main__":
    main()
