"""Symbolic automatic differentiation with TensorFlow 1's graph API: `import autodiff as tf`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from autodiff.api import hooks as _hooks
from autodiff.api.configuration import *
from autodiff.api.namespaces import publish as _publish
from autodiff.api.version import *
from autodiff.base import errors as errors
from autodiff.base import nest as nest
from autodiff.base.dtypes import *
from autodiff.base.errors import OpError as OpError
from autodiff.base.shapes import Dimension as Dimension
from autodiff.base.shapes import TensorShape as TensorShape
from autodiff.base.shapes import dimension_at_index as dimension_at_index
from autodiff.base.shapes import dimension_value as dimension_value
from autodiff.controlflow.cond import *
from autodiff.controlflow.functional import *
from autodiff.controlflow.recomputing import *
from autodiff.controlflow.tensor_array import *
from autodiff.controlflow.while_loop import *
from autodiff.gradients.builder import *
from autodiff.gradients.custom import *
from autodiff.gradients.registry import *
from autodiff.gradients.registry import NoGradient as no_gradient
from autodiff.graph.defaults import get_default_graph as get_default_graph
from autodiff.graph.defaults import reset_default_graph as reset_default_graph
from autodiff.graph.hooks import Hooks as _Hooks
from autodiff.graph.hooks import install as _install
from autodiff.graph.scopes import *
from autodiff.graph.tensor import Graph as Graph
from autodiff.graph.tensor import Operation as Operation
from autodiff.graph.tensor import Tensor as Tensor
from autodiff.ops.arrays.counting import *
from autodiff.ops.arrays.indexing import *
from autodiff.ops.arrays.interpolation import *
from autodiff.ops.arrays.padding import *
from autodiff.ops.arrays.patterns import *
from autodiff.ops.arrays.patterns import linspace as lin_space
from autodiff.ops.arrays.reordering import *
from autodiff.ops.arrays.reordering import reverse as reverse_v2
from autodiff.ops.arrays.scattering import *
from autodiff.ops.arrays.scattering import tensor_scatter_nd_add as tensor_scatter_add
from autodiff.ops.arrays.scattering import tensor_scatter_nd_sub as tensor_scatter_sub
from autodiff.ops.arrays.scattering import tensor_scatter_nd_update as tensor_scatter_update
from autodiff.ops.arrays.segments import *
from autodiff.ops.arrays.selecting import *
from autodiff.ops.arrays.slicing import *
from autodiff.ops.arrays.sorting import *
from autodiff.ops.arrays.strides import *
from autodiff.ops.arrays.subscripts import *
from autodiff.ops.base.broadcasting import *
from autodiff.ops.base.casts import *
from autodiff.ops.base.complex_numbers import *
from autodiff.ops.base.conversion import *
from autodiff.ops.base.conversion import get_static_value as constant_value
from autodiff.ops.base.effects import *
from autodiff.ops.base.elementwise import *
from autodiff.ops.base.gating import *
from autodiff.ops.base.identities import *
from autodiff.ops.base.joining import *
from autodiff.ops.base.logic import *
from autodiff.ops.base.shaping import *
from autodiff.ops.base.sources import *
from autodiff.ops.linalg.decompositions import *
from autodiff.ops.linalg.diagonals import *
from autodiff.ops.linalg.einsum import *
from autodiff.ops.linalg.matrices import *
from autodiff.ops.linalg.norms import *
from autodiff.ops.linalg.orthogonal import *
from autodiff.ops.linalg.principal import *
from autodiff.ops.linalg.products import *
from autodiff.ops.linalg.products import matvec as matvec
from autodiff.ops.linalg.solving import *
from autodiff.ops.linalg.spectra import *
from autodiff.ops.math.cumulative import *
from autodiff.ops.math.division import *
from autodiff.ops.math.extremes import *
from autodiff.ops.math.guarded import *
from autodiff.ops.math.incomplete import *
from autodiff.ops.math.reductions import *
from autodiff.ops.math.rounding import *
from autodiff.ops.math.special import *
from autodiff.ops.math.transcendental import *
from autodiff.ops.math.zeta import *
from autodiff.ops.outside.assertions import *
from autodiff.ops.outside.callbacks import *
from autodiff.ops.outside.checks import *
from autodiff.ops.outside.printing import *
from autodiff.ops.random.gamma import *
from autodiff.ops.random.random import *
from autodiff.ops.random.sampling import *
from autodiff.ops.signal.fourier import fft as fft
from autodiff.ops.signal.fourier import fft2d as fft2d
from autodiff.ops.signal.fourier import fft3d as fft3d
from autodiff.ops.signal.fourier import ifft as ifft
from autodiff.ops.signal.fourier import ifft2d as ifft2d
from autodiff.ops.signal.fourier import ifft3d as ifft3d
from autodiff.ops.sparse.sparse import *
from autodiff.ops.sparse.sparse_arithmetic import *
from autodiff.ops.sparse.sparse_tensor import *
from autodiff.ops.state.partitioned_variables import *
from autodiff.ops.state.state import *
from autodiff.ops.state.variable_collections import *
from autodiff.ops.state.variable_writes import *
from autodiff.ops.state.variables import *
from autodiff.ops.strings.string_patterns import *
from autodiff.ops.strings.strings import *
from autodiff.training.variables.initializers import *
from autodiff.training.variables.partitioners import *
from autodiff.training.variables.scopes import *
from autodiff.training.variables.sharing import *

__version__ = "0.1.0"
newaxis = None

_provided: _Hooks[Tensor] = _hooks
_install(_provided)

if _TYPE_CHECKING:
    from autodiff.api import app as app
    from autodiff.api import compat as compat
    from autodiff.api import config as config
    from autodiff.api import contrib as contrib
    from autodiff.api import data as data
    from autodiff.api import debugging as debugging
    from autodiff.api import dtypes as dtypes
    from autodiff.api import flags as flags
    from autodiff.api import gfile as gfile
    from autodiff.api import initializers as initializers
    from autodiff.api import io as io
    from autodiff.api import keras as keras
    from autodiff.api import layers as layers
    from autodiff.api import linalg as linalg
    from autodiff.api import logging as logging
    from autodiff.api import lookup as lookup
    from autodiff.api import losses as losses
    from autodiff.api import manip as manip
    from autodiff.api import math as math
    from autodiff.api import metrics as metrics
    from autodiff.api import nn as nn
    from autodiff.api import random as random
    from autodiff.api import signal as signal
    from autodiff.api import sparse as sparse
    from autodiff.api import spectral as spectral
    from autodiff.api import strings as strings
    from autodiff.api import summary as summary
    from autodiff.api import test as test
    from autodiff.api import train as train
    from autodiff.api import version as version
    from autodiff.api.logging import get_logger as get_logger
    from autodiff.cli.aliasing import install_as_tensorflow as install_as_tensorflow
    from autodiff.compiler.user_ops import define_op as define_op
    from autodiff.display.pictures import draw as draw
    from autodiff.display.pruning import to_networkx as to_networkx
    from autodiff.display.steps import backprop_steps as backprop_steps
    from autodiff.runtime.compiling import CompiledFunction as CompiledFunction
    from autodiff.runtime.compiling import compile as compile
    from autodiff.runtime.session import InteractiveSession as InteractiveSession
    from autodiff.runtime.session import Session as Session
    from autodiff.runtime.session import get_default_session as get_default_session
    from autodiff.solvers.linear import linear_solve as linear_solve
    from autodiff.solvers.odes import odeint as odeint
    from autodiff.solvers.odes import odeint_until as odeint_until
    from autodiff.solvers.roots import find_root as find_root
    from autodiff.solvers.roots import fixed_point as fixed_point
    from autodiff.summaries.messages import Event as Event
    from autodiff.summaries.messages import HistogramProto as HistogramProto
    from autodiff.summaries.messages import RunMetadata as RunMetadata
    from autodiff.summaries.messages import Summary as Summary
    from autodiff.symbolic.converting import from_sympy as from_sympy
    from autodiff.symbolic.converting import to_sympy as to_sympy
    from autodiff.tracing.errors import TracingError as TracingError
    from autodiff.tracing.functions import TransformedFunction as TransformedFunction
    from autodiff.tracing.transforms import grad as grad
    from autodiff.tracing.transforms import hessian as hessian
    from autodiff.tracing.transforms import hvp as hvp
    from autodiff.tracing.transforms import jacobian as jacobian
    from autodiff.tracing.transforms import jit as jit
    from autodiff.tracing.transforms import jvp as jvp
    from autodiff.tracing.transforms import sparse_hessian as sparse_hessian
    from autodiff.tracing.transforms import sparse_jacobian as sparse_jacobian
    from autodiff.tracing.transforms import value_and_grad as value_and_grad
    from autodiff.tracing.transforms import vjp as vjp
    from autodiff.tracing.transforms import vmap as vmap
    from autodiff.training.variables.templates import make_template as make_template
    from autodiff.transforms.jacobians import hessians as hessians
    from autodiff.transforms.sparse import Sparsity as Sparsity
    from autodiff.transforms.vectorizing import vectorized_map as vectorized_map

_publish(
    __name__,
    on_first_use={
        "cli.aliasing": "install_as_tensorflow",
        "transforms.jacobians": "hessians",
        "transforms.sparse": "Sparsity",
        "transforms.vectorizing": "vectorized_map",
        "tracing.errors": "TracingError",
        "tracing.functions": "TransformedFunction",
        "tracing.transforms": "grad hessian hvp jacobian jit jvp sparse_hessian sparse_jacobian "
        "value_and_grad vjp vmap",
        "compiler.user_ops": "define_op",
        "display.pictures": "draw",
        "display.pruning": "to_networkx",
        "display.steps": "backprop_steps",
        "api.logging": "get_logger",
        "runtime.compiling": "CompiledFunction compile",
        "runtime.session": "InteractiveSession Session get_default_session",
        "solvers.linear": "linear_solve",
        "solvers.odes": "odeint odeint_until",
        "solvers.roots": "find_root fixed_point",
        "symbolic.converting": "from_sympy to_sympy",
        "summaries.messages": "Event HistogramProto RunMetadata Summary",
        "training.variables.templates": "make_template",
    },
    modules="app compat config contrib data debugging dtypes flags gfile initializers io keras "
    "layers linalg logging lookup losses manip math metrics nn random signal sparse spectral "
    "strings summary test train version",
)
