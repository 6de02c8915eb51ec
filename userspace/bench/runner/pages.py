# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The generated parts of the docs. All of them come from the published records, so they agree."""

import sys

from . import records, tables
from .estimates import number
from .figures import FIGURES
from .places import PLACES, ROOT
from .plot import stall_plot
from .rows import rows_at

RESULTS = ROOT / "docs/results.md"
PUBLISHED = ROOT / "userspace/bench/published"


def replace_section(path, name, text):
    begin, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->\n"
    before, _, rest = path.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"bench: {path} lacks {begin.strip()} or {end.strip()}")
    path.write_text(before + begin + text + end + after)


def ratio(name, figure="time"):
    return lambda results: tables.ratio_text(results.ratio(name, figure), figure, "")


def both(name, figure):
    def cell(results):
        ours, theirs = (results.median(name, peer, figure) for peer in ("kgc", "baseline"))
        return f"{number(ours)} {FIGURES[figure][0]} against {number(theirs)}" if ours else "-"
    return cell


def mean(group, figure):
    def cell(results):
        names, whole = results.members(group)
        return tables.ratio_text(results.mean(names, figure) if whole else None, figure, "")
    return cell


def worst(group, figure):
    def cell(results):
        names = [name for name in results.members(group)[0] if results.ratio(name, figure)]
        name = max(names, key=lambda name: results.ratio(name, figure).log, default=None)
        return f"{ratio(name, figure)(results)}, `{name}`" if name else "-"
    return cell


# Each line of the summary: whether the README has it too, its name, and its cell.
SUMMARY = (
    (True, "A Crystal HTTP server: p99 latency", both("http", "p99")),
    (True, "Its requests a second", ratio("http", "requests")),
    (True, "Its peak memory", both("http", "peak memory")),
    (True, "`cache`: throughput", ratio("cache")),
    (True, "`cache`: median stall, weighted by time", both("cache", "median stall")),
    (False, "`turnover`: throughput", ratio("turnover")),
    (True, "`turnover`: longest stall", both("turnover", "longest stall")),
    (False, "Binary trees on one thread: throughput", ratio("trees-1")),
    (False, "The same on two", ratio("trees-2")),
    (False, "A full pause of 256 MiB", both("full", "median stall")),
    (True, "Real programs: throughput, geometric mean", mean("real", "time")),
    (True, "The worst of them", worst("real", "time")),
    (False, "The most memory that one takes", worst("real", "peak memory")),
    (False, "The most CPU time that a shape takes", worst("shapes", "CPU time")),
    (False, "Fork, exec and wait with 100 MiB live", both("fork", "fork, exec and wait")),
)


def published(place):
    return records.Results(place, records.load(PUBLISHED / f"{place.name}.jsonl"))


def summarize():
    places = [results for results in map(published, PLACES.values()) if results.rows]
    for path, brief in ((RESULTS.with_name("performance.md"), False), (ROOT / "README.md", True)):
        lines = [[name, *map(cell, places)] for headline, name, cell in SUMMARY
                 if headline or not brief]
        replace_section(path, "summary", tables.markdown(
            ["", *(results.place.title for results in places)],
            [line for line in lines if set(line[1:]) != {"-"}]))


def publish(place, found):
    """The other rows keep the records that they were last published with."""
    PUBLISHED.mkdir(exist_ok=True)
    records.merge(PUBLISHED / f"{place.name}.jsonl", found)
    results = published(place)
    section = (f"## {place.title}\n\n```sh\nmake bench BENCH='--place {place.name} --publish'\n```"
               f"\n\n{tables.full(results)}")
    if missing := [name for name, row in rows_at(place).items()
                   if row.targets and name not in results.rows]:
        section += "\n" + tables.paragraph(f"Not measured: {', '.join(missing)}.")
    if plot := stall_plot(results):
        RESULTS.with_name(f"stalls-{place.name}.svg").write_text(plot)
    replace_section(RESULTS, place.name, section)
    summarize()
