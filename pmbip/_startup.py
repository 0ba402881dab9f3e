"""What cannot wait until a name's first use."""

import ctypes
import os
from collections.abc import MutableSequence
from importlib.util import find_spec


def load_extension(package_path: MutableSequence[str]) -> None:
    """Map the core into the process, without the cost of importing it.

    threadpoolctl limits only an OpenMP that is already loaded, and the core must see this process to notice a fork.
    """
    if find_spec("pmbip._core") is None:  # Python started in a checkout, which hides the installed copy.
        from pkgutil import extend_path

        package_path[:] = extend_path(package_path, "pmbip")
    if (spec := find_spec("pmbip._core")) is None:
        raise ImportError(f"pmbip's extension is not built; run `pip install .` in {os.path.dirname(package_path[0])}")
    ctypes.CDLL(spec.origin)
