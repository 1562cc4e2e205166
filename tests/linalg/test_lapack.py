from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import cython_lapack

from steadfit._linalg import lapack

NAMES = ("dpotrf", "dpotri", "dtrtri")


def exporting(capsule):
    return SimpleNamespace(__pyx_capi__=dict.fromkeys(NAMES, capsule))


CHANGED_SCIPY = {
    "no table": SimpleNamespace(),
    "no routine": SimpleNamespace(__pyx_capi__={}),
    "no capsule": exporting(object()),
    "other arguments": exporting(cython_lapack.__pyx_capi__["dgetrf"]),
    "other precision": exporting(cython_lapack.__pyx_capi__["spotrf"]),
}


@pytest.fixture(params=["direct", *CHANGED_SCIPY])
def routines(request, monkeypatch):
    if request.param == "direct":
        # Without the wrappers, a SciPy that ends the quick route fails here and is noticed.
        monkeypatch.setattr(lapack, "lapack", None)
    else:
        monkeypatch.setattr(lapack, "cython_lapack", CHANGED_SCIPY[request.param])
    return SimpleNamespace(**{name: lapack.in_place(name) for name in NAMES})


@pytest.mark.parametrize("size", [0, 1, 70])
def test_routines_match_numpy_and_keep_the_upper_triangle(rng, routines, size):
    half = rng.standard_normal((size, 2 * size))
    matrix, upper = half @ half.T, np.triu(rng.standard_normal((size, size)), 1)
    lower = np.linalg.cholesky(matrix)
    for routine, given, expected in [
        (routines.dpotrf, matrix, lower),
        (routines.dpotri, lower, np.linalg.inv(matrix)),
        (routines.dtrtri, lower, np.linalg.inv(lower)),
    ]:
        work = np.tril(given) + upper
        assert routine(work)
        np.testing.assert_allclose(work, np.tril(expected) + upper, atol=1e-10)


def test_failure_is_reported(routines):
    assert not routines.dpotrf(np.array([[1.0, 2], [2, 1]]))
    assert not routines.dpotri(np.zeros((2, 2)))
    assert not routines.dtrtri(np.zeros((2, 2)))


@pytest.mark.parametrize(
    "matrix", [np.ones((3, 2)), np.eye(2, dtype=np.float32), np.eye(4)[::2, ::2]]
)
def test_a_matrix_that_lapack_would_misread_is_refused(matrix):
    with pytest.raises(AssertionError):
        lapack.in_place("dpotrf")(matrix)
