"""Ways to make small programs, and to look inside them."""

import autodiff as tf
from autodiff.compiler.lowering import lower
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.pipeline import optimize, run_pass
from autodiff.compiler.program import Instruction, Loop, walk
from tests.samples import listed


def fed(*shape, dtype=tf.float64):
    return tf.placeholder(dtype, shape)


def lowered(fetches):
    """The program that is fed all the graph's placeholders, in the order they were built."""
    graph = tf.get_default_graph()
    feeds = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
    return lower(graph, listed(fetches), feeds)


def _shapes(program):
    return [v.spec.shape for v in program.feeds], [v.value.spec.shape for v in program.variables]


def specialized(fetches, *shapes, variables=None):
    """For these shapes of the feeds and the variables, or else for those they were built with."""
    program = lowered(fetches)
    built_feeds, built_variables = _shapes(program)
    return run_pass(specialize, program, shapes or built_feeds, variables or built_variables)


def after(*passes, of):
    """The specialized program for the fetches `of`, after these passes, each of them verified."""
    program = specialized(of)
    for step in (drop_dead_code, *passes):
        program = run_pass(step, program)
    return program


def optimized(fetches):
    program = lowered(fetches)
    return optimize(program, *_shapes(program))


def names(program_or_nodes):
    """The type of each instruction, at any depth."""
    nodes = getattr(getattr(program_or_nodes, "block", None), "nodes", program_or_nodes)
    return [node.primitive.name for node in walk(nodes) if isinstance(node, Instruction)]


def loops(program):
    return [node for node in walk(program.block.nodes) if isinstance(node, Loop)]


def only_loop(program):
    (loop,) = loops(program)
    return loop


def three_times(step, *state):
    return tf.while_loop(lambda i, *_: i < 3, lambda i, *s: (i + 1, *step(*s)), (0, *state))[1:]
