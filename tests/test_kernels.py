"""Every op's kernel runs as C, in one library, since starting the C compiler is the slow part.

The library holds the values of every row of `tests/samples`, and what else it takes to reach each
kernel for each kind of number. `make test-full` runs all the rest as C too, in `test_samples.py`.
"""

from typing import NamedTuple

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler import executable
from autodiff.compiler.c import toolchain
from autodiff.compiler.program import Instruction, Region, walk
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.primitives import Primitive
from tests import sample_graphs
from tests.samples import Sample, families, numbers

pytestmark = pytest.mark.xdist_group("kernels")

ROWS = {f"{family}-{row}": row for family, rows in families().items() for row in rows}

IN_FLOAT32 = (
    "complex_parts",
    "cumulative",
    "determinants",
    "division",
    "elementwise",
    "extremes",
    "products",
    "reductions",
    "rounding",
    "solving",
    "sorting",
    "special",
    "transcendental",
)
"""The families whose kernels compute otherwise in float32."""

DERIVATIVES = {
    "controlflow-map_fn": "first",
    "controlflow-recompute_grad": "first",
    "convolution-conv2d-SAME-strided": "second",
    "cumulative-cumprod-zeros--1-True-False": "first",
    "determinants-det-batch": "second",
    "lists-nested-loops": "second",
    "lists-two-futures": "first",
    "matrix_exponential-expm-batch": "first",
    "ragged_lists-one-block-used": "second",
    "sparse-sparse_tensor_to_dense-none": "first",
    "spectra-eigvals-complex": "first",
    "transcendental-atan2-()-(2,)-float64": "first",
    "transcendental-tanh-(3,)-float64": "first",
}
"""The rows whose derivatives reach kernels that no values do."""

IN_INTEGERS = [
    "elementwise-sign-(4,)-float64",
    "joining-tile-(2, 3)-[3, 2]",
    "lists-gather",
    "padding-constant-(2, 3)-[[1, 0], [2, 3]]",
    "padding-reflect-(2, 3)-[[1, 1], [2, 2]]",
    "partitions-stitch-constant-indices",
    "pooling-max_pool-channels",
    "reordering-reverse",
    "reordering-roll",
    "scattering-gather_nd-(3, 2)-0",
    "scattering-scatters-(4, 2)",
    "scattering-TensorScatterMax",
    "scattering-TensorScatterMin",
    "scattering-TensorScatterMul",
    "segments-unsorted-min-(5, 2)-(5,)",
    "segments-unsorted-prod-(5, 2)-(5,)",
    "slicing-slice",
    "sorting-sort",
    "sources-fill",
    "strides-update",
]
"""Rows of floats that are run with integers too, since their kernels meet none elsewhere."""


def in_integers(row):
    def whole(arrays, scale=1):
        return [np.rint(scale * x).astype(np.int32) if x.dtype.kind == "f" else x for x in arrays]

    return Sample(row.name, row.build, lambda *xs: whole(row.expected(xs)), *whole(row.arrays, 4))


def untaken(make):
    """A row for a kernel that only raises. Its side of the branch is compiled, and not run."""
    return Sample(
        "untaken",
        lambda tf, x: tf.cond(x[0] > 9, lambda: make(x), lambda: x[0]),
        lambda x: x[0],
        numbers(2),
    )


def scatter_into_a_large_variable(updates):
    def build(tf, x):
        return tf.scatter_add(tf.Variable(tf.ones([5000], x.dtype)), [0, 1], x)[:2]

    return Sample("", build, lambda x: 1 + x, updates)


def in_two_blocks(tf, x):
    blocks = tf.TensorArray(x.dtype, 2).split(x, [2, 2])
    return [blocks.concat(), blocks.stack()]


def slope_of_a_long_concat(tf, x):
    joined = tf.TensorArray(x.dtype, 70, infer_shape=False).unstack(x).concat()
    return tf.gradients(joined**2, x)


def slope_of_a_scalar_loop(tf, x):
    _, y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * x[i]), (0, x[0]))
    return tf.gradients(y, x)


