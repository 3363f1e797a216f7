"""The op library, one package for each family."""

import importlib
import pkgutil

# Importing a module declares its ops. A pickled function finds them by name, so none may wait.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
