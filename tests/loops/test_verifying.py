import pytest

import autodiff as tf
from autodiff.loops import statements
from autodiff.loops.expressions import Apply, Literal, Register, add, reinterpret
from autodiff.loops.functions import sqrt
from autodiff.loops.procedures import procedure
from autodiff.loops.verifying import verify
from autodiff.loops.writer import Writer


def out_of_its_loop(writer, x, n):
    with writer.loop(3):
        inner = writer.compute(x)
    writer.compute(inner)


def setting_what_is_shared(writer, x, n):
    with writer.tasks(4):
        writer.assign(x, 1)


def failing_in_a_task(writer, x, n):
    with writer.tasks(4):
        writer.require(x > 0, "no")


def in_a_chunk(mistake):
    def write(writer, x, n):
        writer.block.append(chunks := statements.Chunks([], Register(tf.int64), 4))
        with writer.into(chunks.body):
            writer.require(x > 0, "a chunk may fail")
            mistake(writer, x, n)

    return write


def branching_on_a_float(writer, x, n):
    with writer.when(x):
        pass


@procedure()
def without_a_result(writer, x):
    writer.compute(x)


@procedure()
def with_a_mistake(writer, x):
    return x & x


MISTAKES = {
    r"\+\(float32, int32\) does not give": lambda w, x, n: w.compute(x + n),
    r"sqrt\(int32\) does not give": lambda w, x, n: w.compute(sqrt(n)),
    r"does not give float64": lambda w, x, n: w.compute(Apply(add, (x, x), tf.float64)),
    r"reinterpret\(float32\)": lambda w, x, n: w.compute(reinterpret(x, tf.int64)),
    "0.5 is no int32": lambda w, x, n: w.compute(n * 0.5),
    "int32 x1 stands for float32": lambda w, x, n: w.block.append(statements.Assign(x, n)),
    "x4 stands for float32 x1": lambda w, x, n: w.assign(x, Literal(0, x.dtype, 4)),
    "declared twice": lambda w, x, n: w.block.append(statements.Assign(x, x, declares=True)),
    "not in scope": out_of_its_loop,
    "sets a register that it shares": setting_what_is_shared,
    "may not fail": failing_in_a_task,
    "a task sets a register": in_a_chunk(lambda w, x, n: w.assign(x, 1)),
    "a task or a procedure may not": in_a_chunk(failing_in_a_task),
    "may not start chunks": in_a_chunk(in_a_chunk(lambda w, x, n: None)),
    "stands for bool": branching_on_a_float,
    "has no bound": lambda w, x, n: w.room(x.dtype, w.variable(n)),
    "a detail is no integer": lambda w, x, n: w.require(x > 0, "{}", x),
    "stands for nothing": lambda w, x, n: w.give(x),
    "borrows what it may not": lambda w, x, n: w.pointer(n.dtype, w.room(x.dtype, 2)),
    "in a nest": lambda w, x, n: w.block.append(statements.Reduce(x, x, statements.ADDING)),
    "does not end with its result": lambda w, x, n: w.compute(without_a_result(x)),
    r"&\(float32, float32\)": lambda w, x, n: w.compute(with_a_mistake(x)),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_refused_with_its_cause(cause):
    writer = Writer()
    x, n = writer.compute(1, tf.float32), writer.compute(1, tf.int32)
    verify(writer.block)
    MISTAKES[cause](writer, x, n)
    with pytest.raises(AssertionError, match=cause):
        verify(writer.block)
