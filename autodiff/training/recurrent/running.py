"""A cell applied along a batch of sequences, or two cells, one forward and one backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.controlflow.tensor_array import TensorArray
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.bundles import Bundle
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.reordering import reverse, reverse_sequence
from autodiff.ops.arrays.slicing import unstack
from autodiff.ops.base import identities, shaping, sources
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal, where
from autodiff.ops.math.reductions import reduce_max
from autodiff.training.recurrent.cell import batched, check_cell, size_of
from autodiff.training.variables.scopes import variable_scope

__all__ = ["bidirectional_dynamic_rnn", "dynamic_rnn", "static_bidirectional_rnn", "static_rnn"]


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """Return the cell's outputs at every step and its final state, from one `while_loop`.

    Inputs and outputs have the shape [batch, time, ...], or with `time_major` [time, batch, ...],
    and may be nests. Past its `sequence_length`, an example's outputs are zero, its state stays,
    and its inputs play no part in any value or gradient, even if they are NaN.

    >>> x = tf.placeholder(tf.float32, [None, None, 3])
    >>> outputs, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), x, dtype=tf.float32)
    >>> print(outputs.shape, state.shape)
    (?, ?, 5) (?, 5)
    """
    check_cell(cell)
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)):
        inputs = nest.map_structure(lambda x: _sequences(x, time_major), as_tensors(inputs, dtype))
        steps = _common_size(nest.flatten(inputs), 0, "number of time steps")
        batch = _common_size(nest.flatten(inputs), 1, "batch size")
        lengths = _lengths(sequence_length, batch)
        state = _initial_state(cell, initial_state, batch, dtype)
        sizes, dtype = nest.flatten(cell.output_size), _output_dtype(dtype, state)
        shapes = [batched([steps, batch], size) for size in sizes]
        arrays = [_array(shape, steps, dtype, lengths is not None) for shape in shapes]
        limit = steps if lengths is None else minimum(steps, reduce_max(lengths))

        def body(time: Tensor, arrays: list[TensorArray], state: Any) -> list[Any]:
            current = nest.map_structure(lambda x: gather(x, time), inputs)
            output, state = _step(cell, current, state, None if lengths is None else time < lengths)
            pairs = zip(arrays, _checked_output(output, cell.output_size), strict=True)
            return [time + 1, [array.write(time, part) for array, part in pairs], state]

        _, arrays, state = while_loop(
            lambda time, *_: time < limit,
            body,
            [0, arrays, state],
            parallel_iterations=32 if parallel_iterations is None else parallel_iterations,
        )
        # With no steps, the stack cannot tell the batch size.
        outputs = [shaping.reshape(a.stack(), s) for a, s in zip(arrays, shapes, strict=True)]
        outputs = outputs if time_major else list(map(_swapped, outputs))
        return nest.pack_sequence_as(cell.output_size, outputs), state


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Return what `dynamic_rnn` does, for a list of steps that is unrolled into the graph.

    >>> steps = [tf.ones([2, 3])] * 4
    >>> outputs, state = tf.nn.static_rnn(tf.nn.rnn_cell.GRUCell(5), steps, dtype=tf.float32)
    >>> print(len(outputs), outputs[0].shape)
    4 (2, 5)
    """
    check_cell(cell)
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"static_rnn takes a list of steps, not {inputs!r}. Use tf.unstack.")
    if not inputs:
        raise ValueError("static_rnn needs at least one step.")
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)) as opened:
        steps = [as_tensors(step, dtype) for step in inputs]
        batch = _common_size(nest.flatten(steps[0]), 0, "batch size")
        lengths = _lengths(sequence_length, batch)
        state, outputs = _initial_state(cell, initial_state, batch, dtype), []
        for time, step in enumerate(steps):
            output, state = _step(cell, step, state, None if lengths is None else time < lengths)
            outputs.append(output)
            opened.reuse_variables()
        return outputs, state


