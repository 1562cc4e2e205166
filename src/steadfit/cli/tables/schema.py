"""What a fit remembers of its file, so that later files are read the same way."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Kind = Literal["number", "boolean", "date", "time", "category"]


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    categories: tuple[str, ...] = ()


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
        features = [vars(each) | {"categories": list(each.categories)} for each in self.features]
        return asdict(self) | {"features": features, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        features = tuple(
            Feature(each["name"], each["kind"], tuple(each["categories"]))
            for each in saved["features"]
        )
        fields: dict[str, Any] = {"features": features, "missing": tuple(saved["missing"])}
        if saved.get("weighting"):
            fields["weighting"] = Weighting(**saved["weighting"])
        return cls(**saved | fields)
