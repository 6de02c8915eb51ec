# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What each row runs, what it is compared with, and its targets."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from .estimates import at_least, at_most, one_in, speed
from .places import APPLICATIONS, NATIVE, PROGRAMS, ROOT, WORKLOADS

SHAPES = ("finalizers", "roots", "large-objects", "free-buffers", "free-sizes", "mark-procedure",
          "descriptors", "list", "queue", "graph", "vectors", "strings", "threads", "page-growth",
          "unwritten", "huge-array", "lone-builder", "short-threads")
D_ROWS = ("server", "trees", "lists", "parser", "appending", "large-arrays", "slices", "threads",
          "destructors")
ENTRIES, SLEEPERS, TIGHT_PERCENT = 1_000_000, 500, 80
HOLD_THREADS = "/sys/module/kgc/parameters/hold_threads"
MEMORY = {"peak memory": at_most(1.25, 4)}
# Geometric means over a group of rows: the title, the group, the figure and the target.
MEANS = (
    ("Real programs", "real", "time", speed(1.3)),
    ("Real programs", "real", "CPU time", None),
    ("Real programs on one CPU", "one-cpu", "time", None),
    ("D programs", "d", "CPU time", at_most(1)),
)


@dataclass(frozen=True)
class Run:
    """A command. In it and its environment, {build} stands for the build directory under test."""

    command: list
    environment: dict = field(default_factory=dict)
    # Whether libgc.so.1 is that build's, or the system's.
    on_kgc: bool = True


@dataclass
class Row:
    name: str
    group: str
    run: Run
    targets: dict = field(default_factory=dict)
    # By default the same command on the system's libgc.
    baseline: Run = None
    baseline_name: str = "libgc"
    # Those that a run does not give are left out.
    figures: tuple = ("time", "CPU time", "peak memory", "median stall", "longest stall")
    # It prints one JSON object, or what this file holds, or with None anything.
    output: Path | str | None = "json"
    launches: int = 1
    log_pauses: bool = False
    count_syscalls: bool = False

    def __post_init__(self):
        self.baseline = self.baseline or replace(self.run, on_kgc=False)


def program(name, *arguments, **environment):
    return Run([str(PROGRAMS / name), *map(str, arguments)], environment)


def server_rows(place):
    cache = {"time": speed(1.75), "median stall": one_in(60), "longest stall": one_in(15)}
    turnover = {"time": speed(1.3), "longest stall": one_in(12)}
    if place.backend == "kernel":
        cache = {"time": speed(1.72), "median stall": one_in(16), "longest stall": one_in(9)}
        turnover = {"time": speed(1.25), "longest stall": one_in(10)}
    yield Row("cache", "servers", program("cache", place.cache_mib, place.cache_requests),
              cache | MEMORY)
    yield Row("turnover", "servers", program("turnover", place.cache_mib, place.turnover_requests),
              turnover | MEMORY)
    if not place.emulated:
        load = [str(ROOT / "userspace/bench/http/load.sh"), "5"]
        yield Row("http", "servers", Run(load + program("http-server", place.http_entries).command),
                  {"p99": one_in(40), "requests": at_least(1.1)} | MEMORY,
                  figures=("p99", "requests", "peak memory"))


def synthetic_rows(place):
    for threads in (1, 2):
        yield Row(f"trees-{threads}", "synthetic",
                  program("trees", place.trees_mib, threads, place.trees_mib_per_height), MEMORY)
    yield Row("full", "synthetic", program("full", place.full_mib, place.full_collections), MEMORY,
              figures=("median stall", "CPU time", "peak memory"))
    yield Row("start-up", "synthetic", program("start-up"), MEMORY, output=None,
              launches=15 if place.emulated else 101)
    if not place.emulated:
        script = str(ROOT / "userspace/bench/lisp/sessions.lisp")
        yield Row("lisp", "synthetic", Run(["{build}/bin/kgc-example", script]), MEMORY,
                  replace(program("lisp-on-libgc", script), on_kgc=False), output=None)


def real_rows(place):
    folders = [WORKLOADS] if place.emulated else [WORKLOADS, APPLICATIONS]
    scripts = sorted((script for folder in folders for script in folder.glob("*.sh")),
                     key=lambda script: script.name)
    for script in scripts:
        yield Row(script.stem, "real", Run([str(script)]), {"time": speed(0.95)} | MEMORY,
                  output=script.with_suffix(".expected"))
    for script in [] if place.emulated else scripts:
        yield Row(f"{script.stem}-one-cpu", "one-cpu", Run(["taskset", "-c", "0", str(script)]),
                  output=script.with_suffix(".expected"))


