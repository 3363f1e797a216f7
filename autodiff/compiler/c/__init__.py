"""All that knows C: the printer, its run-time library, the toolchain, and the calls into it."""
