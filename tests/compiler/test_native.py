"""The stages of the C back end, each alone."""

import functools
import os
import subprocess

import numpy as np
import pytest

import autodiff as tf
from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Spec
from autodiff.compiler.c.printing import _library, print_file
from autodiff.compiler.c.toolchain import require_compiler
from autodiff.compiler.c.units import Part, split_into_units
from autodiff.compiler.codegen import arranging
from autodiff.compiler.codegen.arranging import plan_workspace
from autodiff.compiler.codegen.fusion import Group, fuse
from autodiff.compiler.codegen.lowering import Routine, lower_region
from autodiff.compiler.codegen.regions import partition
from autodiff.compiler.codegen.scheduling import schedules
from autodiff.compiler.lowering import lower
from autodiff.compiler.pipeline import optimize
from autodiff.loops import functions
from autodiff.loops import statements as loops
from autodiff.loops.expressions import Literal, Operator
from autodiff.loops.grids import Lazy, uniform
from autodiff.loops.kernels.products import flipped
from autodiff.loops.printing import describe
from autodiff.loops.statements import ADDING, Nest, all_statements
from autodiff.loops.writer import Writer

VECTOR = Spec(tf.float32, (16,))


def statements(fetch, feed):
    program = partition(optimize(lower(feed.graph, [fetch], [feed]), [feed.spec.shape], []))
    (region,) = program.block.nodes
    return list(all_statements(lower_region(region, program.mutable).statements))


def passes_over_memory(found):
    return [s for s in found if isinstance(s, loops.For) and s.is_vector and len(s.body) > 1]


def test_elementwise_ops_slices_and_a_sum_lower_to_one_loop_and_no_buffer():
    x = tf.placeholder(tf.float32, [1025])
    found = statements(tf.reduce_sum(tf.square(x[1:] - x[:-1]) * 3), x)
    assert len(passes_over_memory(found)) == 1
    assert all(s.buffer.size <= 64 for s in found if isinstance(s, loops.Allocate))


def test_a_value_that_is_broadcast_is_computed_once():
    x = tf.placeholder(tf.float32, [128])
    found = passes_over_memory(statements(tf.exp(x) * x[:, None], x))
    assert ["exp" in describe([loop]) for loop in found] == [True, False]


def groups(fetches, feed):
    program = optimize(lower(feed.graph, fetches, [feed]), [feed.spec.shape], [])
    nodes = fuse(program.block, program.mutable).nodes
    return [[m.primitive.name for m in node.members] for node in nodes if isinstance(node, Group)]


def test_a_value_its_gradient_and_their_sums_are_one_group():
    x = tf.placeholder(tf.float32, [4, 8])
    y = tf.reduce_mean(tf.tanh(x) * tf.exp(x))
    (slope,) = tf.gradients(y, x)
    (group,) = groups([y, slope, tf.reduce_max(slope, 0)], x)
    assert {"Tanh", "Exp", "SechSquared", "Sum", "Max"} <= set(group)


def test_a_later_group_repeats_a_cheap_op_and_loads_a_costly_one():
    x = tf.placeholder(tf.float32, [4, 8])
    doubled = 2 * x
    weights = tf.exp(doubled)
    result = weights / tf.reduce_sum(weights, 1, keepdims=True) - doubled
    assert groups([result], x) == [["Mul", "Exp", "Sum"], ["Mul", "RealDiv", "Sub"]]


def planned(shape, write):
    writer = Writer()
    x = writer.allocate(Spec(tf.float32, shape))
    write(writer, x)
    return schedules(writer.block[-1:], may_thread=True)[0]


def test_a_schedule_joins_axes_that_follow_on_and_shares_out_only_large_work():
    def negate(writer, x):
        writer.copy(Lazy(x.spec, lambda place: writer.compute(-x[place])))

    small, large = planned((5, 7, 3), negate), planned((500, 700, 3), negate)
    assert [axis.extent for axis in small.axes] == [105] and small.overlaps
    assert (small.tasks, large.tasks) == (1, 64)


def test_a_small_nest_goes_on_threads_only_beside_one_that_is_there():
    writer = Writer()
    for size in (30_000, 1_000_000):
        x = writer.allocate(Spec(tf.float32, (size,)))
        writer.copy(Lazy(x.spec, lambda place, x=x: writer.compute(-x[place])))
    small, large = (x for x in writer.block if isinstance(x, Nest))
    assert schedules([small], may_thread=True)[0].tasks == 1
    assert schedules([small, large], may_thread=True)[0].tasks > 1


def test_a_schedule_walks_a_sum_along_memory_and_a_transpose_in_tiles():
    summing = planned((30, 70), lambda w, x: w.folded(x.spec.like((70,)), flipped(x), [1], ADDING))
    assert [axis.extent for axis in summing.axes] == [30, 70]
    assert planned((100, 100), lambda w, x: w.copy(flipped(x))).crosses


def test_units_define_each_function_once_and_declare_it_in_the_others():
    functions = [f"PART f{k}(void) {{\n{'    ;' * 1000}\n}}\n" for k in range(4)]
    units = split_into_units(
        [Part(x, f"PART f{k}(void);", len(x)) for k, x in enumerate(functions)], 2
    )
    assert len(units) == 2
    for k, function in enumerate(functions):
        assert sorted((function in unit, f"f{k}(void);" in unit) for unit in units) == [
            (False, True),
            (True, False),
        ]


