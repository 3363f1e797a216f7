"""Roots, fixed points, linear systems and ODEs, differentiated as solutions, not as iterations."""
