import numpy as np

import autodiff as tf
from autodiff.compiler.numpy.function import NumpyFunction
from autodiff.compiler.passes.guessing import guess_ordinary_run
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.pipeline import optimize
from tests.compiler.programs import fed, lowered, names


def test_a_guess_gives_a_slice_its_shape():
    start = fed(dtype=tf.int32)
    program = lowered(fed(9, 9)[start : start + 4, start:])
    both = [specialize(p, [(), (9, 9)], []) for p in (program, guess_ordinary_run(program))]
    assert [p.block.results[0].spec.shape for p in both] == [(None, None), (4, None)]


def test_a_guessed_slice_checks_itself_even_if_only_its_shape_is_used():
    start = fed(dtype=tf.int32)
    guessed = guess_ordinary_run(lowered(tf.shape(fed(9)[start : start + 4])))
    assert "StridedSlice" in names(optimize(guessed, [(), (9,)], []))


def test_there_is_no_guess_without_a_span_or_where_a_second_run_would_show():
    start, x = fed(dtype=tf.int32), fed(9)
    for fetch in (x[start:], tf.Print(x[start : start + 4], [x])):
        program = lowered(fetch)
        assert guess_ordinary_run(program) is program


def test_a_guess_takes_no_loop_to_end_early():
    written = tf.Variable(0.0).assign_add(1.0)
    with tf.control_dependencies([written]):
        program = lowered(tf.Variable(0).count_up_to(3))
    assert "Settle" in names(program) and "Settle" not in names(guess_ordinary_run(program))


def test_a_guess_leaves_an_open_ended_cut_beside_a_span_as_it_is():
    start, at = fed(dtype=tf.int32), np.arange(25.0).reshape(5, 5)
    guessed = guess_ordinary_run(lowered(fed(5, 5)[start : start + 2, start:]))
    (got,) = NumpyFunction(optimize(guessed, [(), (5, 5)], []))(np.int32(1), at)
    np.testing.assert_array_equal(got, at[1:3, 1:])
