"""Top-level names."""

from autodiff.training import initializer_names
from autodiff.training.initializers import *
from autodiff.training.scopes import *
from autodiff.training.sharing import *

initializers = initializer_names
