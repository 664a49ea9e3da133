"""All settings, by section, and how a TOML file and `KEY=VALUE` pairs change them."""

import dataclasses
import difflib
import tomllib
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from flowatlas.errors import UserError, require
from flowatlas.patterns.settings import DetectSettings, EvidenceSettings, TrnetSettings
from flowatlas.period_settings import PeriodSettings
from flowatlas.roads.settings import MatchSettings
from flowatlas.trips.settings import CleanSettings, ReadSettings


@dataclass(frozen=True)
class SparkSettings:
    """How work is cut into tasks. Results never depend on it."""

    partitions: int = 0  # 0 chooses from the size of the input and the number of cores

    def __post_init__(self) -> None:
        require(self.partitions >= 0, "spark.partitions cannot be negative.")


@dataclass(frozen=True)
class Settings:
    """One section for each TOML table. A key is `section.name`, as in `detect.tile_cells`."""

    read: ReadSettings = field(default_factory=ReadSettings)
    clean: CleanSettings = field(default_factory=CleanSettings)
    period: PeriodSettings = field(default_factory=PeriodSettings)
    match: MatchSettings = field(default_factory=MatchSettings)
    detect: DetectSettings = field(default_factory=DetectSettings)
    evidence: EvidenceSettings = field(default_factory=EvidenceSettings)
    trnet: TrnetSettings = field(default_factory=TrnetSettings)
    spark: SparkSettings = field(default_factory=SparkSettings)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with new values, given by dotted key or as nested mappings."""
        by_section: dict[str, dict[str, Any]] = {}
        for key, value in _flatten(changes):
            section, _, name = key.partition(".")
            by_section.setdefault(section, {})[name] = _typed(key, value, self._type_of(key))
        sections = {name: _changed(getattr(self, name), values) for name, values in by_section.items()}
        return dataclasses.replace(self, **sections)

    def _type_of(self, key: str) -> Any:
        known = {
            f"{section}.{name}": kind
            for section, section_type in typing.get_type_hints(type(self)).items()
            for name, kind in typing.get_type_hints(section_type).items()
        }
        # A table of the user's own names, such as periods, takes any key below it.
        table = known.get(key.rpartition(".")[0])
        if typing.get_origin(table) is dict:
            return typing.get_args(table)[1]
        require(typing.get_origin(known.get(key)) is not dict, f"Name an entry of {key}, as in {key}.NAME.")
        if key not in known:
            same_name = [other for other in known if other.partition(".")[2] == key.rpartition(".")[2]]
            nearest = same_name or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise UserError(f"Unknown setting {key}. Did you mean {nearest[0]}?")
        return known[key]


def load_settings(config: str | Path | None = None, *changes: Mapping[str, Any]) -> Settings:
    """The defaults, changed by a TOML file and then by each of `changes`."""
    try:
        stored = tomllib.loads(Path(config).read_text(encoding="utf-8-sig")) if config else {}
    except OSError as error:
        raise UserError(f"Cannot read the settings file {config}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(f"{config} is not valid TOML: {error}.") from error
    # Merged first, so that settings that constrain each other are checked only once all are known.
    return Settings().updated(dict(pair for layer in (stored, *changes) for pair in _flatten(layer)))


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _changed(section: Any, values: dict[str, Any]) -> Any:
    fields: dict[str, Any] = {}
    for key, value in values.items():
        name, dot, entry = key.partition(".")
        fields[name] = fields.get(name, getattr(section, name)) | {entry: value} if dot else value
    return dataclasses.replace(section, **fields)


def _typed(key: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`. Text, as `--set` gives it, is read as TOML where `kind` is not text."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _typed(key, value, arguments[0])
    if origin is Literal:
        require(value in arguments, f"{key} must be one of {', '.join(arguments)}, not {value!r}.")
        return value
    if origin is tuple:
        if isinstance(value, str):
            value = [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]
        return tuple(
            _typed(key, item, arguments[0]) for item in (value if isinstance(value, Iterable) else [value])
        )
    if kind is str:
        require(isinstance(value, str | int | Path), f"{key} must be text, not {value!r}.")
        return str(value)
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
    try:
        parsed = tomllib.loads(f"value = {value}".lower())["value"]
    except tomllib.TOMLDecodeError:
        parsed = None
    require(type(parsed) in (kind, int if kind is float else kind), f"{key} must be {wanted}, not {value!r}.")
    return kind(parsed)
