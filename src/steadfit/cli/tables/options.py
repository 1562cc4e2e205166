"""What the user may say about a file. Each field is the flag of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass

from steadfit.cli.errors import InputError

STANDARD_STREAM = "-"
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is worked out from the file."""

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (
            len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n'
        ):
            raise InputError("--separator takes one character, such as ';', or the word tab.")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise InputError("--decimal takes '.' or ','.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError("--date-order takes dmy (day first) or mdy (month first).")
