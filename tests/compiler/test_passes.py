import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.intrinsics import KEEP
from autodiff.compiler.lowering import lower
from autodiff.compiler.passes.accumulating import batch_thin_products
from autodiff.compiler.passes.algebra import bypass_broadcasts, multiply_out_powers
from autodiff.compiler.passes.checks import guard_unknown_shapes, without
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.guessing import guess_ordinary_run
from autodiff.compiler.passes.invariants import (
    forward_unchanged_values,
    hoist_loop_invariants,
    share_invariant_histories,
)
from autodiff.compiler.passes.journaling import journal_sparse_writes
from autodiff.compiler.passes.ownership import insert_copies
from autodiff.compiler.passes.products import fold_additions_into_products, separate_transposes
from autodiff.compiler.passes.recomputing import recompute_cheap_histories
from autodiff.compiler.passes.retyping import retype_to_float64
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.pipeline import optimize
from autodiff.compiler.program import Instruction, Loop, walk


def specialized(fetch, feed, shape):
    return drop_dead_code(specialize(lower(feed.graph, [fetch], [feed]), [shape], []))


def names(nodes):
    return [node.primitive.name for node in walk(nodes) if isinstance(node, Instruction)]


def only_loop(program):
    (loop,) = [node for node in program.block.nodes if isinstance(node, Loop)]
    return loop


def three_times(step, *state):
    return tf.while_loop(lambda i, *_: i < 3, lambda i, *s: (i + 1, *step(*s)), (0, *state))[1:]


@pytest.fixture
def x():
    return tf.placeholder(tf.float32)


def test_specializing_folds_shape_arithmetic_and_unbroadcasting(x):
    (slope,) = tf.gradients(tf.sin(x) * tf.cos(x), x)
    assert {"Shape", "SumTo"} <= set(names(lower(x.graph, [slope], [x]).block.nodes))
    assert not {"Shape", "SumTo"} & set(names(specialized(slope, x, (3,)).block.nodes))


def test_specializing_finds_what_holds_in_every_iteration(x):
    growing, same = three_times(lambda a, b: (tf.concat([a, b], 0), -b), x, x)
    loop = only_loop(specialized(growing + tf.reduce_sum(same), x, (2, 5)))
    assert [value.spec.shape for value in loop.state[2:]] == [(None, 5), (2, 5)]


def test_algebra_keeps_nan_and_the_sign_of_zero(x, session):
    results = session.run([x * 0, x - x, x / x, 1 / (x + 0), 1 / (x * 1)], {x: [np.inf, -0.0]})
    want = [[np.nan, 0], [np.nan, 0], [np.nan, np.nan], [0, np.inf], [0, -np.inf]]
    np.testing.assert_array_equal(results, want)


def test_a_product_with_filled_ones_goes(x):
    program = bypass_broadcasts(specialized(tf.sin(x) * tf.ones_like(x), x, (5000,)))
    assert names(drop_dead_code(program).block.nodes) == ["Sin"]


def test_equal_instructions_merge_but_not_across_branches(x):
    y = tf.sin(x) + tf.cond(x > 0, lambda: tf.sin(x) * tf.cos(x), lambda: tf.cos(x))
    found = names(merge_common_subexpressions(specialized(y, x, ())).block.nodes)
    assert (found.count("Sin"), found.count("Cos")) == (1, 2)


def test_state_that_is_only_passed_on_leaves_the_loop(x):
    y, _ = three_times(lambda a, b: (a * b, b), x, x)
    program = specialized(y, x, ())
    assert (
        len(only_loop(forward_unchanged_values(program)).state) == len(only_loop(program).state) - 1
    )


@pytest.mark.parametrize("step", [lambda y: y, lambda y: y * 1])
def test_a_loop_that_never_moves_is_not_dropped_as_if_it_had_ended(step):
    fed = tf.placeholder(tf.int32, [])
    for start in (fed, 0):
        end = tf.while_loop(lambda y: y < 1, step, [start])
        assert "while " in tf.compile([fed], end + 1).source


def test_state_that_only_a_shape_needed_is_dead(x):
    y, _ = three_times(lambda a, b: (a + tf.ones_like(b), tf.sin(b)), x, x)
    assert "Sin" not in names(specialized(y, x, (2,)).block.nodes)


def test_invariants_are_hoisted_unless_they_can_fail(x):
    (y,) = three_times(lambda a: (a * tf.exp(x) + tf.gather(x, tf.cast(x[0], tf.int32)),), x)
    inside = names(only_loop(hoist_loop_invariants(specialized(y, x, (2,)))).body.nodes)
    assert "Exp" not in inside and "GatherV2" in inside


