"""Values and gradients through the solvers, beside Diffrax and Optimistix, in float64.

    python -m benchmarks.solvers [lotka_volterra] [robertson] [poisson] [poisson_2d]

Each problem runs small and ten times larger. The error of a gradient is its largest difference from
a reference, over that reference's largest element. For an ODE the reference is SciPy's solution of
the sensitivity equations, and the peer's tolerance is the loosest at which its error is at most
twice ours. The peer's time is that of its fastest method. A time is the least of many.
"""

import sys
import time
import timeit

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
import scipy.integrate
import scipy.sparse
import scipy.sparse.linalg

import autodiff as tf

jax.config.update("jax_enable_x64", True)

RTOL = 1e-6
PEER_RTOLS = 10.0 ** -np.arange(4, 11.5, 0.5)


def seconds(call):
    count, total = timeit.Timer(call).autorange()
    return min(total, *timeit.repeat(call, number=count, repeat=3)) / count


def error(found, reference):
    return float(np.abs(found - reference).max() / np.abs(reference).max())


def ours(loss_of, point):
    """The call, and the time to build, compile and make it once."""
    started = time.perf_counter()
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float64, point.shape)
        loss = loss_of(x)
        function = tf.compile([x], [loss, *tf.gradients(loss, x)], backend="native")
    function(point)
    return (lambda: function(point)), time.perf_counter() - started


def theirs(loss_of, *point):
    function = jax.jit(jax.value_and_grad(loss_of))
    return lambda *more: [np.asarray(x) for x in function(*point, *more)]


class Ode:
    """The loss is a weighted sum of the states, and `point` is the logarithms of the rates."""

    def __init__(self, rates, point, first, times, scales, method, peers):
        self.rates, self.point, self.first, self.times = (
            rates,
            np.log(point),
            np.array(first),
            times,
        )
        self.weights = np.cos(np.arange(len(times)))[:, None] / np.array(scales)
        self.atol_over_rtol, self.method, self.peers = 1e-2 * min(scales), method, peers

    def reference(self):
        size, count = len(self.first), len(self.point)
        moved = np.exp(self.point[:, None] + 1e-30j * np.eye(count))

        def rates(t, both):
            found = self.rates(
                np, both[:size, None] + 1e-30j * both[size:].reshape(size, -1), moved
            )
            return np.concatenate([found[:, 0].real, 1e30 * found.imag.ravel()])

        start, ends = np.concatenate([self.first, np.zeros(size * count)]), self.times[[0, -1]]
        found = scipy.integrate.solve_ivp(
            rates, ends, start, "LSODA", self.times, rtol=1e-12, atol=1e-16
        )
        return np.einsum("ti,ijt->j", self.weights, found.y[size:].reshape(size, count, -1))

    def our_loss(self, x):
        k, tolerances = tf.exp(x), {"rtol": RTOL, "atol": RTOL * self.atol_over_rtol}
        states = tf.odeint(
            lambda y, t: self.rates(tf, y, k),
            self.first,
            self.times,
            method=self.method,
            **tolerances,
        )
        return tf.reduce_sum(self.weights * states)

    def peer_calls(self, reference, most_error):
        for solver in self.peers:

            def loss(x, rtol, solver=solver):
                found = diffrax.diffeqsolve(
                    diffrax.ODETerm(lambda t, y, k: self.rates(jnp, y, k)),
                    solver(),
                    *self.times[[0, -1]],
                    None,
                    jnp.array(self.first),
                    jnp.exp(x),
                    saveat=diffrax.SaveAt(ts=self.times),
                    stepsize_controller=diffrax.PIDController(rtol, rtol * self.atol_over_rtol),
                    max_steps=16384,
                    throw=False,
                )
                return jnp.sum(self.weights * found.ys)

            call = theirs(loss, self.point)
            good = (x for x in PEER_RTOLS if error(call(x)[1], reference) <= 2 * most_error)
            rtol = next(good, PEER_RTOLS[-1])
            yield f"{solver.__name__} at {rtol:.0e}", lambda call=call, rtol=rtol: call(rtol)


