"""C calls SciPy's special functions through pointers, which are filled in at each load."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import special
from scipy.special import cython_special

import autodiff as tf
from autodiff import base
from autodiff.compiler import native
from autodiff.compiler.c import scipy_binding, toolchain, units

X = np.linspace(0.01, 0.99, 50_000)


def compiled(build, backend="native"):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float64, X.shape)
        return tf.compile([x], build(x), backend)


def test_threads_in_several_units_get_scipys_own_numbers(monkeypatch):
    monkeypatch.setattr(toolchain, "units_at_once", lambda: 3)
    monkeypatch.setattr(units, "_LEAST_COST", 1)
    function = compiled(lambda x: [tf.math.erfinv(x), tf.betainc(x, x, x), tf.math.erfcx(x)])
    assert function.explain(X).fallbacks == [] and "run_tasks(frame" in function.c_source(X)
    want = [special.erfinv(X), special.betainc(X, X, X), special.erfcx(X)]
    np.testing.assert_array_equal(function(X), want)


def test_a_library_that_a_recipe_finds_is_bound_again(monkeypatch):
    monkeypatch.delenv("AUTODIFF_STAGES")
    monkeypatch.setattr(base, "imported_at", math.inf)  # The checkout may be a second old.
    compiled(tf.math.ndtri)(X)
    monkeypatch.setattr(native, "translate", None)
    monkeypatch.setattr(
        scipy_binding, "_address", lambda *_, real=scipy_binding._address: real("ndtr", 1)
    )
    np.testing.assert_array_equal(compiled(tf.math.ndtri)(X), special.ndtr(X))


def test_a_routine_with_another_signature_is_refused(monkeypatch):
    capsules = {"j0": cython_special.__pyx_capi__["gammainc"]}
    monkeypatch.setattr(cython_special, "__pyx_capi__", capsules)
    scipy_binding._address.cache_clear()
    with pytest.raises(tf.errors.UnavailableError, match="does not offer j0"):
        compiled(tf.math.special.bessel_j0)(X)


PROGRAM = """
import pickle, sys
import autodiff as tf
x = tf.placeholder(tf.float64, [])
tf.compile([x], tf.exp(x), "native")(1.0)
assert "scipy.special" not in sys.modules
print(pickle.load(sys.stdin.buffer)(0.0))
"""


@pytest.mark.full
def test_another_process_imports_scipy_only_for_a_program_that_needs_it():
    x = tf.placeholder(tf.float64, [])
    function = tf.compile([x], tf.math.ndtr(x), "native")
    function(1.0)
    command, given = [sys.executable, "-c", PROGRAM], pickle.dumps(function)
    assert subprocess.check_output(command, input=given).split() == [b"0.5"]
