"""One line of the benchmark's table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    unit: str
    reference: float | None = None
    """In the same unit, from the same run."""
    reference_is: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def cells(self):
        compared = f"{self._amount(self.reference)} ({self.reference_is})" if self.reference else ""
        ratio = f"{self.ours / self.reference:.2f}" if self.reference else ""
        target, met = "", ""
        if self.at_most is not None:
            target, met = f"≤ {self._amount(self.at_most)}", "yes" if self.ours <= self.at_most else "no"
        elif self.at_least is not None:
            target, met = f"≥ {self._amount(self.at_least)}", "yes" if self.ours >= self.at_least else "no"
        return [self.what, self._amount(self.ours), compared, ratio, target, met]

    def _amount(self, number):
        return f"{number:,.0f} {self.unit}" if number >= 100 else f"{number:.3g} {self.unit}"
