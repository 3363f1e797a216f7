"""Numerical programs in the styles of several fields. Each makes a function and a point.

With a `scale` below 1 they are small enough for tests.
"""

import math

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy import special, stats

PROGRAMS = {}


def program(make):
    def made(scale=1.0):
        return make(np.random.default_rng(0), lambda n: max(6, int(n * scale)))

    PROGRAMS[make.__name__] = made
    return make


def covariance_matrix(rng, n):
    factor = rng.normal(size=(n, n))
    return factor @ factor.T / n + np.eye(n)


@program
def jacobi(rng, sized):
    def sweeps(steps, A, B):
        for _ in range(1, steps):
            B[1:-1, 1:-1] = 0.2 * (
                A[1:-1, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:] + A[2:, 1:-1] + A[:-2, 1:-1]
            )
            A[1:-1, 1:-1] = 0.2 * (
                B[1:-1, 1:-1] + B[1:-1, :-2] + B[1:-1, 2:] + B[2:, 1:-1] + B[:-2, 1:-1]
            )

    def f(A):
        sweeps(sized(50), A, A.copy())
        return np.sum(A**2)

    return f, rng.random((sized(150), sized(150)))


@program
def gauss_seidel(rng, sized):
    def f(A):
        N = A.shape[0]
        for _ in range(5):
            for i in range(1, N - 1):
                A[i, 1:-1] += A[i - 1, :-2] + A[i - 1, 2:] + A[i, 2:] + A[i + 1, 1:-1]
                for j in range(1, N - 1):
                    A[i, j] += A[i, j - 1]
                    A[i, j] /= 6.0
        return (A * A).sum()

    return f, rng.random((sized(50), sized(50)))


@program
def electromagnetic(rng, sized):
    source = np.sin(np.arange(sized(40)) / 3)

    def f(permittivity):
        ex, ey, hz = (np.zeros_like(permittivity) for _ in range(3))
        for t in range(len(source)):
            ey[0, :] = source[t]
            ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :]) / permittivity[1:]
            ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1]) / permittivity[:, 1:]
            hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
        return np.linalg.norm(hz)

    return f, 1.5 + rng.random((sized(120), sized(150)))


@program
def cavity(rng, sized):
    n, dt = sized(41), 0.001
    h = 2 / (n - 1)

    def pressure(p, b):
        for _ in range(sized(20)):
            pn = p.copy()
            p[1:-1, 1:-1] = (
                pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1] - h**2 * b
            ) / 4
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0

    def moved(w, u, v, nu):
        centre = w[1:-1, 1:-1]
        carried = u[1:-1, 1:-1] * (centre - w[1:-1, :-2]) + v[1:-1, 1:-1] * (centre - w[:-2, 1:-1])
        spread = w[1:-1, 2:] + w[1:-1, :-2] + w[2:, 1:-1] + w[:-2, 1:-1] - 4 * centre
        return centre - dt / h * carried + nu * dt / h**2 * spread

    def f(lid):
        u, v, p = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
        for _ in range(sized(25)):
            un, vn = u.copy(), v.copy()
            pressure(p, (u[1:-1, 2:] - u[1:-1, :-2] + v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * h * dt))
            u[1:-1, 1:-1] = moved(un, un, vn, 0.1) - dt / (2 * h) * (p[1:-1, 2:] - p[1:-1, :-2])
            v[1:-1, 1:-1] = moved(vn, un, vn, 0.1) - dt / (2 * h) * (p[2:, 1:-1] - p[:-2, 1:-1])
            u[-1, :] = lid
        return np.sum(u**2 + v**2)

    return f, 1 + 0.1 * rng.random(n)


