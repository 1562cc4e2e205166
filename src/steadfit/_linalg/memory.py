"""How much memory a job may take."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the file of the limit, and the entries of
# memory.stat that count against it. Cached files do not, as the kernel drops them on demand.
_ACCOUNTS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
_TRIVIAL = 2**26


def available() -> int:
    """Return the bytes that this process can still allocate."""
    return min([psutil.virtual_memory().available, *_cgroup_room()])


def _cgroup_room() -> Iterator[int]:
    """Yield what is left of each limit on this process's control groups and those above them."""
    for line in _lines(_MEMBERSHIP):
        _, controller, path = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        limit_file, held = _ACCOUNTS[controller]
        group = PurePosixPath(path.lstrip("/"))
        # A container may be told the host's path, and find its own group at the root.
        for level in (group, *group.parents):
            folder = _CGROUPS / controller / level
            for limit in filter(str.isdecimal, _lines(folder / limit_file)):
                usage = dict(map(str.split, _lines(folder / "memory.stat")))
                yield max(int(limit) - sum(int(usage.get(name, 0)) for name in held), 0)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []


def require(size: float, purpose: str, advice: str) -> None:
    """Refuse an allocation that cannot succeed."""
    if size > _TRIVIAL and size > (free := available()):
        raise MemoryError(
            f"{purpose} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            f"{advice}"
        )
