"""`tf.lookup`: mutable hash tables."""

from autodiff.api.namespaces import small_namespace
from autodiff.training.hash_tables import DenseHashTable, ShardedHashTable

__all__ = ["ShardedHashTable", "experimental"]

experimental = small_namespace(f"{__name__}.experimental", DenseHashTable=DenseHashTable)
