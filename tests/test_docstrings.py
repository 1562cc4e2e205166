import doctest
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot

import steadfit


def public(module):
    """Yield the classes and functions that a module exports, and the members that we wrote."""
    for name in module.__all__:
        item, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(item):
            yield from public(item)
        elif inspect.isfunction(item):
            yield path, item
        elif inspect.isclass(item):
            yield path, item
            for key, member in inspect.getmembers(item):
                function = member.fget if isinstance(member, property) else member
                if not key.startswith("_") and is_ours(function):
                    yield f"{path}.{key}", member


def is_ours(function):
    return inspect.isfunction(function) and function.__module__.startswith("steadfit.")


def section(item, title):
    """Return the unindented lines under a numpydoc heading."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item), flags=re.MULTILINE)
    text = dict(zip(parts[1::2], parts[2::2], strict=True)).get(title, "")
    return re.findall(r"^\S.*", text, flags=re.MULTILINE)


PUBLIC = dict(public(steadfit))
CALLABLES = [name for name, item in PUBLIC.items() if callable(item)]
FUNCTIONS = [name for name in CALLABLES if inspect.isfunction(PUBLIC[name])]
WITH_EXAMPLES = [name for name, item in PUBLIC.items() if ">>>" in (item.__doc__ or "")]


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_a_summary(name):
    # The full stop tells it from the signature that a dataclass gets in place of a docstring.
    assert inspect.getdoc(PUBLIC[name]).splitlines()[0].endswith(".")


@pytest.mark.parametrize("name", CALLABLES)
def test_the_parameters_are_those_of_the_signature(name):
    listed = [line.split(" : ")[0].lstrip("*") for line in section(PUBLIC[name], "Parameters")]
    assert listed == [each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_returned_value_is_described(name):
    returns_a_value = inspect.signature(PUBLIC[name]).return_annotation is not None
    assert bool(section(PUBLIC[name], "Returns")) == returns_a_value


@pytest.mark.parametrize(
    "name",
    [
        "RobustKernelRegressor",
        "datasets.make_problem",
        "losses.Cauchy",
        "losses.Huber",
        "losses.Quantile",
        "metrics.cauchy_error",
        "plots.fit",
        "save",
    ],
)
def test_the_main_entry_points_have_an_example(name):
    assert f"steadfit.{name}" in WITH_EXAMPLES


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    pyplot.close("all")
    assert attempted > 0
    assert failed == 0
