"""Threads over cache-sized blocks, as many as the user allows the BLAS and there are cores for.

NumPy and SciPy each bring a BLAS whose idle threads spin, and elementwise work would use one core
only. So the BLAS is held to one thread while blocks run side by side.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

from steadfit._linalg.backend import Array, on_accelerator

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_CELLS = 2**18
_DEVICE_CELLS = 2**28
_STRIP_CELLS = 2**16
_MOST_SHARES = 4  # of one triangle among threads; fixed, so that sums do not depend on their number
_STREAMED = 2
_THREADED_SIZE = 1200  # the smallest matrix that the BLAS's own threads factorise faster
_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_owner = threading.Lock()  # a BLAS limit can be global, so one caller at a time may change it
_local = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _user_limits() -> list[int]:
    limits = [blas.num_threads for blas in _blas().lib_controllers]
    if not limits:  # threadpoolctl cannot see Apple's Accelerate
        # OpenMP takes a list, with one number for each level of nesting.
        values = (os.environ.get(name, "").split(",")[0].strip() for name in _LIMIT_VARIABLES)
        limits = [int(value) for value in values if value.isdecimal() and int(value)]
    return limits


def _allowed_threads(limits: list[int]) -> int:
    from joblib import cpu_count  # slow to import; it knows affinity and a container's quota

    return min([cpu_count(), *limits])


@contextmanager
def own_threads() -> Iterator[None]:
    """Let `parallel_map` use the cores within this block. Nested and concurrent uses are serial."""
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        # The count and the pool wait for their first use, which a small job never reaches.
        count = cache(partial(_allowed_threads, _user_limits()))
        # Under MKL and OpenMP a limit binds only the thread that sets it.
        hold_blas = partial(_blas().limit, limits=1)
        with hold_blas(), ExitStack() as stack:
            _local.count = count
            _local.pool = cache(
                lambda: stack.enter_context(ThreadPoolExecutor(count(), initializer=hold_blas))
            )
            yield
    finally:
        vars(_local).clear()
        _owner.release()


def thread_count() -> int:
    return _local.count() if hasattr(_local, "count") else 1


@contextmanager
def blas_threads(size: int) -> Iterator[None]:
    """Hand the cores back to the BLAS for one factorisation, if a matrix of this size gains."""
    if size < _THREADED_SIZE or thread_count() == 1:
        yield
        return
    with _blas().limit(limits=thread_count()):
        yield


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return the function of each item, in order."""
    if len(items) > 1:
        with own_threads():
            if thread_count() > 1:
                return list(_local.pool().map(function, items))
    return [function(item) for item in items]


def parallel_stream(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the function of each item, holding only a few results for each thread at a time."""
    for some in slices(len(items), _STREAMED * thread_count()):
        yield from parallel_map(function, items[some])


def slices(count: int, step: int) -> list[slice]:
    """Cut a range into runs. An empty range gives one empty run, so that results keep a shape."""
    return [slice(start, min(start + step, count)) for start in range(0, max(count, 1), step)]


def blocks(rows: Array, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Return runs of rows that fit the cache, or fill a device, at `width` numbers a row."""
    budget = _DEVICE_CELLS if on_accelerator(rows) else cells
    return slices(len(rows), max(budget // max(width, 1), 32))


def triangle_shares(points: Array) -> list[list[slice]]:
    """Deal the strips of rows of a lower triangular matrix into shares of about equal work."""
    strips = blocks(points, max(len(points), 512), _STRIP_CELLS)
    shares = min(max(len(strips) // 2, 1), _MOST_SHARES)
    return [strips[first::shares] for first in range(shares)]