@program
def lattice_boltzmann(rng, sized):
    cxs, cys = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1]), np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
    weights = np.array([16, 4, 1, 4, 1, 4, 1, 4, 1]) / 36
    wall = rng.random((sized(30), sized(60))) < 0.05

    def f(F):
        for _ in range(sized(20)):
            for i, cx, cy in zip(range(9), cxs, cys, strict=True):
                F[:, :, i] = np.roll(np.roll(F[:, :, i], cx, axis=1), cy, axis=0)
            bounced = F[wall, :][:, [0, 5, 6, 7, 8, 1, 2, 3, 4]]
            rho = np.sum(F, 2)
            ux, uy = np.sum(F * cxs, 2) / rho, np.sum(F * cys, 2) / rho
            cu = ux[..., None] * cxs + uy[..., None] * cys
            rest = (
                rho[..., None]
                * weights
                * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2)[..., None])
            )
            F += (rest - F) / 0.8
            F[wall, :] = bounced
        return np.sum(ux**2)

    return f, 1 + 0.05 * rng.random((*wall.shape, 9))


@program
def cholesky_by_rows(rng, sized):
    def f(A):
        A[0, 0] = np.sqrt(A[0, 0])
        for i in range(1, A.shape[0]):
            for j in range(i):
                A[i, j] -= np.dot(A[i, :j], A[j, :j])
                A[i, j] /= A[j, j]
            A[i, i] -= np.dot(A[i, :i], A[i, :i])
            A[i, i] = np.sqrt(A[i, i])
        return np.tril(A).sum()

    return f, covariance_matrix(rng, sized(100))


@program
def gram_schmidt(rng, sized):
    def f(A):
        Q, R = np.zeros_like(A), np.zeros((A.shape[1], A.shape[1]), dtype=A.dtype)
        for k in range(A.shape[1]):
            R[k, k] = np.sqrt(np.dot(A[:, k], A[:, k]))
            Q[:, k] = A[:, k] / R[k, k]
            for j in range(k + 1, A.shape[1]):
                R[k, j] = np.dot(Q[:, k], A[:, j])
                A[:, j] -= Q[:, k] * R[k, j]
        return R.sum() + Q[0].sum()

    return f, rng.normal(size=(sized(70) + 3, sized(60)))


@program
def levinson(rng, sized):
    def f(r):
        y = np.empty_like(r)
        alpha, beta = -r[0], 1.0
        y[0] = -r[0]
        for k in range(1, r.shape[0]):
            beta *= 1.0 - alpha * alpha
            alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
            y[:k] += alpha * np.flip(y[:k])
            y[k] = alpha
        return y @ y

    return f, 0.5 ** np.arange(1, sized(500)) + 1e-3 * rng.normal(size=sized(500) - 1)


@program
def rank_k_update(rng, sized):
    start = rng.random((sized(60), sized(60)))

    def f(A):
        C = start.copy()
        for i in range(A.shape[0]):
            C[i, : i + 1] *= 1.2
            for k in range(A.shape[1]):
                C[i, : i + 1] += 1.5 * A[i, k] * A[: i + 1, k]
        return np.sum(np.sin(C))

    return f, rng.random((sized(60), sized(50)))


@program
def correlation(rng, sized):
    def f(data):
        M = data.shape[1]
        stddev = np.std(data, axis=0)
        stddev[stddev <= 0.1] = 1.0
        data -= np.mean(data, axis=0)
        data /= np.sqrt(len(data)) * stddev
        corr = np.eye(M, dtype=data.dtype)
        for i in range(M - 1):
            corr[i + 1 : M, i] = corr[i, i + 1 : M] = data[:, i] @ data[:, i + 1 : M]
        return np.sum(corr**2)

    return f, rng.normal(size=(sized(200), sized(150)))


@program
def conjugate_gradients(rng, sized):
    n = sized(2000)
    laplacian = scipy.sparse.diags([-1.0, 2.1, -1.0], [-1, 0, 1], shape=(n, n), format="csr")

    def f(b):
        x = np.zeros_like(b)
        r = b - laplacian @ x
        p, old = r, r @ r
        for _ in range(1000):
            Ap = laplacian.dot(p)
            alpha = old / (p @ Ap)
            x, r = x + alpha * p, r - alpha * Ap
            new = r @ r
            if np.sqrt(new) < 1e-10:
                break
            p, old = r + (new / old) * p, new
        return x @ x

    return f, rng.normal(size=n)


