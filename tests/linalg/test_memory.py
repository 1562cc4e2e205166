from types import SimpleNamespace

import psutil
import pytest

from steadfit._linalg import memory

FREE = 10_000
CASES = {
    "not Linux": ({}, FREE),
    "no limit": ({"self": "0::/", "memory.max": "max"}, FREE),
    "limit above the free memory": ({"self": "0::/", "memory.max": 2 * FREE}, FREE),
    "container, with cached files": (
        {"self": "0::/", "memory.max": 900, "memory.stat": "anon 100\nfile 700\nshmem 50"},
        750,
    ),
    "nested": ({"self": "0::/a/b", "a/memory.max": "max", "a/b/memory.max": 500}, 500),
    "parent filled by other jobs": (
        {
            "self": "0::/a/b",
            "a/memory.max": 900,
            "a/memory.stat": "anon 800",
            "a/b/memory.max": 500,
            "a/other/memory.max": 1,
        },
        100,
    ),
    "over the limit": ({"self": "0::/", "memory.max": 90, "memory.stat": "anon 100"}, 0),
    "version 1, nested": (
        {
            "self": "5:cpu,cpuacct:/other\n4:memory:/a/b\n0::/",
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/other/memory.limit_in_bytes": 1,
            "memory/a/memory.limit_in_bytes": 900,
            "memory/a/memory.stat": "rss 1\ntotal_cache 700\ntotal_rss 100\ntotal_shmem 50",
        },
        750,
    ),
    "version 1, with the host's path": (
        {"self": "4:memory:/docker/abc", "memory/memory.limit_in_bytes": 900},
        900,
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    assert memory.available() == expected
