"""Saving and restoring state, in our format and from TensorFlow's."""
