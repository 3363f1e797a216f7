"""The table of samples that feeds the generic tests: one module of rows for each module of ops.

A row says how to build something and what NumPy or SciPy says that it is. The generic tests derive
the rest: static shapes, both back ends, three kinds of shape, float32, and two orders of
derivatives by finite differences of the reference. `make conformance` builds it in TensorFlow.
A row of floats also has a complex twin, so its reference conjugates wherever the op does.
"""

import copy
import importlib
import zlib
from pathlib import Path

import numpy as np


class Sample:
    def __init__(
        self, name, build, reference, *arrays, order=2, native=True, needs="", tensorflow=""
    ):
        """`build(tf, *tensors)` and `reference(*arrays)` give one result, or a list of them.

        Each array is fed. Those of float64 and complex128 are the inputs that are differentiated.
        `order`: how many derivatives exist within 0.01 of the point.
        `native`: whether the values and both derivatives run wholly in C.
        `needs`: "rank" or "shape", if the op cannot be built without knowing that.
        `tensorflow`: how TensorFlow differs here, if it does. Conformance then leaves the row out.
        """
        self.name, self.build, self.reference = name, build, reference
        self.arrays = [as_fed(array) for array in arrays]
        self.order, self.native, self.needs, self.tensorflow = order, native, needs, tensorflow

    def expected(self, arrays=None):
        with np.errstate(all="ignore"):
            results = self.reference(*(self.arrays if arrays is None else arrays))
        return [as_fed(result) for result in listed(results)]

    def twin(self):
        """The row with a small imaginary part for each float, or None if that makes no sense."""
        floats = [x for x in self.arrays if x.dtype == np.float64]
        is_plain = all(np.isfinite(x).all() for x in floats)
        others = [*self.arrays, *self.expected()]
        if not (floats and is_plain) or any(x.dtype.kind in "cO" for x in others):
            return None
        twin = copy.copy(self)
        twin.arrays = [
            np.asarray(x + 0.15j * numbers(*x.shape, seed=50 + k)) if x.dtype == np.float64 else x
            for k, x in enumerate(self.arrays)
        ]
        return twin

    def __repr__(self):
        return self.name


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def as_fed(value):
    """An array, in which Python's integers are int32 and text is bytes, as in a graph."""
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        return np.asarray(np.char.encode(array) if array.dtype.kind == "U" else array, object)
    is_python_int = array.dtype.kind == "i" and not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.int32) if is_python_int else array


def numbers(*shape, low=-2.0, high=2.0, seed=0):
    """Floats that are the same in every run, and far enough apart to have no near ties."""
    generator = np.random.default_rng([seed, zlib.crc32(repr((shape, low, high)).encode())])
    count = int(np.prod(shape))
    places = generator.permutation(count) + generator.uniform(0.3, 0.7, count)
    return (low + (high - low) * places / max(count, 1)).reshape(shape)


def positive(*shape, seed=0):
    return numbers(*shape, low=0.4, high=2.5, seed=seed)


def complex_numbers(*shape, low=-2.0, high=2.0, seed=0):
    parts = (numbers(*shape, low=low, high=high, seed=seed + k) for k in (0, 100))
    return np.asarray(next(parts) + 1j * next(parts))


def families():
    """The rows of each module here, by its name."""
    root = Path(__file__).parent
    files = sorted(root.rglob("[a-z]*.py"), key=lambda file: file.stem)
    paths = [file.relative_to(root).with_suffix("").parts for file in files]
    return {p[-1]: importlib.import_module(".".join([__name__, *p])).SAMPLES for p in paths}
