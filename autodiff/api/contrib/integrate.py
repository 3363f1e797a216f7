"""`tf.contrib.integrate`: `odeint`, with TensorFlow's arguments."""

from autodiff.solvers.contributed import odeint as odeint