def test_c_declares_all_that_it_may_call_which_newer_compilers_insist_on():
    operators = [*vars(functions).values(), *functions.LIBRARY.values()]
    calls = [
        f"{x.name}{suffix}({', '.join('1' * x.arity)});"
        for x in operators
        if isinstance(x, Operator) and FLOATS in x.takes
        for suffix in ("", "f")
    ]
    library = [_library(name).text for name in ("lists.h", "lists.c", "threads.c")]
    text = "\n".join([print_file([]).text, *library, "void all(void) {", *calls, "}"])
    strict = ["-Werror=implicit-function-declaration", "-c", "-xc", "-", "-o", os.devnull]
    subprocess.run([*require_compiler(), *strict], input=text.encode(), check=True)


def test_a_direct_call_takes_any_layout_and_refuses_a_wrong_shape():
    x = tf.placeholder(tf.float64, [2, 3])
    double, values = tf.compile([x], 2 * x, "native"), np.arange(6.0).reshape(2, 3)
    unaligned = np.frombuffer(b"." + values.tobytes(), offset=1).reshape(2, 3)
    others = [values.astype(kind) for kind in (">f8", "f4", "i8")]
    strided = np.repeat(values, 2, 1)[:, ::2]
    for form in (
        values,
        values,
        np.asfortranarray(values),
        unaligned,
        strided,
        values.tolist(),
        *others,
    ):
        np.testing.assert_array_equal(double(form), 2 * values, strict=True)
    with pytest.raises(ValueError, match="Cannot feed value of shape"):
        double(values.reshape(3, 2))


def test_a_kept_stack_starts_empty_after_a_longer_call_and_after_a_failed_one():
    count, x = tf.placeholder(tf.int32, []), tf.placeholder(tf.float64, [5])
    _, y = tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y * x[i]), (0, x[0]))
    slope = tf.compile([count, x], tf.gradients(y, x)[0], "native")
    assert slope(5, np.full(5, 2.0)).tolist() == [64, 32, 32, 32, 32]
    with pytest.raises(tf.errors.InvalidArgumentError):
        slope(6, np.ones(5))
    assert slope(2, np.full(5, 3.0)).tolist() == [18, 9, 0, 0, 0]


def filled(writer, source):
    return writer.fill(writer.allocate(VECTOR), source)


def test_a_dead_buffers_bytes_are_used_again():
    writer = Writer()
    first = filled(writer, uniform(VECTOR, 1))
    second = filled(writer, first)
    third = filled(writer, second)
    plan = plan_workspace(writer.block)
    assert [plan.offsets[grid.storage] for grid in (first, second, third)] == [0, 64, 0]


def test_a_buffer_that_a_loop_reads_lives_to_its_end():
    writer = Writer()
    outer, body = filled(writer, uniform(VECTOR, 1)), []
    with writer.into(body):
        later = filled(writer, filled(writer, outer))
    writer.block.append(loops.Repeat([], Literal(True, tf.bool), body, 1))
    offsets = plan_workspace(writer.block).offsets
    assert offsets[later.storage] != offsets[outer.storage]


def test_printing_gives_c_for_handwritten_loops():
    writer = Writer()
    output = writer.allocate(VECTOR)
    with writer.loop(16) as index:
        writer.assign(output[[index]], -0.5)
    text = print_file([Routine(writer.block, plan_workspace(writer.block))]).text
    assert "for (int64_t v1 = 0; v1 < 16LL; v1++) {\n        b0[v1] = (-0.5f);" in text


def test_long_blocks_are_split_on_both_back_ends(backend):
    x = tf.placeholder(tf.float64, [])

    def step(y, _):
        for _ in range(600):
            y = (y + x) / 2
        return y

    function = tf.compile([x], tf.foldl(step, tf.range(2), 9 * x), backend)
    assert function(3.0) == 3
    assert "def part_2" in function.source and "region_0_part_2" in function.c_source(3.0)


def test_long_straight_code_calls_what_a_loop_inlines_and_gets_the_same_bits(monkeypatch):
    x, results = tf.placeholder(tf.float32, []), []
    y = functools.reduce(lambda y, _: tf.tanh(y) * x + 0.1, range(4), x)
    for length in (600, 8):
        monkeypatch.setattr(arranging, "_LONGEST_FUNCTION", length)
        function = tf.compile([x], y, "native")
        results.append(function(0.7))
        assert ("tanh_float32_apart" in function.c_source(0.7)) == (length == 8)
    assert results[0] == results[1]


def test_a_long_float32_sum_is_as_accurate_as_numpys(session):
    x = tf.placeholder(tf.float32, [2_000_000])
    total = session.run(tf.reduce_sum(x), {x: np.full(2_000_000, 0.1, np.float32)})
    assert total == pytest.approx(200_000, rel=1e-6)


def test_a_long_float32_sum_over_rows_does_not_drift(session):
    x, bias = tf.placeholder(tf.float32, [1_000_000, 2]), tf.zeros([2])
    sums = [tf.reduce_sum(x, 0), *tf.gradients(x * bias, bias)]
    results = session.run(sums, {x: np.full((1_000_000, 2), 1000.1, np.float32)})
    np.testing.assert_allclose(results, np.full((2, 2), 1000.1e6), rtol=1e-6)