def lotka_volterra(scale):
    def rates(m, y, k):
        return m.stack([y[0] * (k[0] - k[1] * y[1]), y[1] * (k[3] * y[0] - k[2])])

    times = np.linspace(0, 10 * scale, 10 * scale + 1)
    peers = diffrax.Dopri5, diffrax.Tsit5
    return Ode(rates, [1.5, 1, 3, 1], [1.0, 1.0], times, [1, 1], "dopri5", peers)


def robertson(scale):
    def rates(m, y, k):
        flows = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return m.stack([flows[2] - flows[0], flows[0] - flows[1] - flows[2], flows[1]])

    times = np.concatenate([[0], np.geomspace(1e-2, 1e4 * scale, 10 * scale)])
    peers = diffrax.Kvaerno3, diffrax.Kvaerno5
    return Ode(rates, [0.04, 3e7, 1e4], [1.0, 0, 0], times, [1, 1e-4, 1], "stiff", peers)


class Poisson:
    """-Δu + u³ is the source, on a line or a square. The loss is the mean of u²."""

    def __init__(self, *shape):
        self.point = 10 + 5 * np.sin(np.arange(np.prod(shape))).reshape(shape)
        self.area = 1 / (shape[0] + 1) ** 2

    def residual(self, m, u, source):
        v = m.pad(u, [[1, 1]] * self.point.ndim)
        if self.point.ndim == 1:
            return 2 * u - v[2:] - v[:-2] + self.area * (u**3 - source)
        around = v[2:, 1:-1] + v[:-2, 1:-1] + v[1:-1, 2:] + v[1:-1, :-2]
        return 4 * u - around + self.area * (u**3 - source)

    def reference(self):
        side, source = len(self.point), self.point.ravel()
        line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
        linear, u = line if self.point.ndim == 1 else scipy.sparse.kronsum(line, line), 0 * source
        for _ in range(12):
            matrix = (linear + scipy.sparse.diags(3 * self.area * u**2)).tocsc()
            u -= scipy.sparse.linalg.spsolve(matrix, linear @ u + self.area * (u**3 - source))
        weights = scipy.sparse.linalg.spsolve(matrix, 2 * u / u.size)
        return self.area * weights.reshape(self.point.shape)

    def our_loss(self, source):
        root = tf.find_root(lambda u: self.residual(tf, u, source), np.zeros(self.point.shape))
        return tf.reduce_mean(root**2)

    def peer_calls(self, reference, most_error):
        """Its default, a dense LU, and the methods that must be told the Jacobian's structure."""
        iterative = lineax.CG(rtol=1e-10, atol=1e-18, stabilise_every=None)
        methods = {"CG, when told": (iterative, lineax.positive_semidefinite_tag)}
        if self.point.size <= 2000:
            methods["LU"] = lineax.LU(), None
        for name, (linear, tag) in methods.items():

            def loss(source, linear=linear, tag=tag):
                found = optimistix.root_find(
                    lambda u, source: self.residual(jnp, u, source),
                    optimistix.Newton(1e-8, 1e-10, linear_solver=linear),
                    jnp.zeros(self.point.shape),
                    source,
                    adjoint=optimistix.ImplicitAdjoint(linear),
                    tags=frozenset([tag] if tag else []),
                    throw=False,
                )
                return jnp.mean(found.value**2)

            yield name, theirs(loss, self.point)


def poisson(scale):
    return Poisson(1000 * scale)


def poisson_2d(scale):
    return Poisson(*[round((1000 * scale) ** 0.5)] * 2)


def report(name, problem):
    reference, (call, first) = problem.reference(), ours(problem.our_loss, problem.point)
    own, own_error = seconds(call), error(call()[1], reference)
    print(f"{name:20} {'ours':24} {own * 1e3:10.3f} {own_error:9.0e}   first call {first:.1f} s")
    for method, peer in problem.peer_calls(reference, own_error):
        found, taken = error(peer()[1], reference), seconds(peer)
        print(
            f"{name:20} {method:24} {taken * 1e3:10.3f} {found:9.0e} {taken / own:8.1f}", flush=True
        )


def main():
    problems = {f.__name__: f for f in (lotka_volterra, robertson, poisson, poisson_2d)}
    print(f"{'problem':20} {'method':24} {'ms':>10} {'error':>9} {'/ ours':>8}")
    for name in sys.argv[1:] or problems:
        for scale in (1, 10):
            report(f"{name} x {scale}", problems[name](scale))


if __name__ == "__main__":
    main()
