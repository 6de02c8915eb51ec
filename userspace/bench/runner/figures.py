# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The figures that are taken from one run."""

import collections
import contextlib
import itertools
import math
from statistics import StatisticsError, median

MIB = 1 << 20
BINS_PER_DECADE = 20


def typical_stall(stalls):
    """The median by time: half of all the stalled time is spent in stalls no longer than this."""
    stalls, half = sorted(stalls), sum(stalls) / 2
    return next(stall for stall, total in zip(stalls, itertools.accumulate(stalls)) if total >= half)


def pauses(run, kind):
    return [pause for pause in run["pauses"]
            if pause["kind"] == kind and pause["start_ns"] >= run["start_ns"]]


def pause_ms(kind):
    return lambda run: median(pause["pause_us"] for pause in pauses(run, kind)) / 1e3


# Each figure's unit, and how it follows from what the program printed and the runner added.
FIGURES = {
    "time": ("s", lambda run: run.get("elapsed_ns", median(run["wall_ns"])) / 1e9),
    "CPU time": ("s", lambda run: median(run["cpu_ns"]) / 1e9),
    "peak memory": ("MiB", lambda run: run["peak_bytes"] / MIB),
    "median stall": ("ms", lambda run: typical_stall(run["stalls_ns"]) / 1e6),
    "longest stall": ("ms", lambda run: max(run["stalls_ns"]) / 1e6),
    "p99": ("ms", lambda run: run["p99_ns"] / 1e6),
    "requests": ("a second", lambda run: run["requests_per_s"]),
    "young pause": ("ms", pause_ms("young")),
    "full pause": ("ms", pause_ms("full")),
    "harvest": ("ms", lambda run: median(pause["phases"]["harvest"]["max_us"]
                                         for pause in pauses(run, "young")) / 1e3),
    "page faults": ("in 1,000 stores", lambda run: 1000 * run["write_faults"] / run["writes"]),
    "sleeps cut short": ("", lambda run: run["cut_short"]),
    "system calls": ("", lambda run: run["syscalls"]),
    "fork, exec and wait": ("ms", lambda run: median(run["child_ns"]) / 1e6),
    "the first of those": ("ms", lambda run: run["child_ns"][0] / 1e6),
    "fork() alone": ("ms", lambda run: median(run["fork_ns"]) / 1e6),
}


def lost_to_stalls(run):
    """For the plot: pairs of a length's bin and the share of the run in such stalls."""
    bins = collections.Counter()
    for stall in run["stalls_ns"]:
        bins[round(math.log10(stall) * BINS_PER_DECADE)] += stall / run["elapsed_ns"]
    return [[step, round(share, 4)] for step, share in sorted(bins.items())]


def sample_of(run, names):
    """Those of the named figures that this run has."""
    sample = {}
    for name in names:
        with contextlib.suppress(KeyError, StatisticsError):
            sample[name] = float(f"{FIGURES[name][1](run):.4g}")
    if "median stall" in sample and "elapsed_ns" in run:
        sample["lost"] = lost_to_stalls(run)
    return sample
