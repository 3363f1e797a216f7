import numpy as np

from tests.samples import positive
from tests.samples.base.elementwise import SIGNED, WITH_ZERO, binary

SAMPLES = [
    binary("floordiv", np.floor_divide, *SIGNED),
    binary("floordiv", np.floor_divide, [7.5, -7.5], [2.0, 2.0]),
    binary("truncatediv", lambda x, y: np.trunc(x / y).astype(np.int32), *SIGNED),
    binary("mod", np.mod, *SIGNED),
    binary("mod", np.mod, [7.5, -7.5, 7.5], [2.0, 2.0, -2.0]),
    binary("truncatemod", np.fmod, *SIGNED),
    binary("truncatemod", np.fmod, [7.5, -7.5, 7.5], [2.0, 2.0, -2.0]),
    binary("div", np.floor_divide, *SIGNED),
    binary("div", np.divide, WITH_ZERO, positive(2, 1)),
]
