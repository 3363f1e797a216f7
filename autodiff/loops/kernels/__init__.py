"""Kernels written in the loop language: vector math, matrix products and solves."""
