"""How every Numba kernel in the package is compiled."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from numbers import Number
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.cpython.unsafe import numbers
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# No `parallel=True`: Numba ignores the cores that Spark gives a task.
# No `_nrt`: callers pass in all memory, so kernels count no references and compile sooner.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    return _cached(function, _OPTIONS)


def kernel_with_blas(function: Function) -> Function:
    """A kernel that may call `np.dot`, for which Numba has to count references."""
    return _cached(function, _OPTIONS | {"_nrt": True})


def step(function: Function) -> Function:
    """A part of a kernel."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def _trailing_zeros(bits: int) -> int:
    return int(bits & -bits).bit_length() - 1


trailing_zeros = _trailing_zeros if numba.config.DISABLE_JIT else numbers.trailing_zeros


def _cached(function: Function, options: dict[str, Any]) -> Function:
    if numba.config.DISABLE_JIT:  # kernels rely on overflow, of which NumPy would warn
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # nowhere to write, as with a read-only home
        cache = _Cache(function)
        cache._impl.locator.ensure_cache_path()  # for a zip, Numba does not look
        compiled._cache = cache
    return cast(Function, compiled)


class _Cache(FunctionCache):
    """Numba's own looks at the kernel's file alone, and misses a change in what that imports."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        digest = sha256(repr([_OPTIONS, *_compiled_in(self._py_func)]).encode()).hexdigest()
        return *super()._index_key(sig, codegen), digest


def _compiled_in(function: Any) -> Iterator[Any]:
    """The code and constants of a function, and of all the steps that it calls."""
    code = function.__code__
    yield code.co_code, code.co_names, [value for value in code.co_consts if _is_constant(value)]
    for value in map(function.__globals__.get, code.co_names):
        if is_jitted(value):
            yield from _compiled_in(value.py_func)
        elif _is_constant(value):
            yield value


def _is_constant(value: Any) -> bool:
    return isinstance(value, Number | str | tuple)