def _step(cell: Any, inputs: Any, state: Any, is_active: Tensor | None) -> tuple[Any, Any]:
    """One call of the cell, which changes nothing for the examples that have ended."""

    def or_zeros(x: Any) -> Tensor:
        return where(is_active, x, sources.zeros_like(x))

    def or_earlier(new: Any, old: Any) -> Any:
        has_no_rows = old is None or isinstance(old, Bundle) or old.shape.rank == 0
        return new if has_no_rows else where(is_active, new, old)

    # The inputs are selected too: a kernel's gradient would multiply NaN padding by zero.
    result = cell(inputs if is_active is None else nest.map_structure(or_zeros, inputs), state)
    if not isinstance(result, list | tuple) or len(result) != 2:
        raise ValueError(f"A cell must return the pair (output, state), not {result!r}.")
    output, following = result
    if is_active is None:
        return output, following
    following = nest.map_structure(or_earlier, following, state, check_types=False)
    return nest.map_structure(or_zeros, output), following


def as_tensors(values: Any, dtype: Any) -> Any:
    """A nest of tensors. Nested lists that hold only Python numbers are one tensor."""
    leaves = nest.flatten(values)
    if isinstance(values, list) and all(isinstance(leaf, int | float) for leaf in leaves):
        has_floats = dtype is not None and any(isinstance(leaf, float) for leaf in leaves)
        return as_tensor(values, dtypes.as_dtype(dtype) if has_floats else None)
    return nest.map_structure(as_tensor, values)


def _sequences(x: Tensor, time_major: bool) -> Tensor:
    if x.spec.rank is None or x.spec.rank < 2:
        raise ValueError(
            f"The inputs of dynamic_rnn need a known rank, with axes for the batch and for time, "
            f"but got {x!r}."
        )
    return x if time_major else _swapped(x)


def _swapped(x: Tensor) -> Tensor:
    return shaping.transpose(x, [1, 0, *range(2, len(x.shape))])


def _common_size(inputs: list[Tensor], axis: int, what: str) -> int | Tensor:
    if not inputs:
        raise ValueError("A recurrent network needs at least one input.")
    size, *others = [size_of(x, axis) for x in inputs]
    for other in others:
        size = _agreed(size, other, f"the inputs must agree in their {what}")
    return size


def _agreed(a: int | Tensor, b: int | Tensor, message: str) -> int | Tensor:
    """A size that two things must share, checked now if it can be, and else in the run."""
    if isinstance(a, int) and isinstance(b, int):
        if a != b:
            raise ValueError(f"The sizes are {a} and {b}, but {message}.")
        return a
    return require(equal(a, b), as_tensor(a), message)


def _lengths(sequence_length: Any, batch: int | Tensor) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths = cast(sequence_length, dtypes.int32)
    if lengths.spec.rank not in (None, 1):
        raise ValueError(f"sequence_length must be a vector, not {lengths!r}.")
    lengths = identities.with_shape(lengths, (None,))
    count = _agreed(batch, size_of(lengths, 0), "sequence_length must have one for each example")
    # Gathering gives the batch's shape in any case, so that a mismatch is reported by the check.
    return gather(lengths, sources.range(count))


def _initial_state(cell: Any, state: Any, batch: int | Tensor, dtype: Any) -> Any:
    if state is None:
        if dtype is None:
            raise ValueError("Without an initial_state, a recurrent network needs a dtype.")
        if hasattr(cell, "get_initial_state"):
            state = cell.get_initial_state(inputs=None, batch_size=batch, dtype=dtype)
        else:
            state = cell.zero_state(batch, dtype)
    if not nest.is_nested(cell.state_size) and not graph_of(nest.flatten(state)):
        return as_tensor(state, dtype and dtypes.as_dtype(dtype))
    return nest.map_structure(
        lambda x: x if x is None or isinstance(x, Bundle) else as_tensor(x), state
    )


