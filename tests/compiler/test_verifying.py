from dataclasses import replace

import numpy as np
import pytest

import autodiff as tf
from autodiff.base.origins import Line, Origin
from autodiff.base.specs import Spec
from autodiff.compiler import pipeline
from autodiff.compiler.intrinsics import COPY
from autodiff.compiler.program import (
    Block,
    Branch,
    Loop,
    Program,
    Region,
    Value,
    constant,
    instruction,
)
from autodiff.compiler.verifying import verify
from autodiff.ops.arrays.subscripts import STRIDED_SLICE_ADD
from autodiff.ops.base.elementwise import ADD, NEG
from autodiff.ops.base.shaping import TRANSPOSE
from autodiff.ops.lists.lists import LIST_APPEND, LIST_NEW

HERE = Origin("here", "Test", Line("", 0))
PAIR, BOOL = Spec(tf.float64, (2,)), Spec(tf.bool, ())
X, FLAG, TRIPLE, INTEGERS = map(Value, (PAIR, BOOL, PAIR.like((3,)), Spec(tf.int32, (2,))))
FLAGS = Value(BOOL.like((2,)))


def program(nodes, *results, mutable=()):
    feeds, block = (X, FLAG, TRIPLE, INTEGERS, FLAGS), Block(tuple(nodes), results)
    return Program(feeds, (), (), block, mutable=frozenset(mutable), is_specialized=True)


def op(primitive, *inputs, **attributes):
    node = instruction(primitive, inputs, HERE, **attributes)
    return node, node.outputs[0]


def update(target, operand=X):
    return op(STRIDED_SLICE_ADD, target, operand, key=(Ellipsis,))


def loop(first, state, nodes, following, test=(), condition=FLAG):
    blocks = Block(tuple(test), (condition,)), Block(tuple(nodes), tuple(following))
    return Loop((first,), (Value(state.spec),), HERE, blocks, (state,), state)


def branch(nodes, given, otherwise=(X,), condition=FLAG):
    blocks = Block(tuple(nodes), (given,)), Block((), otherwise)
    return Branch((condition,), (Value(PAIR),), HERE, blocks)


def region(inputs, nodes, *outputs):
    return Region(inputs, outputs, HERE, (Block(tuple(nodes), outputs),))


MAKE_A, A = op(NEG, X)
MAKE_B, B = op(NEG, A)
STATE = Value(PAIR)
UPDATE_A, NEW_A = update(A)
UPDATE_STATE, NEW_STATE = update(STATE)
VIEW_A, VIEW = op(TRANSPOSE, A, constant(np.array([0], np.int32)))
MAKE_LIST, LIST = op(LIST_NEW, constant(np.array(0, np.int32)), dtype=tf.float64, depth=1)
IDLE = loop(X, STATE, [], [STATE])
CHOICE = branch([MAKE_A], A)

BROKEN_FORMS = [
    ("v5 is set twice", program([MAKE_A, MAKE_A], A)),
    ("v5 is used where it is not set", program([MAKE_B, MAKE_A], B)),
    ("not set, in the program's results", program([], A)),
    ("not set", program([], Value(PAIR._replace(blank=True)))),
    ("not set", program([CHOICE], A)),
    ("not set", program([branch([MAKE_A], A, otherwise=(A,))])),
    ("not set", program([loop(X, STATE, [MAKE_A], [A])], A)),
    ("not set", program([IDLE], STATE)),
    ("not set", program([loop(X, STATE, [MAKE_A], [A], test=[MAKE_B])])),
    ("not set", program([region((), [MAKE_A], A)], A)),
    ("not set", program([region((X,), [MAKE_A, MAKE_B], B)], A)),
    ("whose results are its outputs", program([replace(region((X,), [MAKE_A], A), outputs=(B,))])),
    ("outputs of Neg must be 1 values, not 2", program([replace(MAKE_A, outputs=(A, B))])),
    (r"must be float64 \(3,\), but v5 is", program([replace(MAKE_A, inputs=(TRIPLE,))])),
    ("outputs of Neg must be int32", program([replace(MAKE_A, inputs=(INTEGERS,))])),
    ("do not broadcast", program([replace(op(ADD, X, X)[0], inputs=(X, TRIPLE))])),
    ("first state must be float64", program([loop(INTEGERS, STATE, [], [STATE])])),
    ("next state must be float64", program([loop(X, STATE, [], [TRIPLE])])),
    ("is list of float64", program([MAKE_LIST, loop(X, STATE, [], [LIST])])),
    ("next state must be 1 values, not 2", program([loop(X, STATE, [], [X, X])])),
    ("last state must be 1 values, not 0", program([replace(IDLE, outputs=())])),
    ("the iteration, v0, is not in the state", program([replace(IDLE, iteration=X)])),
    ("condition must be bool", program([loop(X, STATE, [], [STATE], condition=FLAGS)])),
    ("condition must be bool", program([branch([], X, condition=constant(np.array(1.0)))])),
    ("results must be float64", program([branch([], TRIPLE)])),
    ("results must be 1 values, not 0", program([branch([], X, otherwise=())])),
    ("must have 2 sides", program([replace(CHOICE, blocks=CHOICE.blocks[:1])])),
]