@program
def compressed_rows(rng, sized):
    matrix = scipy.sparse.random_array((sized(1000),) * 2, density=0.02, random_state=0).tocsr()
    starts, columns, values = matrix.indptr, matrix.indices, matrix.data

    def f(x):
        y = np.empty(starts.size - 1, values.dtype)
        for i in range(starts.size - 1):
            y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
        return np.tanh(y).sum()

    return f, rng.normal(size=sized(1000))


@program
def recursive_filter(rng, sized):
    signal = rng.normal(size=sized(5000))

    def f(coefficients):
        b0, b1, b2, a1, a2 = coefficients
        out, z1, z2 = [], 0, 0
        for sample in signal:
            y = b0 * sample + z1
            z1 = b1 * sample - a1 * y + z2
            z2 = b2 * sample - a2 * y
            out.append(y)
        spectrum = np.abs(np.fft.rfft(np.array(out) * np.hanning(len(out))))
        return np.mean(np.log1p(spectrum**2))

    return f, np.array([0.2, 0.4, 0.2, -0.5, 0.3])


@program
def spectrogram(rng, sized):
    def f(x):
        window, frames = np.hamming(64), []
        for start in range(0, len(x) - 64 + 1, 16):
            frames.append(np.abs(np.fft.rfft(x[start : start + 64] * window)) ** 2)
        return np.log(np.stack(frames).T + 1e-3).std()

    return f, rng.normal(size=64 + 16 * sized(500))


@program
def garch(rng, sized):
    returns = rng.normal(size=sized(3000))

    def f(theta):
        omega, alpha, beta, df = theta
        if omega <= 0 or alpha + beta >= 1:
            return np.inf
        variance = np.full(len(returns), returns.var())
        for t in range(1, len(returns)):
            variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
        return -stats.t.logpdf(returns, df, scale=np.sqrt(variance)).sum()

    return f, np.array([0.1, 0.1, 0.8, 6.0])


@program
def hidden_markov(rng, sized):
    observed = rng.integers(5, size=sized(500))

    def f(logits):
        moves, emissions = (special.log_softmax(x, axis=1) for x in (logits[:, :8], logits[:, 8:]))
        alpha = emissions[:, observed[0]] - math.log(8)
        for symbol in observed[1:]:
            alpha = special.logsumexp(alpha[:, None] + moves, axis=0) + emissions[:, symbol]
        return special.logsumexp(alpha)

    return f, rng.normal(size=(8, 13))


@program
def gaussian_process(rng, sized):
    X, y = rng.normal(size=(sized(200), 3)), rng.normal(size=sized(200))

    def f(logs):
        *lengths, amplitude, noise = np.exp(logs)
        Z = X / np.array(lengths)
        squares = np.sum(Z**2, 1).reshape(-1, 1) + np.sum(Z**2, 1) - 2 * np.dot(Z, Z.T)
        K = amplitude * np.exp(-0.5 * squares)
        K[np.diag_indices_from(K)] += noise
        L = scipy.linalg.cholesky(K, lower=True)
        return 0.5 * y @ scipy.linalg.cho_solve((L, True), y) + np.log(np.diagonal(L)).sum()

    return f, 0.1 * rng.normal(size=5)


