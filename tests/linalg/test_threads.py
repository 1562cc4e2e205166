import threading

import joblib
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from steadfit._linalg import threads
from steadfit._linalg.threads import blas_threads, own_threads, parallel_map, thread_count

CORES = 6


class PerThreadBlas(threading.local):
    """A BLAS with a limit for each thread, as MKL and OpenMP builds have."""

    user_api, prefix, filepath = "blas", "libblas", "libblas.so"
    num_threads = 4

    def info(self, **_):
        return {"num_threads": self.num_threads, "user_api": self.user_api}

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.fixture
def use_blas(monkeypatch):
    """Replace the libraries that threadpoolctl finds, on a machine of `CORES` cores."""
    controller = ThreadpoolController()
    monkeypatch.setattr(threads, "_blas", lambda: controller)
    monkeypatch.setattr(joblib, "cpu_count", lambda: CORES)
    return lambda *libraries: setattr(controller, "lib_controllers", list(libraries))


def limits():
    return {blas.num_threads for blas in threads._blas().lib_controllers}


@pytest.mark.parametrize("simulated", [False, True])
def test_the_blas_has_threads_only_for_a_large_matrix_outside_the_pool(request, simulated):
    def factorising(size):
        with blas_threads(size):
            return limits()

    if simulated:
        request.getfixturevalue("use_blas")(PerThreadBlas())
    if not (before := limits()):
        pytest.skip("threadpoolctl cannot see this BLAS")
    with own_threads():
        assert factorising(10) == {1}
        assert factorising(5000) == {thread_count()}
        assert parallel_map(factorising, [5000] * 8) == [{1}] * 8
    assert limits() == before


def test_the_pool_is_no_larger_than_the_cores_allowed(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads it beside the container's quota
    with threadpool_limits(2), own_threads():
        assert thread_count() == 1


@pytest.mark.parametrize(
    ("openmp", "accelerate", "expected"),
    [
        ("", "", CORES),
        ("3", "", 3),
        ("", "2", 2),
        ("3", "2", 2),
        (" 4,2", "", 4),
        ("64", "", CORES),
        ("0", "many", CORES),
    ],
)
def test_an_unseen_blas_leaves_the_count_to_the_environment(
    use_blas, monkeypatch, openmp, accelerate, expected
):
    use_blas()
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", accelerate)
    with own_threads():
        assert thread_count() == expected