BROKEN_OWNERSHIP = [
    ("the caller's", program([update(X)[0]], mutable=[X])),
    ("is not mutable", program([MAKE_A, MAKE_B, UPDATE_A], mutable=[B])),
    ("after its memory was consumed", program([MAKE_A, UPDATE_A, MAKE_B], mutable=[A])),
    ("after its memory was consumed", program([MAKE_A, UPDATE_A], A, mutable=[A])),
    ("after its memory was consumed", program([MAKE_A, update(A, A)[0]], mutable=[A])),
    ("after its memory was", program([MAKE_A, branch([UPDATE_A], NEW_A), MAKE_B], mutable=[A])),
    ("after its memory was", program([MAKE_A, VIEW_A, UPDATE_A, op(COPY, VIEW)[0]], mutable=[A])),
    (
        "after its memory was consumed",
        program([MAKE_A, loop(A, STATE, [MAKE_B], [B])], mutable=[A, B, STATE]),
    ),
    (
        "after its memory was consumed",
        program(
            [MAKE_A, loop(A, STATE, [], [NEW_STATE], test=[UPDATE_STATE])],
            mutable=[A, STATE, NEW_STATE],
        ),
    ),
    ("needs it again", program([MAKE_A, loop(X, STATE, [UPDATE_A], [NEW_A])], mutable=[A])),
    ("shares the memory of a mutable", program([MAKE_A, VIEW_A, UPDATE_A], VIEW, mutable=[A])),
    ("may be a view", program([MAKE_A, VIEW_A, update(VIEW)[0]], mutable=[VIEW])),
    ("shares the memory of v5!", program([MAKE_A, branch([], A), UPDATE_A], mutable=[A])),
    ("a list shares", program([MAKE_A, MAKE_LIST, op(LIST_APPEND, LIST, A)[0]], mutable=[A, LIST])),
    ("is mutable, but v6 is not", program([IDLE], mutable=IDLE.outputs)),
]


@pytest.mark.parametrize(("cause", "broken"), [*BROKEN_FORMS, *BROKEN_OWNERSHIP])
def test_a_broken_program_is_refused_with_the_cause(cause, broken):
    with pytest.raises(AssertionError, match=cause):
        verify(broken)


def test_shapes_that_do_not_fit_are_left_for_specializing_to_report():
    unfit = program([replace(op(ADD, X, X)[0], inputs=(X, TRIPLE))])
    assert pipeline.observed("lower", replace(unfit, is_specialized=False)).block is unfit.block


def test_the_pass_that_broke_a_program_is_named_only_when_the_setting_asks(monkeypatch):
    def reverse(sound):
        return sound.with_block(sound.block._replace(nodes=sound.block.nodes[::-1]))

    sound = program([MAKE_A, MAKE_B], B)
    with pytest.raises(AssertionError, match=r"(?s)After reverse: v5 is used.*= Neg\(v5\)"):
        pipeline.run_pass(reverse, sound)
    monkeypatch.delenv("AUTODIFF_STAGES")
    assert pipeline.run_pass(reverse, sound).block.nodes == (MAKE_B, MAKE_A)
