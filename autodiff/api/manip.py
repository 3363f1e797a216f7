"""`tf.manip`: older spellings of ops that move elements."""

from autodiff.ops.arrays.reordering import reverse, roll
from autodiff.ops.arrays.scattering import gather_nd, scatter_nd
from autodiff.ops.base.joining import tile
from autodiff.ops.base.shaping import reshape

__all__ = ["gather_nd", "reshape", "reverse", "roll", "scatter_nd", "tile"]