BEYOND_THE_TABLE = {
    "records": Sample(
        "", slope_of_a_scalar_loop, lambda x: x[0] * np.array([2 * x[1], x[0]]), numbers(2)
    ),
    "replay-of-integers": Sample(
        "",
        lambda tf, x, n: tf.gradients(tf.recompute_grad(lambda x: x * tf.cast(n, x.dtype))(x), x),
        lambda x, n: n.astype(x.dtype),
        numbers(1, 2),
        [[4, -1]],
    ),
    "counter": Sample("", lambda tf: tf.Variable(1).count_up_to(3), lambda: 1),
    "blocks-of-integers": Sample(
        "",
        in_two_blocks,
        lambda x: [x, x.reshape(2, 2)],
        [4, -1, 7, 0],
    ),
    "journal-of-floats": scatter_into_a_large_variable(numbers(2)),
    "journal-of-integers": scatter_into_a_large_variable([4, -1]),
    "long-range": Sample(
        "",
        lambda tf: [tf.range(2000), tf.range(2000, dtype=tf.float64)],
        lambda: [np.arange(2000, dtype=np.int32), np.arange(2000.0)],
    ),
    "long-concat": Sample("", slope_of_a_long_concat, lambda x: 2 * x, numbers(70, 2)),
    "transposed": Sample(
        "", lambda tf, x: tf.matmul(x, x, transpose_b=True), lambda x: x @ x.T, numbers(8, 9)
    ),
    "unfit-shape": untaken(lambda x: tf.reshape(tf.placeholder_with_default(x, None), [])),
    "uninitialized": untaken(lambda x: x[0] * tf.Variable(np.float64(1), collections=[])),
}
"""Kernels that need state, or more elements than a row of the table has."""

CASES = [
    *((name, row, "values") for name, row in (ROWS | BEYOND_THE_TABLE).items()),
    *((name, row, "float32") for name, row in ROWS.items() if name.startswith(IN_FLOAT32)),
    *((name, ROWS[name], order) for name, order in DERIVATIVES.items()),
    *((f"{name}-in-integers", in_integers(ROWS[name]), "values") for name in IN_INTEGERS),
]


class Library(NamedTuple):
    results: dict
    instructions: list
    """Those that were built as C."""


@pytest.fixture(scope="module")
def library():
    partition, programs = executable.partition, []

    def recorded(program):
        programs.append(partition(program))
        return programs[-1]

    with tf.Graph().as_default(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(toolchain, "_MOST_UNITS", 1)  # Every core has tests to run.
        built = {(row, part): sample_graphs.build(row, "known", [part]) for _, row, part in CASES}
        feeds = {tensor: array for one in built.values() for tensor, array in one.feeds.items()}
        session = tf.Session(backend="native")
        session.run(tf.global_variables_initializer())
        patch.setattr(executable, "partition", recorded)
        results = session.run([one.fetches for one in built.values()], feeds)
    (program,) = programs
    regions = [node for node in walk(program.block.nodes) if isinstance(node, Region)]
    instructions = [node for node in walk(regions) if isinstance(node, Instruction)]
    return Library(dict(zip(built, results, strict=True)), instructions)


@pytest.mark.parametrize(
    ("row", "part"), [pytest.param(row, part, id=f"{name}-{part}") for name, row, part in CASES]
)
def test_the_native_library_gives_what_numpy_does(library, row, part):
    sample_graphs.check(row, library.results[row, part])


def kind_of(node):
    dtypes = [value.spec.dtype for value in (*node.inputs, *node.outputs)]
    return "floats" if any(dtype.is_inexact for dtype in dtypes) else "integers"


def takes_integers(node):
    specs = [value.spec.without_entries() for value in node.inputs]
    specs = [x._replace(dtype=tf.int32) if x.dtype.is_inexact else x for x in specs]
    try:
        return not any(y.dtype.is_inexact for y in node.primitive.outputs(specs, node.attributes))
    except TypeError:
        return False


NEVER_COMPILED = {"Identity", "StopGradient", "Rank"}
"""Each is always replaced by its input, or by a constant."""

ONLY_MEET_FLOATS = {
    *("ListAdd", "ListAddAt", "ListClear", "ListConcatOrZeros", "ListLengths", "ListReadOrEmpty"),
    *("ListReadOrZeros", "SliceAdd", "StridedSliceAdd", "SumPatches", "SumTo"),
    *("ClassesAt", "FixedPower", "MatMulPlus", "Transposed"),
    *("BandFactors", "BandSolve", "SparseSolve", "EachBorderedSolve"),
}
"""Their shape rules would take integers. But they serve derivatives, solvers or steps on floats."""


def test_the_native_library_holds_every_kernel_for_floats_and_for_integers(library):
    nodes = library.instructions
    ours = [d for d in DEFINITIONS.values() if isinstance(d, Primitive) and d.native]
    kernels = {d.name for d in ours if d.native.__module__.startswith("autodiff.")}
    assert kernels - {node.primitive.name for node in nodes} == NEVER_COMPILED

    with_integers = {node.primitive.name for node in nodes if kind_of(node) == "integers"}
    others = [node for node in nodes if node.primitive.name not in with_integers]
    assert {node.primitive.name for node in others if takes_integers(node)} == ONLY_MEET_FLOATS
