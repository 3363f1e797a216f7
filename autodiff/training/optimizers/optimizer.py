"""`Optimizer`: from a loss to gradients, and from gradients to one step of every variable."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType, is_differentiable
from autodiff.base.origins import user_line
from autodiff.gradients.builder import gradients
from autodiff.graph import analysis
from autodiff.graph.building import open_function
from autodiff.graph.definitions import Node
from autodiff.graph.scopes import GraphKeys, control_dependencies, init_scope, name_scope
from autodiff.graph.tensor import Operation, Tensor, number_of
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.arrays.segments import unsorted_segment_sum
from autodiff.ops.arrays.selecting import unique
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.identities import identity
from autodiff.ops.base.shaping import size
from autodiff.ops.state.state import READ, assign_add, handle_of, in_turn
from autodiff.ops.state.variable_collections import trainable_variables
from autodiff.ops.state.variables import Variable
from autodiff.training.optimizers.slots import OptimizerState, listed

__all__ = ["Optimizer"]

Gradient = Tensor | IndexedSlices

_FOR_COMPLEX = " If its own steps are right for complex numbers, have `_valid_dtypes` list those."


class Optimizer(OptimizerState):
    """The base of the optimizers. A subclass says how one variable takes one step.

    It defines `_apply_dense` or `_resource_apply_dense`, and for `IndexedSlices`, `_apply_sparse`
    or `_resource_apply_sparse`. It may define `_create_slots`, `_prepare` and `_finish`.

    >>> class SignDescent(tf.train.Optimizer):
    ...     def _apply_dense(self, grad, var):
    ...         return var.assign_sub(tf.sign(grad))
    >>> w = tf.Variable([5.0, -5.0])
    >>> step = SignDescent(use_locking=False, name="Sign").minimize(w * w)
    >>> w.initializer.run()
    >>> step.run()
    >>> w.eval().tolist()
    [4.0, -4.0]
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("An optimizer needs a name.")
        super().__init__()
        self._use_locking, self._name = use_locking, name

    def get_name(self) -> str:
        return self._name

    @public
    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """Return an op that takes one step down `loss`, and then adds 1 to `global_step`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(gradient is None for gradient, _ in pairs):
            raise ValueError(
                f"No gradients provided for any variable: the loss {loss!r} depends on none of "
                f"{[v.name for _, v in pairs]} through differentiable ops.\n  at {user_line()}"
            )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    @public
    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """Return (gradient or None, variable) for each of `var_list`, or each trainable variable.

        `loss` is a tensor, or a function of nothing that builds one.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                f"gate_gradients must be GATE_NONE, GATE_OP or GATE_GRAPH, not {gate_gradients!r}."
            )
        value = as_tensor(self._call_if_callable(loss))
        if value.dtype.is_complex and grad_loss is None:
            raise TypeError(
                f"The loss {value!r} is complex, so it has no least value. Minimize a real one, "
                f"such as tf.abs(error) ** 2.\n  at {user_line()}"
            )
        self._assert_valid_dtypes([value])
        variables = trainable_variables() if var_list is None else listed(var_list)
        if not variables:
            raise ValueError("No variables to optimize.")
        slopes = map(_apart, gradients(value, variables, [grad_loss]))
        pairs = list(zip(slopes, variables, strict=True))
        connected = [(gradient, v) for gradient, v in pairs if gradient is not None]
        self._assert_valid_dtypes([v for _, v in connected])
        _warn_if_stale(value, [v for _, v in connected if isinstance(v, Variable)])
        return connected if callable(loss) and var_list is None else pairs

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        global_step: Any = None,
        name: str | None = None,
    ) -> Operation:
        """Return an op that steps each variable by its gradient, then adds 1 to `global_step`."""
        pairs = _with_gradients(list(grads_and_vars))
        graph = pairs[0][1].graph
        with graph.as_default():
            steps = [(_as_gradient(gradient, v), v) for gradient, v in pairs]
            with init_scope():
                self._create_slots([v for _, v in steps])
            with name_scope(name, self._name) as scope:
                self._prepare()
                updates = [self._step_variable(gradient, v) for gradient, v in steps]
                done = self._finish(updates, scope if global_step is None else "update")
                if global_step is not None:
                    with control_dependencies([done]):
                        done = assign_add(global_step, 1, name=scope)
        op: Operation = done.op if isinstance(done, Tensor) else done
        graph.add_to_collection(GraphKeys.TRAIN_OP, op)
        return op

    def _step_variable(self, gradient: Gradient, var: Variable) -> Any:
        if var.dtype.is_complex:
            self._assert_valid_dtypes([var])
        with name_scope("update_" + var.op.name), in_turn(var):
            if isinstance(gradient, IndexedSlices):
                rows = gradient.values, var, gradient.indices
                plain = partial(self._apply_sparse_duplicate_indices, gradient, var)
                twin = partial(self._resource_apply_sparse_duplicate_indices, *rows)
                update = self._first_defined("_apply_sparse", plain, twin)
            else:
                plain = partial(self._apply_dense, gradient, var)
                twin = partial(self._resource_apply_dense, gradient, var)
                update = self._first_defined("_apply_dense", plain, twin)
            if update is None:
                raise TypeError(
                    f"{type(self).__name__} returned None for '{var.op.name}', so nothing would "
                    "run. Its _apply methods must return the op that updates the variable."
                )
            if var.constraint is None:
                return update
            with control_dependencies([update]):
                return var.assign(var.constraint(var.read_value()))

    def _first_defined(self, hook: str, plain: Callable[[], Any], twin: Callable[[], Any]) -> Any:
        """Call a hook or its `_resource` twin, whichever was overridden last.

        TensorFlow chooses by the kind of variable, so a subclass may well define only one.
        """

        def depth(name: str) -> int:
            names = {name, name + "_duplicate_indices"}
            return min(k for k, cls in enumerate(type(self).__mro__) if names & vars(cls).keys())

        plain_depth, twin_depth = depth(hook), depth("_resource" + hook)
        if plain_depth != twin_depth:
            return plain() if plain_depth < twin_depth else twin()
        try:
            return plain()
        except NotImplementedError as refusal:
            try:
                return twin()
            except NotImplementedError:
                raise refusal from None

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Make the slots of these variables. This is called outside any loop or branch."""

    def _prepare(self) -> None:
        """Build what the steps of all variables share, such as the learning rate's tensor."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        """Return the op that steps `var`."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_dense.")

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _resource_apply_dense.")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """Return the op that steps `var` by these rows, of which no two have the same index."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_sparse.")

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _resource_apply_sparse.")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        """Like `_apply_sparse`, before the rows with the same index are added up."""
        return self._apply_sparse(_merged(grad), var)

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, handle: Variable, indices: Tensor
    ) -> Any:
        rows = _merged(IndexedSlices(grad, indices))
        return self._resource_apply_sparse(rows.values, handle, rows.indices)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """Return the op of the whole step, given those of its variables."""
        return group(update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[DType]:
        return set(dtypes.FLOATS)

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        for tensor in tensors:
            if tensor.dtype not in self._valid_dtypes():
                valid = ", ".join(sorted(dtype.name for dtype in self._valid_dtypes()))
                advice = _FOR_COMPLEX if tensor.dtype.is_complex else ""
                raise ValueError(
                    f"Invalid type for {tensor!r}. {self._name} takes {valid}.{advice}"
                )

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param


def _warn_if_stale(loss: Tensor, variables: list[Variable]) -> None:
    """Warn if the gradient passes through a read that a loop's iterations do not repeat."""
    loop = next((body for body in open_function(loss.graph).outward() if body.is_loop), None)
    if loop is None:
        return
    path = analysis.between([v.handle for v in variables], [loss], _carries_gradient)
    reads = [op for op in map(analysis.op_of, path) if op.definition is READ]
    if stale := [op for op in reads if not op.body.is_within(loop)]:
        first = min(stale, key=number_of)
        warnings.warn(
            f"The loss {loss!r} uses '{handle_of(first.inputs[0]).op.name}' in a part that was "
            "built outside this loop, so every iteration gets that part's gradient at the same "
            f"weights. Build it in the loop's body.\n  at {user_line()}\n  which uses {first.line}",
            stacklevel=2,
        )


