"""`tf.contrib.lookup`: hash tables."""

from autodiff.training.hash_tables import MutableDenseHashTable as MutableDenseHashTable
