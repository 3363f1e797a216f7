"""TensorFlow's optimizers, each as its formula.

A formula is written once, in terms of the reads and writes of a region: the part of a variable, and
of its slots, that a gradient covers. That is all of it, or some rows.

A complex variable takes the formula twice, as its real and its imaginary part would if each were a
variable. So a slot that holds squares has those of the two parts, and not complex squares.

The attributes that hold settings have TensorFlow's names, which subclasses and scripts rely on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.origins import user_line
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Operation, Tensor, tensor_of
from autodiff.ops.arrays.indexing import IndexedSlices, gather, most_repeats
from autodiff.ops.arrays.segments import unsorted_segment_sum
from autodiff.ops.arrays.sorting import searchsorted, sort
from autodiff.ops.base.complex_numbers import PAIR, imag, real
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.effects import group, require
from autodiff.ops.base.elementwise import cast, square
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import shape, size
from autodiff.ops.math.reductions import accumulating_dtype
from autodiff.ops.math.transcendental import sqrt
from autodiff.ops.state.variable_writes import scatter_sub, scatter_update
from autodiff.ops.state.variables import Variable
from autodiff.training.optimizers.optimizer import Optimizer

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "RMSPropOptimizer",
]


class Whole:
    def __init__(self, gradient: Tensor, variable: Variable) -> None:
        self.gradient = _fitted(gradient, shape(variable), variable)

    def read(self, variable: Variable) -> Tensor:
        return variable.read_value()

    def write(self, variable: Variable, value: Tensor) -> Tensor:
        written: Tensor = variable.assign(value)
        return written


class Rows:
    """Each of the rows with the same index gets their total, and so writes the same result.

    Leaving the repeats in keeps every shape static, so that the step compiles to C.
    """

    def __init__(self, gradient: IndexedSlices, variable: Variable) -> None:
        self.indices = with_shape(gradient.indices, (None,))
        values = fitted_rows(gradient, variable)
        groups = searchsorted(sort(self.indices), self.indices)
        totals = gather(unsorted_segment_sum(values, groups, size(groups)), groups)
        self.gradient = with_shape(totals, values.spec.shape)

    def read(self, variable: Variable) -> Tensor:
        return gather(variable, self.indices)

    def write(self, variable: Variable, value: Tensor) -> Tensor:
        return scatter_update(variable, self.indices, value)


class Part:
    """The real or the imaginary parts of a region."""

    def __init__(self, region: Whole | Rows, take: Callable[[Tensor], Tensor]) -> None:
        self._region, self._take = region, take
        self.gradient = take(region.gradient)

    def read(self, variable: Variable) -> Tensor:
        return self._take(self._region.read(variable))


Region = Whole | Rows | Part

_STEPPING_HOOKS = {
    prefix + name
    for prefix in ("", "_resource")
    for name in ("_apply_dense", "_apply_sparse", "_apply_sparse_duplicate_indices")
}


def fitted_rows(gradient: IndexedSlices, variable: Variable) -> Tensor:
    """The gradient's values, checked to be a row of the variable for each index."""
    sizes = concat([shape(gradient.indices), shape(variable)[1:]], 0)
    return _fitted(gradient.values, sizes, variable)


def _fitted(gradient: Tensor, sizes: Tensor, variable: Variable) -> Tensor:
    """The gradient, checked for its sizes, since the formulas would quietly broadcast it."""
    wanted = sizes.spec.as_sizes
    problem = f"The gradient {gradient!r} does not fit {variable!r}:"
    if gradient.dtype is not variable.dtype:
        raise TypeError(f"{problem} the dtypes must be equal.\n  at {user_line()}")
    if not specs.compatible(gradient.spec.shape, wanted):
        needed = specs.describe_shape(wanted)
        raise ValueError(f"{problem} it must have the shape {needed}.\n  at {user_line()}")
    gradient = with_shape(gradient, wanted)
    if wanted is not None and None not in wanted:
        return gradient
    # With the rank in front, shapes of two ranks cannot pass by broadcasting.
    found, expected = (concat([[size(s)], s], 0) for s in (shape(gradient), sizes))
    message = f"the gradient of '{variable.op.name}' has the wrong shape"
    return require(equal(found, expected), gradient, message)


