"""The commands and their flags. Their work is imported on use, so that `--help` is quick."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import steadfit
from steadfit.cli.errors import explained

app = typer.Typer(
    help="Fit a curve to a table with wrong rows in it, and find those rows.",
    epilog="To see it work: steadfit demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    # With no default for help, Typer imports Pydantic on the way to `fit --help`, which is slow.
    context_settings={"help_option_names": ["-h", "--help"], "default_map": {"help": False}},
)

File = Annotated[
    str, Argument(metavar="TABLE", help="A text, xlsx or Parquet table; - for standard input.")
]
Coverage = Annotated[
    float, Option(metavar="SHARE", help="The share of valid values that the bounds hold.")
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Separator = Annotated[str | None, Option(metavar="CHAR", help="Between cells: a character or tab.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, or its number.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
DateOrder = Annotated[str | None, Option(metavar="ORDER", help="dmy (day first) or mdy.")]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Stands for a missing cell, as -200. Repeats.")
]


@contextmanager
def _exempt_from_gc() -> Iterator[None]:
    """Modules live as long as the process, so scanning them, now and at exit, only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"steadfit {steadfit.__version__}")
        raise typer.Exit


@app.callback()
def _common_flags(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None: ...


@app.command()
def fit(
    table: File,
    target: Annotated[
        list[str], Option("--target", "-t", metavar="COLUMN", help="What to predict. Repeats.")
    ],
    model: Annotated[str | None, Option(metavar="FILE", help="Save the model, to predict.")] = None,
    rows: Annotated[
        str | None, Option(metavar="FILE", help="Write each row with its fit, bounds and flag.")
    ] = None,
    ahead: Annotated[
        str | None,
        Option(metavar="DURATION", help="Add future rows to --rows: 12h, 7d, 6mo or a number."),
    ] = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    feature: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use only such columns. Repeats.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeats.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="How much each row counts.")
    ] = None,
    errors: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's error bar, in place of weights.")
    ] = None,
    coverage: Coverage = 0.9,
    as_json: Json = False,
    separator: Separator = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    missing: Missing = None,
    loss: Annotated[
        str | None,
        Option(metavar="NAME", help="cauchy (default), huber, squared, absolute, welsch or tukey."),
    ] = None,
    quantile: Annotated[
        float | None, Option(metavar="SHARE", help="Fit this quantile, in place of a loss.")
    ] = None,
    loss_scale: Annotated[
        str, Option(metavar="SCALE", help="A number, a percentile such as p90, or theory.")
    ] = "auto",
    kernel: Annotated[
        str, Option(metavar="NAME", help="gaussian, laplace, matern32, matern52 or linear.")
    ] = "auto",
    bandwidth: Annotated[
        str, Option(metavar="A[,B...]", help="One number, or one for each feature.")
    ] = "auto",
    periods: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=P[,P...]", help="Seasons, as time=1d,7d; or none. Repeats."),
    ] = None,
    regularization: Annotated[str, Option(metavar="NUMBER", help="The ridge penalty.")] = "auto",
    clip: Annotated[
        str, Option(metavar="BOUNDS", help="Of predictions: M for -M,M, or LOW,HIGH, or none.")
    ] = "auto",
    intercept: Annotated[bool, Option(help="Fit an intercept.")] = True,
    solver: Annotated[str, Option(metavar="NAME", help="exact or nystrom.")] = "auto",
    n_centers: Annotated[
        str, Option(metavar="COUNT", help="The most centres for the nystrom solver.")
    ] = "auto",
    seed: Annotated[int, Option(metavar="NUMBER", min=0, help="For sampling rows.")] = 0,
) -> None:
    """Fit a table, and find the rows that look wrong."""
    with explained():
        from steadfit.cli import fit, parameters
        from steadfit.cli.tables import ReadOptions

        estimator = parameters.estimator(
            loss,
            quantile,
            fit_intercept=intercept,
            random_state=seed,
            loss_scale=loss_scale,
            kernel=kernel,
            bandwidth=bandwidth,
            regularization=regularization,
            clip=clip,
            solver=solver,
            n_centers=n_centers,
        )
        fit.run(
            table,
            ReadOptions(separator, encoding, sheet, decimal, date_order, missing or ()),
            estimator,
            targets=target,
            features=feature,
            drop=drop or (),
            weighting=parameters.weighting(weights, errors),
            periods=periods or (),
            ahead=ahead,
            model=model,
            rows=rows,
            report=report,
            coverage=coverage,
            as_json=as_json,
        )


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file from fit --model.")],
    table: File,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
    ] = "-",
    coverage: Coverage = 0.9,
    as_json: Json = False,
    separator: Separator = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    missing: Missing = None,
) -> None:
    """Write a table's rows with their predictions and bounds."""
    with explained():
        with _exempt_from_gc():
            from steadfit.cli import predict
            from steadfit.cli.tables import ReadOptions

        options = ReadOptions(separator, encoding, sheet, decimal, date_order, missing or ())
        predict.run(model, table, options, output, coverage, as_json)


@app.command()
def example(path: Annotated[str, Argument(metavar="FILE", help="A new CSV file.")]) -> None:
    """Write a small table of used-car sales, with mistakes in it."""
    with explained():
        from steadfit.cli.example import write_example

        write_example(Path(path))


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Made if absent.")] = Path("demo"),
) -> None:
    """Fit the example in a folder, and write a report there."""
    with explained():
        from steadfit.cli.example import TARGET, write_example

        folder.mkdir(parents=True, exist_ok=True)
        write_example(folder / "cars.csv")
    fit(
        str(folder / "cars.csv"),
        [TARGET],
        model=str(folder / "cars.steadfit"),
        rows=str(folder / "rows.csv"),
        report=str(folder / "report.html"),
    )