def shape_rows(place):
    targets = {"CPU time": at_most(1.2)} | MEMORY
    for group, suffix, scale in (("shapes", "", 10), ("small-shapes", "-small", 1)):
        for shape in () if place.emulated else SHAPES:
            yield Row(shape + suffix, group, program("shapes", shape, scale), targets)
    if not place.emulated:
        script = ROOT / "userspace/bench/lisp/symbols.scm"
        yield Row("symbols", "shapes", Run(["guile", "--no-auto-compile", "-s", str(script)]), targets)


def d_rows(place):
    for name in () if place.emulated else D_ROWS:
        targets = {"CPU time": at_most(1.5), "peak memory": at_most(1.25, 8)}
        if name == "server":
            targets |= {"longest stall": one_in(30), "peak memory": at_most(0.6), "time": speed(1.25)}
        stock = replace(program("d-rows", name, NATIVE.cache_mib // place.cache_mib), on_kgc=False)
        preload = {"LD_PRELOAD": "{build}/lib/kgc/libkgc-d.so"}
        yield Row(f"d-{name}", "d", Run(stock.command, preload), targets, stock, "D's own")


def cost_rows(place):
    def cost(name, run, figures, baseline=None, baseline_name="libgc", **rest):
        return Row(name, "costs", run, {}, baseline, baseline_name, figures, **rest)

    # An adaptive nursery would give a larger heap more writes between its pauses.
    def steady(name, *arguments):
        return program(name, *arguments, KGC_NURSERY="4m")

    def beside(name, run, baseline, baseline_name, *figures):
        return cost(name, run, ("young pause", *figures), baseline, baseline_name, log_pauses=True)

    mib, requests = place.old_mib, place.cache_requests
    cache = program("cache", place.cache_mib, requests)
    yield cost("brisk", replace(cache, environment={"KGC_PAUSE_GOAL": "1ms"}), Row.figures)
    yield beside("growth", steady("steady", 10 * mib), steady("steady", mib), f"{mib} MiB old",
                 "full pause", "harvest", "page faults")
    yield beside("vast", steady("beside", place.vast_mib), steady("beside", mib), f"{mib} MiB old")
    yield beside("entries", steady("beside", mib, ENTRIES, 1), steady("beside", mib, ENTRIES),
                 "no entries")
    sleepers = steady("beside", mib, 0, 0, SLEEPERS)
    yield beside("sleepers", sleepers, steady("beside", mib), "no threads", "sleeps cut short")
    if place.emulated:
        unheld = f'trap "echo Y >{HOLD_THREADS}" EXIT; echo N >{HOLD_THREADS}; "$@"'
        signalled = replace(sleepers, command=["/bin/sh", "-ec", unheld, "sh", *sleepers.command])
        yield beside("held", sleepers, signalled, "signalled", "sleeps cut short")
    yield cost("profile", program("cache", mib, requests // 2, KGC_PROFILE="on"), ("time",),
               program("cache", mib, requests // 2), "no profile")
    two, one = (program("full", place.workers_mib, place.full_collections, KGC_WORKERS=workers)
                for workers in "21")
    yield cost("workers", two, ("median stall",), one, "one worker")
    yield cost("syscalls", program("cache", mib, requests // 4), ("system calls",),
               count_syscalls=True)
    forks = {"fork": [place.fork_mib], "large-fork": [place.large_fork_mib]}
    if place.backend == "kernel":
        forks["tight-fork"] = [place.fork_mib, TIGHT_PERCENT]
    for name, arguments in forks.items():
        yield cost(name, program("forks", *arguments),
                   ("fork, exec and wait", "the first of those", "fork() alone"))


def rows_at(place):
    """Emulation would take hours over the rows that it lacks."""
    kinds = (server_rows, real_rows, shape_rows, synthetic_rows, d_rows, cost_rows)
    return {row.name: row for kind in kinds for row in kind(place)}


def groups_of(rows):
    groups = {"all": list(rows), "targets": [name for name, row in rows.items() if row.targets]}
    for name, row in rows.items():
        groups.setdefault(row.group, []).append(name)
    return groups
