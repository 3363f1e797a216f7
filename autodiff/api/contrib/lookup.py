"""`tf.contrib.lookup`: hash tables."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.hash_tables import MutableDenseHashTable as MutableDenseHashTable

_publish(__name__)
