"""What every layer uses: dtypes, shapes, specs, nests, errors, source lines, locks and threads."""
