"""Loops, branches and tensor arrays, with their gradients."""

from autodiff.controlflow import cond_gradient as cond_gradient
from autodiff.controlflow import loop_gradient as loop_gradient
