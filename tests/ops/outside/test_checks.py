import numpy as np
import pytest

import autodiff as tf
from autodiff.base.errors import InvalidArgumentError


def first_line(error):
    return error.value.message.splitlines()[0]


def test_a_failed_assertion_shows_its_data(session):
    x = tf.placeholder(tf.float32, [2, 2, 3])
    y = tf.placeholder(tf.float64, [])
    data = ["a {brace}", x * 0.5, y, tf.constant("text"), x[0, 0] > 0, np.int64(2**40), x[:0]]
    check = tf.Assert(y < 0, data, summarize=5)
    feeds = {x: np.arange(12).reshape(2, 2, 3), y: 1 / 3}
    with pytest.raises(InvalidArgumentError) as error:
        session.run(check, feeds)
    assert first_line(error) == (
        "assertion failed: [a {brace}] [[[0 0.5 1][1.5 2...]]...] [0.33333333333333331] [text] "
        "[0 1 1] [1099511627776] []."
    )
    assert error.value.op is check
    session.run(check, feeds | {y: -1})


def test_checks_in_a_loop_stay_native_and_name_the_iteration(backend):
    x = tf.placeholder(tf.float64, [2])

    def body(i, x):
        with tf.control_dependencies([tf.assert_less(x, 10.0, message="grew")]):
            return i + 1, tf.check_numerics(x * 2, "x")

    f = tf.compile([x], tf.while_loop(lambda i, x: i < 4, body, [0, x])[1], backend)
    assert f.explain([1, 1]).fallbacks == []
    assert f([1, 0]).tolist() == [16, 0]
    with pytest.raises(InvalidArgumentError, match=r"(?s)\[grew\].*\[4 12\].*iteration 2"):
        f([1, 3])


def test_an_assertion_that_nothing_depends_on_does_not_run(run):
    x = tf.placeholder(tf.int32)
    tf.assert_positive(x)
    assert run(x + 1, {x: -1}) == 0


def test_an_assertion_in_a_branch_that_is_not_taken_does_not_run(session):
    flag = tf.placeholder(tf.bool, [])

    def failing():
        with tf.control_dependencies([tf.Assert(False, ["taken"])]):
            return tf.constant(1)

    result = tf.cond(flag, failing, lambda: 2)
    assert session.run(result, {flag: False}) == 2
    with pytest.raises(InvalidArgumentError, match="taken"):
        session.run(result, {flag: True})


def test_an_assertion_shows_text_that_is_computed(run):
    text = tf.placeholder(tf.string)
    with pytest.raises(InvalidArgumentError, match=r"\[a b\]"):
        run(tf.Assert(False, [text]), {text: ["a", "b"]})


def test_the_condition_must_be_one_bool(run):
    with pytest.raises(ValueError, match="must have rank 0"):
        tf.Assert([True, True], [])
    with pytest.raises(TypeError, match="bool"):
        tf.Assert(tf.constant(1), [])
    with pytest.raises(TypeError, match="must be a list"):
        tf.Assert(True, "text")
    loose = tf.placeholder(tf.bool)
    with pytest.raises(InvalidArgumentError, match="must have rank 0"):
        run(tf.Assert(loose, []), {loose: [True]})


@pytest.mark.parametrize(
    ("name", "others", "good", "bad"),
    [
        ("assert_equal", [1.0], 1, np.nan),
        ("assert_none_equal", [1.0], 2, 1),
        ("assert_less", [1.0], 0, 1),
        ("assert_less_equal", [1.0], 1, 2),
        ("assert_greater", [1.0], 2, 1),
        ("assert_greater_equal", [1.0], 1, np.nan),
        ("assert_positive", [], 1, 0),
        ("assert_non_negative", [], 0, -1),
        ("assert_negative", [], -1, 0),
        ("assert_non_positive", [], 0, 1),
    ],
)
def test_a_comparison_raises_in_the_run_or_at_once_for_constants(run, name, others, good, bad):
    function, x = getattr(tf, name), tf.placeholder(tf.float32, name="x")
    check = function(x, *others, message="mine")
    run(check, {x: [good, good]})
    run(check, {x: []})
    with pytest.raises(InvalidArgumentError, match=r"\[mine\].*x \(x:0\)"):
        run(check, {x: [good, bad]})
    with pytest.raises(InvalidArgumentError, match=r"(?s)\[mine\].*test_checks.py"):
        function([float(good), bad], *others, message="mine")


def test_a_constant_that_passed_can_still_be_fed_and_is_checked_again(run):
    x = tf.constant(1)
    with pytest.raises(InvalidArgumentError):
        run(tf.assert_positive(x), {x: 0})


def test_assert_near_takes_no_finite_number_for_near_infinity(run):
    run(tf.assert_near([1.0, np.inf], [1.0 + 1e-6, np.inf]))
    for x, y in [(1.0, 1.001), (1.0, np.inf), (np.nan, np.nan)]:
        with pytest.raises(InvalidArgumentError, match="not near"):
            run(tf.assert_near(x, y))


def test_a_wrong_rank_raises_as_soon_as_it_is_known(run):
    with pytest.raises(ValueError, match=r"mine.*must have rank 2, but has shape \(\?,\)"):
        tf.assert_rank(tf.placeholder(tf.int32, [None]), 2, message="mine")
    x = tf.placeholder(tf.int32)
    for check in tf.assert_rank(x, 2), tf.assert_rank_at_least(x, 2), tf.assert_rank_in(x, [0, 2]):
        run(check, {x: [[1]]})
        with pytest.raises(InvalidArgumentError, match=r"but has shape\] \[3\]"):
            run(check, {x: [1, 2, 3]})
    with pytest.raises(ValueError, match="scalar"):
        tf.assert_rank(x, [1])
    with pytest.raises(TypeError, match="int32"):
        tf.assert_rank(x, 1.0)


def test_checks_of_types_raise_while_building():
    with pytest.raises(TypeError, match="Expected float64"):
        tf.assert_type(1.0, tf.float64)
    with pytest.raises(TypeError, match="float32"):
        tf.assert_integer(1.0)
    with pytest.raises(ValueError, match="scalar"):
        tf.assert_scalar([1])


def test_check_numerics_says_what_it_found(session):
    x = tf.placeholder(tf.float32, [2])
    y = tf.check_numerics(x, "{x}")
    for value, found in [
        ([1, np.nan], "NaN"),
        ([-np.inf, 1], "Inf"),
        ([np.nan, np.inf], "Inf and NaN"),
    ]:
        with pytest.raises(InvalidArgumentError) as error:
            session.run(y[0], {x: value})
        assert first_line(error) == f"{{x}} : Tensor had {found} values."


def test_check_numerics_checks_the_gradient_too(run):
    x = tf.constant(0.0)
    with pytest.raises(InvalidArgumentError, match="gradient of x : Tensor had Inf"):
        run(tf.gradients(tf.sqrt(tf.check_numerics(x, "x")), x))


def test_check_numerics_keeps_the_mask_of_where(run):
    x = tf.constant([0.0, 4.0])
    y = tf.where(x > 0, tf.check_numerics(tf.sqrt(x), "root"), x)
    assert run(tf.gradients(y, x)[0]).tolist() == [1, 0.25]


def test_check_numerics_takes_only_floats():
    with pytest.raises(TypeError, match="int32"):
        tf.check_numerics(1, "x")
