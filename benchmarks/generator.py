"""Regression problems with a known truth: `draw(seed)` crosses four independent kinds.

A design gives the settings, a function the signal there, a noise the readings, and a fault spoils
the training rows. To add a kind, write a function under `@kind`; that deals every seed afresh.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

LEAST_ROWS, MOST_ROWS, TEST_ROWS = 10, 5000, 1000
MOST_COLUMNS, ROWS_PER_COLUMN = 6, 10
NOISE_LEVELS = (0.02, 1.0)  # in standard deviations of the signal
FAULT_SHARES = (0.01, 0.2)
FEW_ROWS = 30  # below this, one faulty row is all that can be told from signal
FEATURE_ROWS = 10  # so many rows on a level or a peak make it signal...
LONGEST_RUN = 8  # ...and a stuck run is shorter

KINDS = {"function": {}, "design": {}, "noise": {}, "fault": {}}


@dataclass
class Problem:
    """Training rows, and fresh valid rows with their truth."""

    seed: int
    kinds: dict[str, str]
    X: pd.DataFrame
    y: np.ndarray
    sample_weight: np.ndarray | None
    wrong: np.ndarray  # rows with a wrong target
    valid: np.ndarray  # a row with a wild feature is neither, since its target may still fit
    X_test: pd.DataFrame
    y_test: np.ndarray
    truth: np.ndarray  # the conditional median; for whole numbers, the mean
    complete: np.ndarray  # test rows that hide no cell, so that their truth can be known
    noise_scale: np.ndarray  # of each test row
    spread: float  # of the truth, or the target's unit where the truth is constant


@dataclass
class Table:
    """A problem being drawn: `rows` training rows, then the test rows."""

    rng: np.random.Generator
    rows: int
    columns: int
    u: np.ndarray = None  # the settings that the function sees, in [0, 1]
    shown: dict = field(default_factory=dict)  # columns to show beside, or instead of, u's
    hidden: np.ndarray = None  # cells of u that are not shown...
    filler: float = np.nan  # ...and what stands in their place

    @property
    def size(self):
        return self.rows + TEST_ROWS

    def uniform(self):
        return self.rng.random((self.size, self.columns))

    def log_uniform(self, low, high, size=None):
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))

    def sign(self, size=None):
        return self.rng.choice([-1.0, 1.0], size)

    def stretch(self, low, high):
        """Return the ends of a stretch of the first column that holds a share of the rows."""
        share = min(max(self.log_uniform(low, high), FEATURE_ROWS / self.rows), 0.5)
        start = self.rng.uniform(0.05, 0.95 - share)
        return np.quantile(self.u[: self.rows, 0], [start, start + share])


@dataclass
class Readings:
    y: np.ndarray
    truth: np.ndarray
    scale: np.ndarray
    weighted: bool = False  # whether the scale is known, as an error bar
    whole: bool = False


@dataclass
class Sample:
    """The training rows, for a fault to change in place."""

    X: pd.DataFrame
    y: np.ndarray
    faulty: np.ndarray  # as many random rows as can fairly be spoiled
    gross: np.ndarray  # for each row, a shift that neither the noise nor the signal explains
    order: np.ndarray  # the rows to hand over
    wrong: np.ndarray
    wild: np.ndarray

    def spoil(self, rows, values):
        self.y[rows], self.wrong[rows] = values, True


def kind(axis, odds=1, least_columns=1):
    def register(function):
        function.odds, function.least_columns = odds, least_columns
        KINDS[axis][function.__name__] = function
        return function

    return register


# Designs return the settings.


@kind("design", odds=2)
def uniform(t):
    return t.uniform()


@kind("design")
def skewed(t):
    u = t.rng.beta(t.rng.uniform(0.5, 1.5), 6, (t.size, t.columns))
    return u / u.max(axis=0)


@kind("design")
def logarithmic(t):
    """The signal follows the logarithm of what is shown, as with doses or incomes."""
    u = t.uniform()
    t.shown |= {f"x{j}": 10 ** (t.rng.uniform(1, 4) * x) for j, x in enumerate(u.T)}
    return u


@kind("design", least_columns=2)
def correlated(t):
    own = t.rng.uniform(0.05, 0.4)
    return (1 - own) * t.rng.random((t.size, 1)) + own * t.uniform()


@kind("design")
def clustered(t):
    centres = t.rng.random((t.rng.integers(2, 7), t.columns))
    u = t.rng.normal(t.rng.choice(centres, t.size), t.rng.uniform(0.02, 0.1))
    return (u - u.min(axis=0)) / np.ptp(u, axis=0)


@kind("design")
def repeated_settings(t):
    count = t.rng.integers(3, min(t.rows // 3, 12) + 1)
    settings = np.column_stack([t.rng.permutation(count) for _ in range(t.columns)])
    return settings[np.arange(t.size) % count] / (count - 1)


@kind("design")
def idle_columns(t):
    count = round(t.log_uniform(1, min(t.rows / 5, 40)))
    t.shown |= {f"idle{j}": t.rng.random(t.size) for j in range(count)}
    return t.uniform()


@kind("design", least_columns=2)
def categories(t):
    """The last setting takes a few values, shown as labels in no order."""
    u, count = t.uniform(), t.rng.integers(2, min(t.rows // 5, 20) + 1)
    level = np.arange(t.size) % count
    u[:, -1] = t.rng.permutation(count)[level] / (count - 1)
    t.shown[f"x{t.columns - 1}"] = np.char.add("level", level.astype(str))
    return u


@kind("design")
def missing_cells(t):
    t.hidden = t.uniform() < t.rng.uniform(0.03, 0.25) / t.columns
    return t.uniform()


@kind("design")
def feature_placeholders(t):
    t.filler = t.rng.choice([-999.0, -9999.0, 99999.0])
    return missing_cells(t)


# Functions return the signal, which is then standardised.


@kind("function")
def constant(t):
    return np.zeros(t.size)


@kind("function")
def line(t):
    return t.u @ t.rng.normal(size=t.columns)


@kind("function")
def smooth(t):
    """A draw from a Gaussian process, by random Fourier features."""
    waves = t.rng.normal(0, t.rng.uniform(2, 6) / np.sqrt(t.columns), (t.columns, 30))
    return np.cos(t.u @ waves + t.rng.uniform(0, 2 * np.pi, 30)).sum(axis=1)


@kind("function")
def additive(t):
    frequency, phase, height = t.rng.uniform([1, 0, 0.2], [8, 2 * np.pi, 1], (t.columns, 3)).T
    return np.sin(frequency * t.u + phase) @ height


@kind("function", least_columns=2)
def interaction(t):
    centred = t.u - t.u.mean(axis=0)
    return np.sin(t.rng.uniform(1, 6) * centred[:, 0]) * centred[:, 1]


@kind("function")
def steep_growth(t):
    return np.exp(t.rng.uniform(3, 10) * t.u[:, 0] + t.u[:, 1:].sum(axis=1))


@kind("function")
def saturating(t):
    return t.u[:, 0] / (t.u[:, 0] + t.log_uniform(0.02, 0.3)) * (1 + t.u[:, 1:].sum(axis=1))


@kind("function")
def kink(t):
    return np.maximum(t.u[:, 0] - t.stretch(0.2, 0.5)[0], 0) + 0.1 * line(t)


@kind("function")
def step(t):
    above = t.u[:, 0] > t.stretch(0.2, 0.5).mean()
    return _standard(smooth(t)) + t.sign() * t.rng.uniform(2, 10) * above


@kind("function")
def lasting_level(t):
    start, end = t.stretch(0.06, 0.3)
    inside = (start <= t.u[:, 0]) & (t.u[:, 0] <= end)
    return _standard(smooth(t)) + t.sign() * t.rng.uniform(2, 10) * inside


@kind("function")
def narrow_peak(t):
    start, end = t.stretch(0.02, 0.1)
    width = max((end - start) / 2, 1e-3)  # repeated settings may give a stretch no length
    peak = np.exp(-(((t.u[:, 0] - (start + end) / 2) / width) ** 2))
    return _standard(line(t)) + t.rng.uniform(4, 20) * peak


@kind("function")
def fast_cycle(t):
    """Slow enough that 95% of the test rows lie within an eighth of a cycle of a training row."""
    x = t.u[:, 0]
    gap = np.quantile(np.abs(x[t.rows :, None] - x[: t.rows]).min(axis=1), 0.95)
    cycles = 1 / max(8 * gap, 1 / t.log_uniform(4, 100))
    return np.sin(2 * np.pi * (cycles * x + t.rng.random())) + t.rng.random() * _standard(line(t))


@kind("function", least_columns=2)
def single_index(t):
    link = t.rng.choice([np.tanh, np.sin, np.abs])
    return link(t.rng.uniform(1, 2.5) * _standard(line(t)))


@kind("function")
def rare_level(t):
    """Category effects, the largest on a level with just enough rows to vouch for one another."""
    level = t.rng.integers(1, np.clip(t.rows // 10, 2, 8) + 1, t.size)
    count = np.clip(t.rows // 50, 3 if t.rows < FEW_ROWS else 5, 20)
    level[t.rng.choice(t.rows, count, replace=False)] = 0
    level[t.rows :][t.rng.random(TEST_ROWS) < count / t.rows] = 0
    effects = np.r_[t.sign() * t.rng.uniform(4, 10), t.rng.normal(size=level.max())]
    t.shown["group"] = np.char.add("group", level.astype(str))
    return _standard(smooth(t)) + effects[level]


# Noises take the standardised signal and a level of noise, and return the readings.


def _added(t, signal, scale, errors, weighted=False):
    truth = signal + t.sign() * t.log_uniform(0.1, 1000)
    return Readings(truth + scale * errors, truth, scale * np.ones(t.size), weighted)


@kind("noise")
def no_noise(t, signal, level):
    return _added(t, signal, 0, 0)


@kind("noise", odds=2)
def gaussian(t, signal, level):
    return _added(t, signal, level, t.rng.normal(size=t.size))


@kind("noise")
def student(t, signal, level):
    return _added(t, signal, level, t.rng.standard_t(t.rng.uniform(2, 5), t.size))


@kind("noise")
def cauchy(t, signal, level):
    return _added(t, signal, level / 2, t.rng.standard_cauchy(t.size))


@kind("noise")
def heteroscedastic(t, signal, level):
    scale = level * t.log_uniform(3, 30) ** (t.sign() * (t.rng.choice(t.u.T) - 0.5))
    return _added(t, signal, scale, t.rng.normal(size=t.size))


@kind("noise")
def right_skewed(t, signal, level):
    sigma = t.rng.uniform(0.4, 1)
    return _added(t, signal, level, (t.rng.lognormal(0, sigma, t.size) - 1) / sigma)


@kind("noise")
def error_bars(t, signal, level):
    scale = level * t.log_uniform(0.2, 5, t.size)
    return _added(t, signal, scale, t.rng.normal(size=t.size), weighted=True)


@kind("noise")
def multiplicative(t, signal, level):
    truth, sigma = signal - signal.min() + t.log_uniform(0.02, 1), level / 2
    return Readings(truth * t.rng.lognormal(0, sigma, t.size), truth, sigma * truth)


@kind("noise")
def floor_at_zero(t, signal, level):
    latent = signal - np.quantile(signal, t.rng.uniform(0.1, 0.7))
    y = np.maximum(t.rng.normal(latent, level), 0)
    return Readings(y, np.maximum(latent, 0), np.full(t.size, level))


@kind("noise")
def rounded(t, signal, level):
    """Noise of at least half a step makes the mean of the readings the unrounded signal."""
    scale = t.rng.uniform(0.5, 2)
    truth = signal * scale / level + t.rng.uniform(0, 100)
    return Readings(t.rng.normal(truth, scale).round(), truth, np.full(t.size, scale), whole=True)


@kind("noise")
def ratings(t, signal, level):
    steps, chance = t.rng.choice([4, 6, 9]), 1 / (1 + np.exp(-signal - t.rng.normal()))
    scale = np.sqrt(steps * chance * (1 - chance))
    return Readings(1.0 + t.rng.binomial(steps, chance), 1 + steps * chance, scale, whole=True)


@kind("noise")
def counts(t, signal, level):
    mean = signal - signal.min() + 0.2
    mean *= t.log_uniform(0.5, 100) / mean.mean()
    return Readings(1.0 * t.rng.poisson(mean), mean, np.sqrt(mean), whole=True)


# Faults change the training rows.


@kind("fault", odds=4)
def no_fault(t, s):
    """Common, since faults ruin the plain peers and so hide the default's own failings."""


