"""The bytes of a checkpoint, in our format and in TensorFlow's."""
