"""The gradient registry, the reverse-mode builder, and the rules."""

import importlib
import pkgutil

# Importing a module registers its rules.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
