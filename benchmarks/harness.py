"""Timing, peak memory and tables for all the benchmarks."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"


def use_shared(folder):
    """Make a folder of the shared material importable, or leave if it is absent."""
    if not (SHARED / folder).exists():
        print(f"Skipped: this benchmark reads ../shared/{folder}, which is absent.")
        sys.exit(0)
    sys.path.insert(0, str(SHARED / folder))


def timed(function, repeats=1):
    """Return the least of the seconds that the calls took, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def _watch(pid, pipe):
    process = psutil.Process(pid)

    def private():
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)

    readings = [private()]
    pipe.send(None)
    while not pipe.poll(0.01):
        readings.append(private())
    pipe.send(max(readings) - readings[0])


def watched(function):
    """Return seconds, the peak of private memory above its start in MB, and the result.

    Another process watches, since a thread would miss what happens while the GIL is held.
    """
    ours, theirs = multiprocessing.Pipe()
    watcher = multiprocessing.get_context("spawn").Process(
        target=_watch, args=(os.getpid(), theirs)
    )
    watcher.start()
    ours.recv()
    try:
        seconds, result = timed(function)
    finally:
        ours.send(None)
    return seconds, ours.recv() / 1e6, result


def isolated(function, *arguments):
    """Call a function in a new process, so that no earlier allocation hides its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _on_one_thread(function, item):
    with threadpool_limits(1):
        return function(item)


def each(function, items):
    """Map over two processes of one thread each."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(partial(_on_one_thread, function), items))


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)
