"""How much memory a job may take."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_TRIVIAL = 2**26


def available() -> int:
    """Return the bytes that this process can still allocate."""
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require(size: float, purpose: str, advice: str) -> None:
    """Refuse an allocation that cannot succeed."""
    if size > _TRIVIAL and size > (free := available()):
        raise MemoryError(
            f"{purpose} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            f"{advice}"
        )