@program
def convolutional_network(rng, sized):
    images, labels = rng.normal(size=(4, sized(16) + 2, sized(16) + 2, 3)), np.array([0, 3, 1, 2])

    def convolve(input, weights):
        K, (N, H, W, _) = weights.shape[0], input.shape
        output = np.empty((N, H - K + 1, W - K + 1, weights.shape[3]))
        for i in range(H - K + 1):
            for j in range(W - K + 1):
                patch = input[:, i : i + K, j : j + K, :, np.newaxis]
                output[:, i, j, :] = np.sum(patch * weights[np.newaxis], axis=(1, 2, 3))
        return output

    def pool(x):
        output = np.empty([x.shape[0], x.shape[1] // 2, x.shape[2] // 2, x.shape[3]], dtype=x.dtype)
        for i in range(x.shape[1] // 2):
            for j in range(x.shape[2] // 2):
                output[:, i, j, :] = np.max(
                    x[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2)
                )
        return output

    def f(weights):
        scores = pool(np.maximum(convolve(images, weights), 0)).mean((1, 2))
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        return -np.log(shares[np.arange(len(labels)), labels]).mean()

    return f, rng.normal(size=(3, 3, 3, 8))


@program
def gravity(rng, sized):
    mass = 1 + rng.random((sized(50), 1))

    def accelerations(pos):
        dx, dy, dz = (pos[:, k : k + 1].T - pos[:, k : k + 1] for k in range(3))
        inv_r3 = dx**2 + dy**2 + dz**2 + 0.1
        inv_r3[inv_r3 > 0] = inv_r3[inv_r3 > 0] ** (-1.5)
        return np.hstack([(d * inv_r3) @ mass for d in (dx, dy, dz)])

    def f(pos):
        vel, acc, t = np.zeros_like(pos), accelerations(pos), 0.0
        while t < sized(40) * 0.01 - 0.005:
            vel += acc * 0.005
            pos += vel * 0.01
            acc = accelerations(pos)
            vel += acc * 0.005
            t += 0.01
        return 0.5 * np.sum(mass * vel**2)

    return f, 3 * rng.normal(size=(sized(50), 3))


@program
def epidemic(rng, sized):
    class Model:
        def __init__(self, beta, gamma):
            self.beta, self.gamma = beta, gamma

        def rates(self, t, state):
            s, i, _ = state
            contact = self.beta * (0.5 if 30 <= t < 60 else 1.0)
            return np.array([-contact * s * i, contact * s * i - self.gamma * i, self.gamma * i])

    def runge_kutta(rates, y, times):
        ys = np.zeros((len(times), len(y)))
        ys[0] = y
        for n, (t, h) in enumerate(zip(times, np.diff(times), strict=False)):
            k1 = rates(t, ys[n])
            k2 = rates(t + h / 2, ys[n] + h * k1 / 2)
            k3 = rates(t + h / 2, ys[n] + h * k2 / 2)
            k4 = rates(t + h, ys[n] + h * k3)
            ys[n + 1] = ys[n] + h * (k1 + 2 * k2 + 2 * k3 + k4) / 6
        return ys

    def f(parameters):
        times = np.linspace(0, sized(100), 10 * sized(100))
        return runge_kutta(Model(*parameters).rates, [0.99, 0.01, 0], times)[:, 1].max()

    return f, np.array([0.4, 0.1])


@program
def binomial_tree(rng, sized):
    def f(market):
        spot, rate, volatility = market
        n = sized(300)
        up = math.exp(volatility * math.sqrt(1 / n))
        p = (math.exp(rate / n) - 1 / up) / (up - 1 / up)
        prices = spot * up ** np.arange(-n, n + 1, 2)
        values = np.maximum(103 - prices, 0)
        for _ in reversed(range(n)):
            prices = prices[:-1] * up
            values = math.exp(-rate / n) * (p * values[1:] + (1 - p) * values[:-1])
            values = np.maximum(values, 103 - prices)
        return values[0]

    return f, np.array([100.0, 0.05, 0.2])


@program
def shortest_paths(rng, sized):
    def f(path):
        for k in range(path.shape[0]):
            path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))
        return path.sum()

    return f, 1 + 9 * rng.random((sized(80), sized(80)))
