"""Emulated halo concentrations, exact extreme-value statistics and cluster lensing."""

import lazy_loader

__version__ = "0.3.0"

# __init__.pyi lists the public names. Each is imported on first use, so that the command line
# starts at once and the library runs without Cobaya.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