def _carries_gradient(node: Node) -> bool:
    op = analysis.op_of(node)
    return op.type != "StopGradient" and any(is_differentiable(y.dtype) for y in op.outputs)


def _apart(gradient: Gradient | None) -> Gradient | None:
    """A gradient in tensors of its own, so that feeding it changes no other variable's."""
    if isinstance(gradient, IndexedSlices):
        return nest.with_components(
            gradient, [identity(part) for part in nest.components(gradient)]
        )
    return None if gradient is None else identity(gradient)


def _with_gradients(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Variable]]:
    if not pairs:
        raise ValueError("No variables provided. If that was a zip, it may have been used up.")
    present = [(gradient, var) for gradient, var in pairs if gradient is not None]
    if not present:
        raise ValueError(f"No gradients provided for any variable: {[v for _, v in pairs]}.")
    for gradient, var in present:
        if not isinstance(var, Variable):
            raise NotImplementedError(
                f"Cannot update {var!r}: apply_gradients takes pairs of a gradient and then a "
                "variable, or one part of a partitioned variable."
            )
        if isinstance(gradient, IndexedSlices) and var.constraint is not None:
            raise RuntimeError(
                f"'{var.op.name}' has a constraint, which covers all its rows, but a sparse "
                "gradient. Make the gradient dense with tf.convert_to_tensor."
            )
    return present


def _as_gradient(gradient: Any, var: Variable) -> Gradient:
    return gradient if isinstance(gradient, IndexedSlices) else as_tensor(gradient, var.dtype)


def _merged(rows: IndexedSlices) -> IndexedSlices:
    indices, places = unique(rows.indices)
    totals = unsorted_segment_sum(rows.values, places, size(indices))
    return IndexedSlices(totals, indices, rows.dense_shape)
