"""The op library, one module for each family."""
