import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.algebra import (
    bypass_broadcasts,
    bypass_counts,
    multiply_out_powers,
    widen_products,
)
from autodiff.compiler.passes.dead_code import drop_dead_code
from tests.compiler.programs import after, fed, names


def bypassed(fetch):
    return after(bypass_broadcasts, drop_dead_code, of=fetch)


def test_algebra_keeps_nan_and_the_sign_of_zero(session):
    x = fed(2, dtype=tf.float32)
    results = session.run([x * 0, x - x, x / x, 1 / (x + 0), 1 / (x * 1)], {x: [np.inf, -0.0]})
    want = [[np.nan, 0], [np.nan, 0], [np.nan, np.nan], [0, np.inf], [0, -np.inf]]
    np.testing.assert_array_equal(results, want)


@pytest.mark.parametrize(
    ("power", "steps"),
    [
        (2, ["Mul"]),
        (3, ["Mul", "Mul"]),
        (4, ["Mul", "Mul"]),
        (2.5, ["FixedPower"]),
        (2.4, ["Pow"]),
        (40, ["Pow"]),
        ([2, 3], ["Pow"]),
    ],
)
def test_small_powers_become_products_and_others_stay(run, power, steps):
    x, at = fed(2), np.array([2.0, 4.0])
    assert names(after(multiply_out_powers, of=x**power)) == steps
    np.testing.assert_allclose(run(x**power, {x: at}), at ** np.array(power), rtol=1e-15)


def test_a_fed_exponent_and_a_high_power_of_integers_stay():
    powers = [fed() ** fed(), fed(dtype=tf.int32) ** 5 + 2]
    assert names(after(multiply_out_powers, of=powers)) == ["Pow", "Pow", "AddV2"]


def test_a_product_of_narrow_floats_does_not_overflow_on_the_way(run):
    x, at = fed(4, dtype=tf.float32), [2.0**100, 2.0**100, 2.0**-100, 2.0**-99]
    assert run(-tf.reduce_prod(x), {x: at}) == -2
    wide = [tf.reduce_prod(fed(4)), -x]
    assert names(after(widen_products, of=wide)) == ["Prod", "Neg"]


@pytest.mark.parametrize("size", [5, 5000])
def test_a_product_with_ones_goes(size):
    x = fed(size)
    assert names(bypassed(tf.sin(x) * tf.ones_like(x))) == ["Sin"]


def test_a_constant_of_different_elements_stays(run):
    x = fed(2)
    np.testing.assert_array_equal(run(x * [1, 2], {x: [3, 4]}), [3, 8])


def test_a_broadcast_stays_only_where_it_gives_the_result_its_shape():
    wide = tf.broadcast_to(fed(3), [2, 3])
    assert names(bypassed(wide + fed(2, 3))) == ["AddV2"]
    assert names(bypassed(wide + fed(3))) == ["BroadcastTo", "AddV2"]
    assert names(bypassed(tf.maximum(wide, fed(2, 1)))) == ["Maximum"]


def test_a_broadcast_to_a_fed_shape_still_checks_it(run):
    x, shape = fed(3), fed(1, dtype=tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.broadcast_to(x, shape) + x, {x: [1, 2, 3], shape: [4]})


def test_a_fill_of_a_fed_size_still_gives_the_result_its_size(run):
    x, size = fed(None), fed(dtype=tf.int32)
    y = tf.fill([size], np.float64(2)) + tf.boolean_mask(x, x > 0)
    np.testing.assert_array_equal(run(y, {x: [1, -1], size: 3}), [3, 3, 3])


def test_a_mask_that_was_only_counted_is_used_as_it_is():
    x = fed(3)
    counts = tf.cast(x < 0, tf.float32)
    assert names(after(bypass_counts, drop_dead_code, of=counts > 0)) == ["Less"]
    assert "Greater" in names(after(bypass_counts, drop_dead_code, of=counts > 1))
