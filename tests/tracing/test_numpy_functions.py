import functools
import inspect
import re

import numpy as np
import pytest
from numpy.testing import overrides

import autodiff as ad
from autodiff.tracing.dispatch import rule_for
from autodiff.tracing.numpy.coverage import REFUSED
from tests.tracing import numpy_rows
from tests.tracing.comparing import assert_agrees, plainly, samples_for, title
from tests.tracing.numpy_rows import FAILING, ROWS

ad.jit  # noqa: B018  It loads the rules.


@pytest.mark.parametrize("f", ROWS, ids=title)
def test_a_function_gives_what_numpy_does(f):
    assert_agrees(f, *samples_for(f))


@pytest.mark.full
@pytest.mark.parametrize("f", ROWS, ids=title)
def test_a_function_gives_what_numpy_does_in_c(f):
    assert_agrees(f, *samples_for(f), backend="native")


@pytest.mark.parametrize("f", FAILING, ids=title)
def test_a_mistake_raises_what_numpy_does(f):
    with pytest.raises(Exception) as numpys:
        plainly(f, *samples_for(f))
    for transformed in (ad.jit(f), ad.grad(lambda *args: np.sum(f(*args)))):
        is_integral = np.asarray(samples_for(f)[0]).dtype.kind == "i"
        if transformed.__wrapped__ is f or not is_integral:
            with pytest.raises(type(numpys.value)) as ours:
                transformed(*samples_for(f))
            assert not isinstance(ours.value, ad.TracingError)


@functools.cache
def overridable():
    """Those of the main namespace, of `linalg` and of `fft`."""
    every = overrides.get_overridable_numpy_array_functions()
    every |= overrides.get_overridable_numpy_ufuncs()
    names = {f.__name__ for f in every}
    modules = (np, np.linalg, np.fft)
    found = (getattr(module, name, None) for module in modules for name in names & set(dir(module)))
    return {f for f in found if callable(f)}


def test_each_of_numpys_functions_is_traced_or_refused_by_name():
    neither = [f.__name__ for f in overridable() if (rule_for(f) is None) != (f in REFUSED)]
    assert sorted(neither) == []


def test_each_function_that_is_traced_has_a_row():
    words = set(re.findall(r"\w+", inspect.getsource(numpy_rows)))
    assert sorted(f.__name__ for f in overridable() - REFUSED if f.__name__ not in words) == []


def test_a_refused_function_is_named_with_the_line_and_the_remedy():
    with pytest.raises(ad.TracingError, match=r"(?s)numpy.spacing.*define_op.*np.spacing\(x\)"):
        ad.grad(lambda x: np.spacing(x))(1.0)


def test_a_refused_function_takes_values_that_are_not_differentiated():
    f = ad.grad(lambda x, n: x * np.gcd(n, 12).sum())
    assert [f(1.0, np.array([n])) for n in (8, 9, 8)] == [4, 3, 4]


def test_sinc_has_its_curvature_at_zero():
    assert ad.grad(ad.grad(np.sinc))(0.0) == pytest.approx(-(np.pi**2) / 3)


def test_a_logarithm_of_a_power_of_its_base_is_whole():
    powers = np.arange(-20, 21)
    np.testing.assert_array_equal(ad.jit(np.log2)(2.0**powers), powers)
    np.testing.assert_array_equal(ad.jit(np.log10)(10.0 ** powers[20:]), powers[20:])
