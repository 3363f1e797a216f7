"""Commands that measure speed and memory. docs/performance.md lists them."""
