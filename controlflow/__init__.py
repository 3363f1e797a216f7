"""Loops, branches and tensor arrays, with their gradients."""

from autodiff.controlflow.gradients import cond_gradient as cond_gradient
from autodiff.controlflow.gradients import loop_gradient as loop_gradient
from autodiff.controlflow.gradients import map_gradient as map_gradient
from autodiff.controlflow.gradients import recompute_gradient as recompute_gradient
