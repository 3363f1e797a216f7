"""What every layer uses: dtypes, shapes, specs, nests, errors, source lines, locks and threads."""

import time

imported_at = time.time()
"""A source file that has changed since then may not be the code that this process runs."""