@kind("fault")
def gross_errors(t, s):
    s.spoil(s.faulty, (s.y + t.sign(t.rows) * s.gross)[s.faulty])


@kind("fault")
def one_sided_errors(t, s):
    s.spoil(s.faulty, (s.y + t.sign() * s.gross)[s.faulty])


@kind("fault")
def target_placeholders(t, s):
    digits = max(np.ceil(np.log10(np.abs(s.y).max() + s.gross.min())) + 1, 3)
    s.spoil(s.faulty, t.sign() * (10**digits - 1))


@kind("fault")
def stuck_run(t, s):
    """Neighbours along the first column repeat one value, far from all of them."""
    length = np.clip(t.rows // 30, 1, LONGEST_RUN)
    start = t.rng.integers(2, t.rows - length - 1)
    run = np.argsort(t.u[: t.rows, 0], kind="stable")[start : start + length]
    above, below = (s.y + s.gross)[run].max(), (s.y - s.gross)[run].min()
    s.spoil(run, t.rng.choice([above, below]))


@kind("fault")
def duplicated_rows(t, s):
    """Some or all of the records were exported twice."""
    copies = t.rng.permutation(t.rows)[: round(t.rng.choice([0.3, 1]) * t.rows)]
    s.order = np.r_[s.order, copies]


@kind("fault")
def wild_features(t, s):
    rows = s.faulty[: max(len(s.faulty) // 4, 1)]
    for row in rows:
        name = t.rng.choice(s.X.select_dtypes("number").columns)
        clean = s.X[name].drop(rows)
        shift = t.sign() * t.log_uniform(5, 1000) * (clean.max() - clean.min())
        s.X.loc[row, name] = clean.median() + shift
    s.wild[rows] = True


def _spread(values):
    """Return the standard deviation, or 1 if it is only rounding error."""
    return values.std() if values.std() > 1e-9 else 1.0


def _standard(values):
    return (values - values.mean()) / _spread(values)


def _frame(t):
    """Return the features as the user has them, each in units of its own."""
    X = pd.DataFrame({f"x{j}": x for j, x in enumerate(t.u.T)} | t.shown)
    # A placeholder has to lie outside its column's range.
    largest_unit = 1e4 if np.isnan(t.filler) else 1
    for name in X.select_dtypes("number"):
        origin = t.rng.choice([0, t.rng.uniform(-100, 100)])
        X[name] = (X[name] + origin) * t.log_uniform(1e-3, largest_unit)
    for j, hidden in enumerate(t.hidden.T):
        if hidden.any():
            X.loc[hidden, f"x{j}"] = t.filler
    return X


def _sample(t, X, readings):
    n = t.rows
    count = 1 if n < FEW_ROWS else max(round(t.log_uniform(*FAULT_SHARES) * n), 1)
    least = 3 * _spread(readings.truth) + 10 * readings.scale[:n]
    gross = least * t.log_uniform(1, t.log_uniform(2, 100), n)
    return Sample(
        X=X[:n].copy(),
        y=readings.y[:n].copy(),
        faulty=t.rng.choice(n, count, replace=False),
        gross=np.ceil(gross) if readings.whole else gross,
        order=np.arange(n),
        wrong=np.zeros(n, bool),
        wild=np.zeros(n, bool),
    )


def kinds_of(seed):
    """Return the name of a seed's kind on each axis, without drawing its rows."""
    rng = np.random.default_rng([seed, 0])
    return {
        axis: str(rng.choice([name for name, each in kinds.items() for _ in range(each.odds)]))
        for axis, kinds in KINDS.items()
    }


def draw(seed, most_rows=MOST_ROWS):
    """Return the problem of a seed. Its kinds do not depend on `most_rows`, but its rows do."""
    kinds, rng = kinds_of(seed), np.random.default_rng([seed, 1])
    function, design, noise, fault = (KINDS[axis][name] for axis, name in kinds.items())
    n = round(LEAST_ROWS * (most_rows / LEAST_ROWS) ** rng.random())
    columns = rng.integers(1, min(n // ROWS_PER_COLUMN, MOST_COLUMNS) + 1)
    t = Table(rng, n, max(columns, function.least_columns, design.least_columns))
    t.hidden = np.zeros((t.size, t.columns), bool)
    t.u = design(t)
    readings = noise(t, _standard(function(t)), t.log_uniform(*NOISE_LEVELS))

    unit = 1.0 if readings.whole else t.log_uniform(1e-4, 1e6)
    X = _frame(t)
    sample = _sample(t, X, readings)
    sample.y *= unit
    sample.gross *= unit
    fault(t, sample)
    order = rng.permutation(sample.order)[:most_rows]
    return Problem(
        seed=seed,
        kinds=kinds,
        X=sample.X.iloc[order].reset_index(drop=True),
        y=sample.y[order],
        sample_weight=(unit * readings.scale[order]) ** -2 if readings.weighted else None,
        wrong=sample.wrong[order],
        valid=~(sample.wrong | sample.wild)[order],
        X_test=X[n:].reset_index(drop=True),
        y_test=unit * readings.y[n:],
        truth=unit * readings.truth[n:],
        complete=~t.hidden[n:].any(axis=1),
        noise_scale=unit * readings.scale[n:],
        spread=unit * _spread(readings.truth),
    )
