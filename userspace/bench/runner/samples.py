# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Statistics over the samples of one place."""

import itertools
import math
import statistics
from dataclasses import dataclass


def typical_stall(stalls):
    """The median by time: half of all the stalled time is spent in stalls no longer than this."""
    stalls, half = sorted(stalls), sum(stalls) / 2
    for stall, total in zip(stalls, itertools.accumulate(stalls)):
        if total >= half:
            return stall
    return None


def number(value):
    """Three significant digits, and no exponent."""
    if not value:
        return "0"
    return f"{value:.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


@dataclass
class Series:
    """One quantity over the repetitions, or the reason that there is none."""

    values: list
    failure: str = ""

    def __bool__(self):
        return bool(self.values) and not self.failure

    @property
    def median(self):
        return statistics.median(self.values)

    def over(self, other):
        return self.median / other.median if self and other and other.median else None

    def __str__(self):
        if not self:
            return self.failure or "-"
        if len(self.values) == 1 or not self.median:
            return number(self.median)
        spread = (max(self.values) - min(self.values)) / 2 / self.median
        return f"{number(self.median)} ±{spread:.0%}"


class Samples:
    def __init__(self, samples):
        self.samples = samples

    def has(self, row):
        return any(sample["row"] == row for sample in self.samples)

    def series(self, row, peer, quantity, variant=""):
        """`quantity` makes a sample into a number, a list of numbers, or None."""
        values = []
        for sample in self.samples:
            if (sample["row"], sample["peer"], sample["variant"]) != (row, peer, variant):
                continue
            if "failure" in sample:
                return Series([], sample["failure"])
            value = quantity(sample)
            if value is not None:
                values += value if isinstance(value, list) else [value]
        return Series(values)