@pytest.mark.parametrize(("keeps_old", "copies"), [(False, 0), (True, 1)])
def test_an_update_is_in_place_unless_the_old_value_is_still_needed(x, keeps_old, copies):
    old = tf.TensorArray(x.dtype, 2).write(0, x)
    new = old.write(1, x).stack()
    y = new + old.read(tf.cast(new[0], tf.int32)) if keeps_old else new + 1
    assert names(insert_copies(specialized(y, x, ())).block.nodes).count("Copy") == copies


def test_small_powers_become_products_and_others_stay(x):
    program = multiply_out_powers(specialized(x**2 + x**3 + x**4 + x**2.5 + x**2.4, x, (3,)))
    assert [name for name in names(program.block.nodes) if name != "AddV2"] == [
        *["Mul"] * 5,
        "FixedPower",
        "Pow",
    ]


def test_a_transposed_invariant_is_laid_out_before_its_loop(x):
    (h,) = three_times(lambda h: (tf.matmul(h, x, transpose_b=True),), tf.ones([2, 64]))
    program = hoist_loop_invariants(separate_transposes(specialized(h, x, (64, 64))))
    assert names(program.block.nodes).count("Transposed") == 1
    assert "Transposed" not in names([only_loop(program)])


def test_a_product_takes_in_a_bias_unless_it_has_another_user(x):
    once, twice = tf.matmul(x, x), tf.matmul(x, x, transpose_a=True)
    program = fold_additions_into_products(
        specialized((once + x[0]) * (twice + x) * twice, x, (8, 8))
    )
    assert [name for name in names(program.block.nodes) if "MatMul" in name] == [
        "MatMul",
        "MatMulPlus",
    ]


def test_a_row_and_an_outer_sum_are_stacked_as_what_they_come_from(x):
    def step(i, h):
        return i + 1, tf.reduce_sum(tf.sin(h[:, None] + x[0]) * x[i], 0)

    _, h = tf.while_loop(lambda i, _: i < 3, step, (0, tf.ones([32])))
    (slope,) = tf.gradients(h, x)

    def stacked_shapes(program):
        loop = next(node for node in program.block.nodes if isinstance(node, Loop))
        return sorted(value.spec.shape for value in loop.outputs if value.spec.depth)

    program = hoist_loop_invariants(specialized(slope, x, (3, 32, 32)))
    program = drop_dead_code(share_invariant_histories(program))
    assert stacked_shapes(program).count((32, 32)) == 3
    # Only the sine is left, which is not cheap.
    assert stacked_shapes(drop_dead_code(recompute_cheap_histories(program))).count((32, 32)) == 1


def test_recomputed_values_give_the_gradient_of_the_unrolled_loop(session):
    xs = tf.placeholder(tf.float64, [3, 20, 20])

    def step(i, h):
        return i + 1, tf.reduce_sum(tf.sin(2 * (h[:, None] - h)) * xs[i], 0)

    _, looped = tf.while_loop(lambda i, _: i < 3, step, (0, xs[0, 0]))
    _, unrolled = step(*step(*step(0, xs[0, 0])))
    slopes = [tf.gradients(tf.gradients(h, xs)[0] ** 2, xs)[0] for h in (looped, unrolled)]
    got, want = session.run(slopes, {xs: np.random.default_rng(0).normal(0, 0.2, (3, 20, 20))})
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("flips", [(False, False), (True, True)])
def test_thin_products_are_added_in_batches_for_any_trip_count(session, flips):
    count, us = tf.placeholder(tf.int32, []), tf.placeholder(tf.float64, [70, 40, 2])

    def step(i, total):
        u, v = us[i], tf.transpose(us[i, :33] + 1)
        thin = tf.matmul(*(tf.transpose(x) if flips[0] else x for x in (u, v)), *flips)
        return i + 1, tf.matmul(u[:, :1], v[:1]) + (total + thin)

    _, total = tf.while_loop(lambda i, _: i < count, step, (0, tf.ones([40, 33], tf.float64)))
    program = drop_dead_code(
        specialize(lower(us.graph, [total], [count, us]), [(), us.spec.shape], [])
    )
    body = only_loop(batch_thin_products(program)).body
    assert "MatMul" not in names(node for node in body.nodes if not node.blocks)
    values = np.random.default_rng(0).integers(-3, 4, (70, 40, 2))
    for trips in (0, 5, 32, 70):
        want = 1 + np.einsum("tik,tjk,k", values[:trips], values[:trips, :33] + 1, [2, 1])
        np.testing.assert_array_equal(session.run(total, {count: trips, us: values}), want)


def test_a_total_that_the_body_reads_is_kept_up_to_date(x):
    (total,) = three_times(lambda total: (total + tf.matmul(total[:, :1], x[:1]),), x)
    body = only_loop(batch_thin_products(specialized(total, x, (40, 40)))).body
    assert "MatMul" in names(body.nodes) and not any(node.blocks for node in body.nodes)


