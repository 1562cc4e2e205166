import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadfit import losses

mp.mp.dps = 1400  # enough to subtract 1 from 1 + (1e-300 / 1e150)²

# Each loss with its value and its derivative in r, at any precision.
EXACT = {
    "cauchy": (
        lambda r, s: s**2 * mp.log(1 + (r / s) ** 2),
        lambda r, s: 2 * r / (1 + (r / s) ** 2),
    ),
    "huber": (
        lambda r, s: r**2 / 2 if abs(r) <= s else s * abs(r) - s**2 / 2,
        lambda r, s: r if abs(r) <= s else s * mp.sign(r),
    ),
    "squared": (lambda r, s: r**2, lambda r, s: 2 * r),
    "absolute": (lambda r, s: abs(r), lambda r, s: mp.sign(r)),
    "welsch": (
        lambda r, s: s**2 * (1 - mp.exp(-min((r / s) ** 2, 10**5))),
        lambda r, s: 2 * r * mp.exp(-min((r / s) ** 2, 10**5)),
    ),
    "tukey": (
        lambda r, s: s**2 / 3 * (1 - max(1 - (r / s) ** 2, 0) ** 3),
        lambda r, s: 2 * r * max(1 - (r / s) ** 2, 0) ** 2,
    ),
}


@pytest.mark.parametrize("name", EXACT)
@given(
    size=st.floats(-3, 3) | st.floats(-300, 300),
    scale=st.floats(-2, 2) | st.floats(-100, 200),
    sign=st.sampled_from([-1, 0, 1]),
)
def test_values_and_gradients_are_accurate_at_any_size(name, size, scale, sign):
    r, s = sign * 10.0**size, 10.0**scale
    loss = losses.with_scale(losses.LOSSES[name], s)
    value, slope = (float(formula(mp.mpf(r), mp.mpf(s))) for formula in EXACT[name])
    assert loss.value(r, 0) == pytest.approx(value, rel=1e-11, abs=1e-300)
    slack = 1e-25 * s if name == "tukey" else 1e-300  # its slope cancels at the threshold
    assert loss.gradient(r, 0) == pytest.approx(-slope, rel=1e-9, abs=slack)


def test_quantile_loss_is_the_pinball():
    loss = losses.Quantile(0.9)
    np.testing.assert_allclose(loss.value([3, 1, -1], [1, 1, 1]), [1.8, 0, 0.2])
    np.testing.assert_allclose(loss.gradient([3, 1, -1], [1, 1, 1]), [-0.9, 0, 0.1])


@pytest.mark.parametrize("kind", [losses.Huber, losses.Cauchy, losses.Tukey, losses.Quantile])
@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf, "1"])
def test_a_bad_scale_is_refused(kind, bad):
    with pytest.raises(ValueError, match="must"):
        kind(bad)
