# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A record is one row's rounds, with the conditions and the build that gave them."""

import datetime
import hashlib
import json
import os
import platform
import re
import statistics
import subprocess
from pathlib import Path

from .estimates import Ratio
from .places import BUILD, PROGRAMS, ROOT
from .rows import rows_at

FORMAT = 1


def output_of(*command):
    try:
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return ""


def new(place):
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpus)
    machine = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"
    if " hypervisor" in cpus:
        machine += " of a virtual machine"
    settings = " ".join(f"`{name}={value}`" for name, value in sorted(os.environ.items())
                        if re.match("K?GC_(?!BUILD|CACHE|GUEST|MODULE|BACKEND)", name))
    conditions = {
        "Host of QEMU's TCG" if place.emulated else "Machine": machine,
        "libgc": output_of("dpkg-query", "-W", "-f", "${Version}", "libgc1"),
        "Commit": output_of("git", "rev-parse", "--short", "HEAD"),
        "Date": str(datetime.date.today()),
        "Settings": settings,
    }
    build = hashlib.sha256((BUILD / "lib/kgc/libgc.so.1").read_bytes() + settings.encode())
    return {"format": FORMAT, "build": build.hexdigest()[:16], "conditions": conditions, "rounds": []}


def saved_path(place):
    return PROGRAMS / f"{place.name}.jsonl"


def load(path):
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


def merge(path, records):
    lines = (json.dumps(item, separators=",:") + "\n" for item in (load(path) | records).items())
    draft = path.with_suffix(".new")
    draft.write_text("".join(lines))
    draft.replace(path)


class Results:
    """The records of one place."""

    def __init__(self, place, records):
        self.place, self.records = place, records
        self.rows = {name: row for name, row in rows_at(place).items() if name in records}

    def rounds(self, name):
        return self.records[name]["rounds"] if name in self.rows else []

    def peers(self, name):
        return [peer for peer in dict.fromkeys(peer for each in self.rounds(name) for peer in each)
                if peer != "kgc"]

    def failures(self):
        return [(name, peer, sample["failure"]) for name in self.rows for each in self.rounds(name)
                for peer, sample in each.items() if "failure" in sample]

    def values(self, name, peer, figure):
        return [each[peer][figure] for each in self.rounds(name) if figure in each.get(peer, ())]

    def median(self, name, peer, figure):
        values = self.values(name, peer, figure)
        return statistics.median(values) if values else None

    def pairs(self, name, figure, peer="baseline"):
        """kgc's figure and the peer's in each round; the control stands in kgc's place instead."""
        sides = ("control", "baseline") if peer == "control" else ("kgc", peer)
        if any("failure" in each.get(side, ()) for each in self.rounds(name) for side in sides):
            return []
        return [tuple(each[side][figure] for side in sides) for each in self.rounds(name)
                if all(figure in each.get(side, ()) for side in sides)]

    def ratio(self, name, figure, peer="baseline"):
        return Ratio.of(self.pairs(name, figure, peer))

    def members(self, group):
        """The group's rows that were measured, and whether those are all."""
        names = [name for name, row in rows_at(self.place).items() if row.group == group]
        return [name for name in names if name in self.rows], set(names) <= set(self.rows)

    def mean(self, names, figure, peer="baseline"):
        return Ratio.mean([self.ratio(name, figure, peer) for name in names])

    def verdict(self, names, figure, target):
        """On one row, or on the geometric mean of several."""
        excess = Ratio.mean([target.excess(self.pairs(name, figure)) for name in names])
        return excess.verdict() if excess else "no figure"

    def conditions(self):
        found = {}
        for name in self.rows:
            for key, value in self.records[name]["conditions"].items():
                if value:
                    found.setdefault(key, {})[value] = None
        return " ".join(f"{key}: {' and '.join(values)}." for key, values in found.items())
