"""The gradient registry, the reverse-mode builder, and a module of rules for each module of ops."""

import importlib
import pkgutil

# Importing a module registers its rules.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
