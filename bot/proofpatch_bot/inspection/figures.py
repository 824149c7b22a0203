"""Measures as people read them. `stats` and `eval` both take theirs from here."""

from dataclasses import dataclass
from typing import Literal

from proofpatch_runner.record.measures import Measures

Unit = Literal["count", "share", "mean", "seconds", "dollars"]


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: Unit
    amount: float
    among: float = 1

    @property
    def value(self) -> float | None:
        """None where there is nothing to measure it on."""
        if self.unit == "count":
            return self.amount
        return self.amount / self.among if self.among else None

    def __str__(self) -> str:
        if self.value is None:
            return "-"
        match self.unit:
            case "share":
                return f"{percent(self.value)} ({self.amount:,.0f} of {self.among:,.0f})"
            case "seconds":
                return duration(self.value)
            case "dollars":
                return dollars(self.value)
            case "mean" if 0 < self.value < 100:
                return f"{self.value:.2f}"
        return f"{self.value:,.0f}"


Sections = dict[str, list[Figure]]


def verdicts(m: Measures) -> list[Figure]:
    return [
        Figure("verified", "Verified", "share", m.verified, m.runs),
        Figure("verified_at_first_attempt", "Verified at first attempt", "share", m.verified_at_once, m.runs),
    ]


def process(m: Measures) -> list[Figure]:
    return [
        Figure("repair_rounds", "Repair rounds per run", "mean", m.repairs, m.runs),
        Figure("recoveries", "Recovered after a failure", "share", m.recoveries, m.setbacks),
        Figure("invalid_calls", "Invalid calls", "share", m.invalid_calls, m.calls),
        Figure("risky_calls_stopped", "Risky calls stopped", "count", m.stopped_calls),
        Figure("interventions", "Human interventions per run", "mean", m.interventions, m.runs),
        Figure("files_changed", "Files changed per run", "mean", m.files_changed, m.runs),
    ]


def spending(m: Measures) -> list[Figure]:
    return [
        Figure("seconds", "Time per run", "seconds", m.seconds, m.runs),
        Figure("tokens", "Tokens per run", "mean", m.tokens, m.runs),
        Figure("cached_input", "Input read from the cache", "share", m.cached_tokens, m.input_tokens),
        Figure("cost", "Cost per run", "dollars", m.dollars, m.priced),
    ]


def as_json(sections: Sections) -> dict[str, dict[str, float | None]]:
    return {
        name.lower().replace(" ", "_"): {figure.key: figure.value for figure in figures}
        for name, figures in sections.items()
    }


def percent(share: float) -> str:
    """Never rounded to all or to none."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else "{} h {} min".format(*divmod(minutes, 60))


def dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:.3f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
