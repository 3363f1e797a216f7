"""Symbolic automatic differentiation with TensorFlow 1's graph API: `import autodiff as tf`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from autodiff.configuration import *
from autodiff.controlflow.cond import *
from autodiff.controlflow.functional import *
from autodiff.controlflow.switching import *
from autodiff.controlflow.tensor_array import *
from autodiff.controlflow.while_loop import *
from autodiff.gradients.builder import *
from autodiff.gradients.custom import *
from autodiff.gradients.pass_through import *
from autodiff.gradients.registry import *
from autodiff.gradients.registry import NoGradient as no_gradient
from autodiff.gradients.user_ops import *
from autodiff.graph import errors as errors
from autodiff.graph import nest as nest
from autodiff.graph.dtypes import *
from autodiff.graph.errors import OpError as OpError
from autodiff.graph.graph import Graph as Graph
from autodiff.graph.graph import get_default_graph as get_default_graph
from autodiff.graph.graph import reset_default_graph as reset_default_graph
from autodiff.graph.operation import Operation as Operation
from autodiff.graph.scopes import *
from autodiff.graph.shapes import Dimension as Dimension
from autodiff.graph.shapes import TensorShape as TensorShape
from autodiff.graph.shapes import dimension_at_index as dimension_at_index
from autodiff.graph.shapes import dimension_value as dimension_value
from autodiff.graph.tensor import HOOKS as _HOOKS
from autodiff.graph.tensor import Tensor as Tensor
from autodiff.modes import *
from autodiff.namespaces import deferred as _deferred
from autodiff.namespaces import publish as _publish
from autodiff.ops import operators as _operators
from autodiff.ops.assertions import *
from autodiff.ops.bins import *
from autodiff.ops.broadcasting import *
from autodiff.ops.callbacks import *
from autodiff.ops.checks import *
from autodiff.ops.clipping import *
from autodiff.ops.conversion import *
from autodiff.ops.conversion import get_static_value as constant_value
from autodiff.ops.counting import *
from autodiff.ops.cumulative import *
from autodiff.ops.decompositions import *
from autodiff.ops.determinants import *
from autodiff.ops.diagonals import *
from autodiff.ops.division import *
from autodiff.ops.effects import *
from autodiff.ops.einsum import *
from autodiff.ops.elementwise import *
from autodiff.ops.extremes import *
from autodiff.ops.gamma_differences import *
from autodiff.ops.gating import *
from autodiff.ops.guarded import *
from autodiff.ops.identities import *
from autodiff.ops.indexing import *
from autodiff.ops.joining import *
from autodiff.ops.logic import *
from autodiff.ops.logsumexp import *
from autodiff.ops.matrices import *
from autodiff.ops.norms import *
from autodiff.ops.padding import *
from autodiff.ops.partitioned_variables import *
from autodiff.ops.partitions import *
from autodiff.ops.patterns import *
from autodiff.ops.patterns import linspace as lin_space
from autodiff.ops.printing import *
from autodiff.ops.products import *
from autodiff.ops.products import matvec as matvec
from autodiff.ops.random import *
from autodiff.ops.reductions import *
from autodiff.ops.reordering import *
from autodiff.ops.reordering import reverse as reverse_v2
from autodiff.ops.rounding import *
from autodiff.ops.sampling import *
from autodiff.ops.scaling import *
from autodiff.ops.scattering import *
from autodiff.ops.scattering import tensor_scatter_nd_add as tensor_scatter_add
from autodiff.ops.scattering import tensor_scatter_nd_sub as tensor_scatter_sub
from autodiff.ops.scattering import tensor_scatter_nd_update as tensor_scatter_update
from autodiff.ops.segments import *
from autodiff.ops.selecting import *
from autodiff.ops.shaping import *
from autodiff.ops.short_casts import *
from autodiff.ops.slicing import *
from autodiff.ops.solving import *
from autodiff.ops.sorting import *
from autodiff.ops.sources import *
from autodiff.ops.sparse import *
from autodiff.ops.sparse_arithmetic import *
from autodiff.ops.sparse_products import *
from autodiff.ops.sparse_tensor import *
from autodiff.ops.sparse_writes import *
from autodiff.ops.special import *
from autodiff.ops.splitting import *
from autodiff.ops.state import *
from autodiff.ops.strides import *
from autodiff.ops.string_patterns import *
from autodiff.ops.string_splitting import *
from autodiff.ops.strings import *
from autodiff.ops.transcendental import *
from autodiff.ops.transposing import *
from autodiff.ops.users_identity import *
from autodiff.ops.variable_collections import *
from autodiff.ops.variable_writes import *
from autodiff.ops.variables import *
from autodiff.training.variables.initializers import *
from autodiff.training.variables.partitioners import *
from autodiff.training.variables.scopes import *
from autodiff.training.variables.sharing import *
from autodiff.version import *

__version__ = "0.1.0"
newaxis = None

_HOOKS["evaluate"] = _deferred("runtime.session", "evaluate")
_HOOKS["html"] = _deferred("display.cards", "card_of")

if _TYPE_CHECKING:
    from autodiff import app as app
    from autodiff import compat as compat
    from autodiff import config as config
    from autodiff import contrib as contrib
    from autodiff import data as data
    from autodiff import debugging as debugging
    from autodiff import dtypes as dtypes
    from autodiff import flags as flags
    from autodiff import gfile as gfile
    from autodiff import initializers as initializers
    from autodiff import io as io
    from autodiff import keras as keras
    from autodiff import layers as layers
    from autodiff import linalg as linalg
    from autodiff import logging as logging
    from autodiff import lookup as lookup
    from autodiff import losses as losses
    from autodiff import manip as manip
    from autodiff import math as math
    from autodiff import metrics as metrics
    from autodiff import nn as nn
    from autodiff import random as random
    from autodiff import sparse as sparse
    from autodiff import strings as strings
    from autodiff import summary as summary
    from autodiff import test as test
    from autodiff import train as train
    from autodiff import version as version
    from autodiff.cli.aliasing import install_as_tensorflow as install_as_tensorflow
    from autodiff.derivatives.jacobians import hessians as hessians
    from autodiff.derivatives.jacobians import jacobian as jacobian
    from autodiff.derivatives.products import hvp as hvp
    from autodiff.derivatives.products import jvp as jvp
    from autodiff.derivatives.sparse import sparse_hessian as sparse_hessian
    from autodiff.derivatives.sparse import sparse_jacobian as sparse_jacobian
    from autodiff.derivatives.sparsity import Sparsity as Sparsity
    from autodiff.display.pictures import draw as draw
    from autodiff.display.pruning import to_networkx as to_networkx
    from autodiff.display.steps import backprop_steps as backprop_steps
    from autodiff.logging import get_logger as get_logger
    from autodiff.runtime.compiling import CompiledFunction as CompiledFunction
    from autodiff.runtime.compiling import compile as compile
    from autodiff.runtime.session import InteractiveSession as InteractiveSession
    from autodiff.runtime.session import Session as Session
    from autodiff.runtime.session import get_default_session as get_default_session
    from autodiff.symbolic.converting import from_sympy as from_sympy
    from autodiff.symbolic.converting import to_sympy as to_sympy
    from autodiff.training.summaries.messages import Event as Event
    from autodiff.training.summaries.messages import HistogramProto as HistogramProto
    from autodiff.training.summaries.messages import RunMetadata as RunMetadata
    from autodiff.training.summaries.messages import Summary as Summary
    from autodiff.training.variables.templates import make_template as make_template

_publish(
    __name__,
    on_first_use={
        "cli.aliasing": "install_as_tensorflow",
        "derivatives.jacobians": "hessians jacobian",
        "derivatives.products": "hvp jvp",
        "derivatives.sparse": "sparse_hessian sparse_jacobian",
        "derivatives.sparsity": "Sparsity",
        "display.pictures": "draw",
        "display.pruning": "to_networkx",
        "display.steps": "backprop_steps",
        "logging": "get_logger",
        "runtime.compiling": "CompiledFunction compile",
        "runtime.session": "InteractiveSession Session get_default_session",
        "symbolic.converting": "from_sympy to_sympy",
        "training.summaries.messages": "Event HistogramProto RunMetadata Summary",
        "training.variables.templates": "make_template",
    },
    modules="app compat config contrib data debugging dtypes flags gfile initializers io keras "
    "layers linalg logging lookup losses manip math metrics nn random sparse strings summary "
    "test train version",
)
