"""Ten times the iterations, over ten times the rows, cost at most twelve times the bytes."""

import re
import sys

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.codegen.regions import partition
from autodiff.compiler.lowering import lower
from autodiff.compiler.native import translate
from autodiff.compiler.pipeline import optimize
from autodiff.loops import statements as loops
from autodiff.loops.printing import describe
from autodiff.loops.statements import all_statements
from benchmarks.loop_cases import ACCESSES, PLACES, derivative

CASES = [(a, p, order) for a in ACCESSES for p in PLACES for order in (1, 2)]


def new_bytes(function, *arguments):
    """The bytes of every array and list that a line of the NumPy program makes anew."""
    total, before = 0, {}

    def trace(frame, event, _):
        nonlocal total, before
        if (frame.f_code.co_filename, frame.f_code.co_name) != ("<autodiff program>", "run"):
            return None
        now = {id(value): value for value in frame.f_locals.values()}
        for key in now.keys() - before.keys():
            value = now[key]
            is_view = getattr(value, "base", None) is not None
            total += 8 * len(value) if isinstance(value, list) else 0 if is_view else value.nbytes
        before = now
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(None)
    return total


@pytest.mark.parametrize(
    "shape",
    [[None, 8], pytest.param(None, marks=pytest.mark.full)],
    ids=["rows_fed", "for_all_shapes"],
)
@pytest.mark.parametrize(("access", "place", "order"), CASES)
def test_numpy_allocates_in_proportion(access, place, order, shape):
    xs = tf.placeholder(tf.float64, [None, 8])
    function = tf.compile([xs], derivative(xs, access, place, order), "numpy")
    if shape is None:
        module = {}
        exec(compile(function.source, "<autodiff program>", "exec"), module)
        function = module["run"]
    few, many = (new_bytes(function, np.ones((rows, 8))) for rows in (12, 120))
    assert many <= 12 * few


def stores(block):
    """How many elements the statements write, counting each `while_loop` as one iteration."""
    total = 0
    for statement in block:
        times = statement.extent.constant if isinstance(statement, loops.For) else 1
        times *= statement.count if isinstance(statement, loops.Tasks) else 1
        total += times * sum(map(stores, loops.blocks_of(statement)))
        total += isinstance(statement, loops.Assign)
    return total


@pytest.mark.parametrize(("access", "place", "order"), CASES)
def test_an_iteration_in_c_writes_the_same_however_many_rows_there_are(graph, access, place, order):
    xs = tf.placeholder(tf.float64, [None, 8])
    program = lower(graph, [derivative(xs, access, place, order)], [xs])
    counts = []
    for rows in (200, 2000):
        (routine,) = translate(partition(optimize(program, [(rows, 8)], []))).routines
        repeats = [s for s in all_statements(routine.statements) if isinstance(s, loops.Repeat)]
        counts.append([stores(repeat.body) for repeat in repeats])
        inside = [s for repeat in repeats for s in all_statements(repeat.body)]
        assert not any(name in describe(inside) for name in ("list_copy(", "list_add("))
    assert counts[0] == counts[1] != []


def stacks_of(outputs, feeds, *arrays):
    return sum(region.stacks for region in tf.compile(feeds, outputs).explain(*arrays).regions)


def test_a_run_stacks_only_what_its_fetches_need_and_no_invariant():
    x, w = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    v = tf.Variable([2.0, 3.0])

    def step(i, s):
        return i + 1, tf.cond(i < 9, lambda: s * v, lambda: s) * tf.exp(w) * tf.gather(w, [1, 0])

    _, y = tf.while_loop(lambda i, _: i < 3, step, (0, x))
    to_x, to_w = tf.gradients(y, [x, w])
    arrays = np.ones(2), np.ones(2)
    assert stacks_of(y, [x, w], *arrays) == 0
    assert stacks_of(to_x, [x, w], *arrays) == 1  # Only which branch was taken.
    assert stacks_of(to_w, [x, w], *arrays) == 3


def test_an_invariant_that_a_branch_computes_is_not_stacked(session):
    x, w = tf.placeholder(tf.float64, []), tf.placeholder(tf.float64, [])
    v = tf.Variable(np.float64(3))

    def step(i, s):
        doubled = 2 * v

        def scaled():
            # A gather can fail, so the compiler may not move it out of the branch.
            return s * tf.gather([(w + v) ** 2 * (doubled + 1)], tf.to_int32(w) - 1)

        return i + 1, tf.cond(s < 500, scaled, lambda: s)

    orders = [tf.while_loop(lambda i, _: i < 3, step, (0, x))[1]]
    for source in (x, w, v):
        orders += tf.gradients(orders[-1], source)
    session.run(v.initializer)
    assert stacks_of(orders[1], [x, w], 1.0, 1.0) == 1  # Only which branch was taken.
    want = [4**4 * 7**2, 4 * 4**3 * 7**2, 12 * 4**2 * 7**2 + 4 * 4**3 * 28]
    assert session.run(orders[1:], {x: 1, w: 1}) == want


def test_a_rule_that_needs_only_a_shape_stacks_the_shape():
    x = tf.placeholder(tf.float64, [None])
    _, y = tf.while_loop(lambda i, _: i < 3, lambda i, s: (i + 1, tf.tile(s, [2])), (0, x))
    source = tf.compile([x], tf.gradients(y, x)).source
    stacked = re.findall(r"= append\(stack_\d+, ([a-z_]+)_\d+\)", source)
    assert set(stacked) == {"shape"}