def _output_dtype(dtype: Any, state: Any) -> DType:
    if dtype is not None:
        return dtypes.as_dtype(dtype)
    found: set[DType] = {part.dtype for part in nest.flatten(state) if part is not None}
    if len(found) != 1:
        raise ValueError("The state has no single dtype, so dynamic_rnn needs the outputs' dtype.")
    return found.pop()


def _array(shape: Tensor, steps: int | Tensor, dtype: DType, may_stop_early: bool) -> TensorArray:
    """An array for outputs of this whole shape, with zeros for the steps that may not run."""
    sizes = TensorShape(specs.sizes_from(shape.spec))
    array = TensorArray(dtype, steps, element_shape=sizes[1:])
    return array.unstack(sources.zeros(shape, dtype)) if may_stop_early else array


def _checked_output(output: Any, output_size: Any) -> list[Any]:
    try:
        nest.assert_same_structure(output_size, output, check_types=False)
    except ValueError as error:
        raise ValueError(f"The cell's output must be nested as its output_size. {error}") from None
    parts = list(map(as_tensor, nest.flatten(output)))
    for part, size in zip(parts, nest.flatten(output_size), strict=True):
        if not isinstance(size, Tensor) and not part.shape[1:].is_compatible_with(size):
            raise ValueError(f"The cell's output_size is {size}, but it returned {part!r}.")
    return parts


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """Return the outputs of both directions, in the order of the inputs, and both final states.

    >>> cells = tf.nn.rnn_cell.GRUCell(4), tf.nn.rnn_cell.GRUCell(2)
    >>> outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, tf.ones([1, 5, 3]), dtype=tf.float32)
    >>> print(tf.concat(outputs, 2).shape)
    (1, 5, 6)
    """

    def backward(values: Any) -> Any:
        return nest.map_structure(lambda x: _reversed(x, sequence_length, time_major), values)

    def run(name: str, cell: Any, inputs: Any, state: Any) -> tuple[Any, Any]:
        return dynamic_rnn(
            cell, inputs, sequence_length, state, dtype, time_major=time_major, scope=name
        )

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        inputs = as_tensors(inputs, dtype)
        outputs_fw, state_fw = run("fw", cell_fw, inputs, initial_state_fw)
        outputs_bw, state_bw = run("bw", cell_bw, backward(inputs), initial_state_bw)
        return (outputs_fw, backward(outputs_bw)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """Return a list of both directions' outputs side by side, and then each one's final state.

    >>> cells, steps = [tf.nn.rnn_cell.GRUCell(n) for n in (4, 2)], [tf.ones([1, 3])] * 5
    >>> print(tf.nn.static_bidirectional_rnn(*cells, steps, dtype=tf.float32)[0][0].shape)
    (1, 6)
    """

    def backward(steps: Sequence[Any]) -> list[Any]:
        if sequence_length is None:
            return list(reversed(steps))
        parts = zip(*(nest.flatten(as_tensors(step, dtype)) for step in steps), strict=True)
        turned = [unstack(_reversed(stack(part), sequence_length, True)) for part in parts]
        like = as_tensors(steps[0], dtype)
        return [nest.pack_sequence_as(like, step) for step in zip(*turned, strict=True)]

    def side_by_side(*pair: Any) -> Any:
        return nest.map_structure(lambda *parts: concat(parts, 1), *pair)

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        outputs_fw, state_fw = static_rnn(
            cell_fw, inputs, initial_state_fw, dtype, sequence_length, "fw"
        )
        outputs_bw, state_bw = static_rnn(
            cell_bw, backward(inputs), initial_state_bw, dtype, sequence_length, "bw"
        )
        return list(map(side_by_side, outputs_fw, backward(outputs_bw))), state_fw, state_bw


def _reversed(x: Tensor, lengths: Any, time_major: bool) -> Tensor:
    time, batch = (0, 1) if time_major else (1, 0)
    if lengths is None:
        return reverse(x, [time])
    return reverse_sequence(x, lengths, seq_axis=time, batch_axis=batch)
