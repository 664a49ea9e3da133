"""Settings of `--period`."""

import datetime as dt
import re
from dataclasses import dataclass, field

from flowatlas.errors import UserError, require

MINUTES = {"5min": 5, "10min": 10, "15min": 15, "30min": 30, "1h": 60}
_BUILT_IN = (*MINUTES, "day", "all")


@dataclass(frozen=True)
class PeriodSettings:
    """The periods to compute, and the user's own parts of the day."""

    names: tuple[str, ...] = ("day", "1h")
    named: dict[str, str] = field(default_factory=dict)  # such as morning = "07:00-09:00", in local time

    def __post_init__(self) -> None:
        for name in self.named:
            # The name becomes a file's name.
            usable = (
                re.fullmatch(r"[^\W_][\w-]*", name) and name not in _BUILT_IN and not name.startswith("all_")
            )
            require(bool(usable), f"{name!r} cannot name a period. Use a new word of letters and digits.")
            self.clock_times(name)
        require(bool(self.names), "Give at least one --period.")
        known = (*_BUILT_IN, *self.named)
        for name in self.names:
            require(
                name in known,
                f"Unknown period {name}. Use one of {', '.join(known)}, "
                f"or define it, as in --set period.named.{name}=07:00-09:00.",
            )

    def clock_times(self, name: str) -> tuple[dt.time, dt.time]:
        """When a part of the day opens and closes. It may close on the next day."""
        text = "00:00-24:00" if name == "day" else self.named[name]
        try:
            opens, closes = (
                dt.time.fromisoformat(part.strip().zfill(5)) for part in re.split("[-\u2013]", text)
            )
        except ValueError:
            raise UserError(f"period.named.{name} must look like 07:00-09:00, not {text!r}.") from None
        return opens, closes
