"""Positions have no gradient. What is taken from them goes back by the rule of `gather`.

So do the values of `top_k`, `repeat` and `unique`. Those of `sort` go by that of `Permute`.
"""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.arrays import ranking, selecting, sorting

not_differentiable(ranking.TOP_PLACES, ranking.IN_TOP_K)
not_differentiable(selecting.REPEATED_POSITIONS, selecting.DISTINCT)
not_differentiable(sorting.ARGSORT, sorting.SEARCH_SORTED, sorting.BUCKETIZE)
