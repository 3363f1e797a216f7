"""Symbolic automatic differentiation with TensorFlow 1's graph API: `import autodiff as tf`."""

from autodiff import nn as nn
from autodiff._names_arrays import *
from autodiff._names_elementwise import *
from autodiff._names_linalg import *
from autodiff._names_nn import *
from autodiff._names_reductions import *
from autodiff._names_surface import *
from autodiff._names_training import *
from autodiff.controlflow.cond import *
from autodiff.controlflow.functional import *
from autodiff.controlflow.hessians import *
from autodiff.controlflow.switching import *
from autodiff.controlflow.tensor_array import *
from autodiff.controlflow.while_loop import *
from autodiff.gradients.builder import *
from autodiff.gradients.custom import *
from autodiff.gradients.registry import *
from autodiff.graph import errors as errors
from autodiff.graph import nest as nest
from autodiff.graph.dtypes import *
from autodiff.graph.graph import Graph as Graph
from autodiff.graph.graph import get_default_graph as get_default_graph
from autodiff.graph.graph import reset_default_graph as reset_default_graph
from autodiff.graph.operation import Operation as Operation
from autodiff.graph.scopes import *
from autodiff.graph.shapes import Dimension as Dimension
from autodiff.graph.shapes import TensorShape as TensorShape
from autodiff.graph.tensor import Tensor as Tensor
from autodiff.ops import operators as _operators
from autodiff.ops.conversion import *
from autodiff.ops.effects import *
from autodiff.ops.elementwise import *
from autodiff.ops.indexing import *
from autodiff.ops.joining import *
from autodiff.ops.logic import *
from autodiff.ops.partitions import *
from autodiff.ops.products import *
from autodiff.ops.random import *
from autodiff.ops.reductions import *
from autodiff.ops.shaping import *
from autodiff.ops.slicing import *
from autodiff.ops.sources import *
from autodiff.ops.state import *
from autodiff.ops.transcendental import *
from autodiff.ops.variables import *
from autodiff.runtime.compiling import *
from autodiff.runtime.session import *

__version__ = "0.1.0"
newaxis = None