def test_an_invariant_of_a_branch_in_a_loop_is_computed_once_and_never_stacked(session):
    x = tf.placeholder(tf.float64, [50])

    def step(i, y):
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y * tf.reduce_sum(tf.exp(x)), lambda: y)

    (slope,) = tf.gradients(tf.while_loop(lambda i, _: i < 5, step, (0, x[0]))[1], x)
    program = optimize(lower(x.graph, [slope], [x]), [(50,)], [])
    loops = [node for node in program.block.nodes if isinstance(node, Loop)]
    assert "Exp" not in names(loops)
    assert {value.spec.shape for value in loops[0].state if value.spec.depth} == {()}
    at = np.linspace(-2, -1, 50)
    total = np.exp(at).sum()
    expected = at[0] * 3 * total**2 * np.exp(at) + total**3 * np.eye(50)[0]
    np.testing.assert_allclose(session.run(slope, {x: at}), expected, rtol=1e-13)


def test_a_thin_product_is_batched_through_a_reshape(session):
    us = tf.placeholder(tf.float64, [40, 32])

    def step(i, total):
        return i + 1, total + tf.reshape(tf.matmul(us[i][:, None], us[i][None]), [4, 8, 32])

    _, total = tf.while_loop(lambda i, _: i < 40, step, (0, tf.zeros([4, 8, 32], tf.float64)))
    body = only_loop(batch_thin_products(specialized(total, us, (40, 32)))).body
    assert "MatMul" not in names(node for node in body.nodes if not node.blocks)
    rows = np.random.default_rng(0).integers(-9, 9, (40, 32))
    assert np.array_equal(session.run(total, {us: rows}), (rows.T @ rows).reshape(4, 8, 32))


def test_a_huge_invariant_stays_in_a_branch_that_may_never_run(x):
    def step(y):
        return (tf.cond(y < 0, lambda: tf.reduce_sum(x[:, None] * tf.exp(x)), lambda: y + 1),)

    (y,) = three_times(step, x[0])
    inside = names([only_loop(hoist_loop_invariants(specialized(y, x, (10**6,))))])
    assert "Mul" in inside and "Exp" not in inside


def test_a_variable_that_a_loop_only_reads_is_not_stacked(x):
    weight = tf.Variable(tf.ones([5]))
    (slope,) = tf.gradients(three_times(lambda y: (y * weight,), x), x)
    program = drop_dead_code(specialize(lower(x.graph, [slope], [x]), [(5,)], [(5,)]))
    assert "ListAppend" in names(program.block.nodes)
    shared = share_invariant_histories(forward_unchanged_values(program))
    assert "ListAppend" not in names(drop_dead_code(shared).block.nodes)


def test_a_guess_gives_a_slice_its_shape_and_keeps_it_running(x):
    start = tf.cast(x[0], tf.int32)
    program = lower(x.graph, [x[start : start + 4]], [x])
    guessed = guess_ordinary_run(program)
    shapes = [specialize(p, [(9,)], []).block.results[0].spec.shape for p in (program, guessed)]
    assert shapes == [(None,), (4,)]
    assert "Keep" in names(guessed.block.nodes)
    assert "Keep" not in names(without(guessed, KEEP).block.nodes)
    open_ended = lower(x.graph, [x[start:]], [x])
    assert guess_ordinary_run(open_ended) is open_ended


@pytest.mark.parametrize(("shape", "guards"), [((3, 3), []), ((None, 3), ["Guard"])])
def test_a_product_is_guarded_only_while_a_shape_is_unknown(x, shape, guards):
    program = guard_unknown_shapes(specialized(tf.sin(tf.matmul(x, x)), x, shape))
    assert names(program.block.nodes) == [*guards, "MatMul", "Sin"]


@pytest.mark.parametrize(("rows", "journals"), [(10, 0), (10_000, 1)])
def test_only_a_large_variable_has_its_scattered_rows_journaled(x, rows, journals):
    write = tf.scatter_add(tf.Variable(tf.zeros([rows])), [3], x)
    program = journal_sparse_writes(specialize(lower(x.graph, [write], [x]), [(1,)], [(rows,)]))
    assert len(program.journaled) == names(program.block.nodes).count("SaveRows") == journals


def test_retyping_widens_the_floats_in_a_loop_and_leaves_its_integers(x):
    (y,) = three_times(lambda y: (y * 0.5,), x)
    nodes = walk(retype_to_float64(lower(x.graph, [y], [x])).block.nodes)
    found = {value.spec.dtype for node in nodes for value in (*node.inputs, *node.outputs)}
    assert {tf.float64, tf.int32} <= found and tf.float32 not in found
