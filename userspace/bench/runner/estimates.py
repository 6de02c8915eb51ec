# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Ratios with their 95% intervals, and the verdicts that follow from them."""

import math
import statistics
from dataclasses import dataclass


def number(value):
    """Three significant digits, and no exponent."""
    if not value:
        return "-" if value is None else "0"
    return f"{value:.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def student(freedom):
    """The 97.5th percentile of Student's t. From four degrees on the series is good to 0.1%."""
    freedom = max(int(freedom + 1e-9), 1)
    if freedom < 4:
        return (12.706, 4.303, 3.182)[freedom - 1]
    return sum(term / freedom**power for power, term in enumerate((1.96, 2.372, 2.823, 2.556, 1.59)))


@dataclass(frozen=True)
class Ratio:
    """A mean of logarithms, its variance, and that variance's degrees of freedom."""

    log: float
    variance: float
    freedom: float

    @classmethod
    def of(cls, pairs):
        """From a numerator and a denominator for each round."""
        if not pairs or min(map(min, pairs)) <= 0:
            return None
        logs = [math.log(ours / theirs) for ours, theirs in pairs]
        variance = statistics.variance(logs) / len(logs) if len(logs) > 1 else math.inf
        return cls(statistics.fmean(logs), variance, len(logs) - 1)

    @classmethod
    def mean(cls, ratios):
        """The geometric mean of independent ratios, with Welch's degrees of freedom."""
        if not ratios or None in ratios:
            return None
        total = sum(ratio.variance for ratio in ratios)
        freedom = 1
        if 0 < total < math.inf:
            freedom = total**2 / sum(ratio.variance**2 / ratio.freedom for ratio in ratios)
        return cls(statistics.fmean(ratio.log for ratio in ratios), total / len(ratios)**2, freedom)

    @property
    def margin(self):
        return student(self.freedom) * math.sqrt(self.variance)

    def verdict(self):
        """Whether the ratio is at most 1."""
        if self.log + self.margin <= 0:
            return "met"
        return "missed" if self.log - self.margin > 0 else "undecided"

    def text(self, invert=False):
        log = -self.log if invert else self.log
        low, middle, high = (log + self.margin * side if side else log for side in (-1, 0, 1))
        if self.margin > 10:
            return f"{number(math.exp(middle))}×"
        return f"{number(math.exp(middle))}× ({number(math.exp(low))} to {number(math.exp(high))})"


@dataclass(frozen=True)
class Target:
    """kgc's figure is at most `factor` times the baseline's plus `slack`, or at least that."""

    text: str
    factor: float
    slack: float = 0
    least: bool = False

    def excess(self, pairs):
        """The ratio that must not be above 1."""
        pairs = [(ours, theirs * self.factor + self.slack) for ours, theirs in pairs]
        return Ratio.of([pair[::-1] for pair in pairs] if self.least else pairs)


def at_most(factor, slack_mib=0):
    return Target(f"≤ {factor:g}×" + (f" + {slack_mib} MiB" if slack_mib else ""), factor, slack_mib)


def at_least(factor):
    return Target(f"≥ {factor:g}×", factor, least=True)


def one_in(divisor):
    return Target(f"≤ 1/{divisor:g}", 1 / divisor)


def speed(factor):
    """For the figure `time`."""
    return Target(f"≥ {factor:g}× speed", 1 / factor)
