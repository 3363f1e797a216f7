"""`tf.lookup`: mutable hash tables."""

from autodiff.api.namespaces import publish as _publish
from autodiff.api.namespaces import small_namespace
from autodiff.training.hash_tables import DenseHashTable
from autodiff.training.sharded_tables import ShardedHashTable

__all__ = ["ShardedHashTable", "experimental"]

experimental = small_namespace(f"{__name__}.experimental", DenseHashTable=DenseHashTable)

_publish(__name__)
