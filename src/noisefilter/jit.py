"""How every Numba kernel in the package is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No `parallel=True`: Numba ignores the cores that Spark gives a task.
# No `_nrt`: callers pass in all memory, so kernels count no references and compile sooner.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # nowhere to write, as with a read-only home
        FunctionCache(function)._impl.locator.ensure_cache_path()  # for a zip, Numba does not look
        compiled.enable_caching()
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a kernel. Keep it in the kernel's file, whose date stamps the cache."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))
