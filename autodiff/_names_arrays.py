"""Top-level names."""

from autodiff.ops.padding import *
from autodiff.ops.patterns import *
from autodiff.ops.reordering import *
from autodiff.ops.scattering import *
from autodiff.ops.segments import *
from autodiff.ops.sorting import *
from autodiff.ops.splitting import *
