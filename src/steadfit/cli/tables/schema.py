"""What a fit remembers of its file, so that later files are read the same way."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Kind = Literal["number", "boolean", "date", "time", "category"]
Unit = Literal["date", "time", "year", "month", "day", "hour", "minute", "second"]


@dataclass(frozen=True)
class Part:
    """A column that holds some of a time. The unit "time" is the time of day."""

    name: str
    unit: Unit

    @property
    def kind(self) -> Kind:
        return self.unit if self.unit in ("date", "time") else "number"


@dataclass(frozen=True)
class Feature:
    """A time that is combined from `parts` has the name of the first. `zone` is an IANA name."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    zone: str | None = None

    @property
    def time_parts(self) -> tuple[Part, ...]:
        """The parts of a date, of which there is one if nothing was combined."""
        return self.parts or (Part(self.name, "date"),)

    @property
    def columns(self) -> list[str]:
        return [part.name for part in self.parts] or [self.name]


@dataclass(frozen=True)
class Weighting:
    """The column that weighs the rows. An error stands for the weight 1/error²."""

    name: str
    role: Literal["weight", "error"]


@dataclass(frozen=True)
class Schema:
    """Features, missing-value spellings and the weighting persist; the rest only settles ties."""

    features: tuple[Feature, ...] = ()
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    weighting: Weighting | None = None

    def to_dict(self) -> dict[str, Any]:
        features = [
            vars(each) | {"categories": list(each.categories), "parts": [*map(asdict, each.parts)]}
            for each in self.features
        ]
        return asdict(self) | {"features": features, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        features = tuple(
            Feature(
                each["name"],
                each["kind"],
                tuple(each["categories"]),
                tuple(Part(**part) for part in each.get("parts", ())),
                each.get("zone"),
            )
            for each in saved["features"]
        )
        fields: dict[str, Any] = {"features": features, "missing": tuple(saved["missing"])}
        if saved.get("weighting"):
            fields["weighting"] = Weighting(**saved["weighting"])
        return cls(**saved | fields)