class _Formula(Optimizer):
    """An optimizer whose dense and sparse steps are one formula."""

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        """What to subtract from the variable, and the new value of each slot, in a region."""
        raise NotImplementedError

    def _step_variable(self, gradient: Tensor | IndexedSlices, var: Variable) -> Any:
        # In an integer dtype, the learning rate would be cut to 0.
        self._assert_valid_dtypes([var])
        return super()._step_variable(gradient, var)

    def _valid_dtypes(self) -> set[DType]:
        # A subclass's own step may square a gradient, which for a complex one is no size.
        subclasses = [cls for cls in type(self).__mro__ if cls not in _Formula.__mro__]
        has_own_step = any(_STEPPING_HOOKS & vars(cls).keys() for cls in subclasses)
        return set(dtypes.FLOATS if has_own_step else dtypes.INEXACT)

    def _change_by_parts(
        self, region: Whole | Rows, var: Variable
    ) -> tuple[Tensor, dict[str, Tensor]]:
        (x, xs), (y, ys) = (self._change(Part(region, take), var) for take in (real, imag))
        return PAIR(x, y), {name: PAIR(xs[name], ys[name]) for name in xs}

    def _apply_in(self, region: Whole | Rows, var: Variable) -> Operation:
        step, slots = (self._change_by_parts if var.dtype.is_complex else self._change)(region, var)
        writes = [region.write(self.get_slot(var, name), value) for name, value in slots.items()]
        return group(writes, region.write(var, region.read(var) - step))

    def _apply_rows(self, grad: IndexedSlices, var: Variable) -> Operation:
        return self._apply_in(Rows(grad, var), var)

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        return self._apply_in(Whole(grad, var), var)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Any:
        return self._apply_in(Whole(grad, handle), handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._apply_rows(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        return self._apply_rows(IndexedSlices(grad, indices), handle)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        # Only a subclass's own `_apply_sparse` needs unique indices, whose number is not static.
        if type(self)._apply_sparse is _Formula._apply_sparse:
            return self._apply_rows(grad, var)
        return super()._apply_sparse_duplicate_indices(grad, var)

    def _setting(self, value: Any, name: str) -> Tensor:
        tensor = convert_to_tensor(self._call_if_callable(value), name=name)
        if tensor.spec.rank not in (None, 0):
            raise ValueError(
                f"The {name} of {self._name} must be a scalar, not {tensor!r}.\n  at {user_line()}"
            )
        if tensor.dtype.is_complex:
            raise TypeError(
                f"The {name} of {self._name} must be real, not {tensor!r}.\n  at {user_line()}"
            )
        return with_shape(tensor, ())


def _like(var: Variable, *settings: Any) -> list[Tensor]:
    return [cast(setting, var.dtype.real_dtype) for setting in settings]


def _toward(average: Tensor, value: Tensor, decay: Tensor) -> Tensor:
    """The next value of an exponential moving average."""
    return average + (value - average) * (1 - decay)


class GradientDescentOptimizer(_Formula):
    """Steps by `learning_rate * gradient`.

    >>> w = tf.Variable(4.0)
    >>> step = tf.train.GradientDescentOptimizer(0.25).minimize(w * w)
    >>> w.initializer.run()
    >>> step.run()
    >>> print(w.eval())
    2.0
    """

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        (rate,) = _like(var, self._learning_rate_tensor)
        return rate * region.gradient, {}

    def _apply_rows(self, grad: IndexedSlices, var: Variable) -> Operation:
        if accumulating_dtype(var.dtype, most_repeats(grad.indices)) is not var.dtype:
            return super()._apply_rows(grad, var)
        # The step is linear in the gradient, so a few rows with one index need no adding up.
        step = cast(self._learning_rate_tensor, var.dtype) * fitted_rows(grad, var)
        return scatter_sub(var, grad.indices, step).op


class MomentumOptimizer(_Formula):
    """Steps along a decaying sum of gradients. With `use_nesterov`, it looks one step ahead.

    >>> w = tf.Variable(0.0)
    >>> step = tf.train.MomentumOptimizer(1.0, momentum=0.5).minimize(-w)
    >>> tf.global_variables_initializer().run()
    >>> step.run(), step.run(), float(w.eval())
    (None, None, 2.5)
    """

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum = learning_rate, momentum
        self._use_nesterov = use_nesterov

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._momentum_tensor = self._setting(self._momentum, "momentum")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        rate, momentum = _like(var, self._learning_rate_tensor, self._momentum_tensor)
        velocity = region.read(self.get_slot(var, "momentum")) * momentum + region.gradient
        direction = velocity * momentum + region.gradient if self._use_nesterov else velocity
        return rate * direction, {"momentum": velocity}


class AdagradOptimizer(_Formula):
    """Divides each element's step by the root of the sum of its squared gradients so far.

    >>> w = tf.Variable(0.0)
    >>> step = tf.train.AdagradOptimizer(5.0, initial_accumulator_value=9.0).minimize(-4 * w)
    >>> tf.global_variables_initializer().run()
    >>> step.run()
    >>> print(w.eval())
    4.0
    """

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if not initial_accumulator_value > 0:
            raise ValueError(
                f"initial_accumulator_value must be positive, not {initial_accumulator_value}."
            )
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        (rate,) = _like(var, self._learning_rate_tensor)
        total = region.read(self.get_slot(var, "accumulator")) + square(region.gradient)
        return rate * region.gradient / sqrt(total), {"accumulator": total}


class AdadeltaOptimizer(_Formula):
    """Scales each gradient by the ratio of the recent steps' size to the recent gradients'.

    >>> optimizer = tf.train.AdadeltaOptimizer(1.0)
    >>> step = optimizer.minimize(tf.square(tf.Variable(1.0)))
    >>> optimizer.get_slot_names()
    ['accum', 'accum_update']
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._rho, self._epsilon = learning_rate, rho, epsilon

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "accum", self._name)
            self._zeros_slot(var, "accum_update", self._name)

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "lr")
        self._rho_t = self._setting(self._rho, "rho")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        rate, rho, epsilon = _like(var, self._lr_t, self._rho_t, self._epsilon_t)
        slopes = _toward(region.read(self.get_slot(var, "accum")), square(region.gradient), rho)
        steps = region.read(self.get_slot(var, "accum_update"))
        step = sqrt(steps + epsilon) / sqrt(slopes + epsilon) * region.gradient
        return rate * step, {"accum": slopes, "accum_update": _toward(steps, square(step), rho)}


class RMSPropOptimizer(_Formula):
    """Divides each gradient by its recent root mean square, or if `centered`, its deviation.

    >>> optimizer = tf.train.RMSPropOptimizer(0.01, centered=True)
    >>> step = optimizer.minimize(tf.square(tf.Variable(1.0)))
    >>> optimizer.get_slot_names()
    ['mg', 'momentum', 'rms']
    """

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum = learning_rate, decay, momentum
        self._epsilon, self._centered = epsilon, centered

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, 1, "rms", self._name)
            if self._centered:
                self._zeros_slot(var, "mg", self._name)
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._decay_tensor = self._setting(self._decay, "decay")
        self._momentum_tensor = self._setting(self._momentum, "momentum")
        self._epsilon_tensor = self._setting(self._epsilon, "epsilon")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        rate, decay = _like(var, self._learning_rate_tensor, self._decay_tensor)
        momentum, epsilon = _like(var, self._momentum_tensor, self._epsilon_tensor)
        spread = _toward(region.read(self.get_slot(var, "rms")), square(region.gradient), decay)
        slots = {"rms": spread}
        if self._centered:
            slots["mg"] = _toward(region.read(self.get_slot(var, "mg")), region.gradient, decay)
            spread = spread - square(slots["mg"])
        carried = region.read(self.get_slot(var, "momentum")) * momentum
        step = carried + rate * region.gradient / sqrt(spread + epsilon)
        return step, {**slots, "momentum": step}


class AdamOptimizer(_Formula):
    """Steps by the recent mean of each gradient over its recent root mean square.

    As in TensorFlow, `epsilon` is added before the correction for bias, and a sparse gradient
    moves every row.

    >>> optimizer = tf.train.AdamOptimizer()
    >>> step = optimizer.minimize(tf.square(tf.Variable(1.0, name="w")))
    >>> [v.op.name for v in optimizer.variables()]
    ['beta1_power', 'beta2_power', 'w/Adam', 'w/Adam_1']
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon

    def _get_beta_accumulators(self) -> tuple[Variable, Variable]:
        first, second = map(self._get_non_slot_variable, ("beta1_power", "beta2_power"))
        return first, second

    def _create_slots(self, var_list: list[Variable]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", var_list[0])
        self._create_non_slot_variable(self._beta2, "beta2_power", var_list[0])
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "learning_rate")
        self._beta1_t = self._setting(self._beta1, "beta1")
        self._beta2_t = self._setting(self._beta2, "beta2")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _change(self, region: Region, var: Variable) -> tuple[Tensor, dict[str, Tensor]]:
        rate, epsilon = _like(var, self._lr_t, self._epsilon_t)
        beta1, beta2 = _like(var, self._beta1_t, self._beta2_t)
        power1, power2 = _like(var, *self._get_beta_accumulators())
        m = _toward(region.read(self.get_slot(var, "m")), region.gradient, beta1)
        v = _toward(region.read(self.get_slot(var, "v")), square(region.gradient), beta2)
        corrected = rate * sqrt(1 - power2) / (1 - power1)
        return corrected * m / (sqrt(v) + epsilon), {"m": m, "v": v}

    def _apply_rows(self, grad: IndexedSlices, var: Variable) -> Operation:
        dense = tensor_of(IndexedSlices(fitted_rows(grad, var), grad.indices, shape(var)))
        return self._apply_in(Whole(dense, var), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        pairs = zip(self._get_beta_accumulators(), (self._beta1_t, self._beta2_t), strict=True)
        with control_dependencies(update_ops):
            return group([power.assign(power * beta) for power, beta in pairs], name=name_scope)
