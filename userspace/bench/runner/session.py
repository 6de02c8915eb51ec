# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Carries out a request for rounds, on this machine or in one boot of a guest."""

import json
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from . import memory
from .measure import Bench, arms_of
from .places import PLACES, ROOT
from .rows import rows_at

GUEST_TIMEOUT_S = 4 * 3600


def place_of(request):
    return PLACES[request["place"]].shrunk(request["shrink"])


def run_here(request):
    place = place_of(request)
    with tempfile.TemporaryDirectory(prefix="kgc-bench.") as scratch:
        bench = Bench(place, scratch)
        bench.check_backend()
        for name, count in request["rounds"].items():
            row = rows_at(place)[name]
            memory.warm(request["files"].get(name, ()))
            arms = arms_of(row, place, request["peers"], request["against"])
            for samples in bench.rounds(row, arms, count):
                yield name, samples, {"Linux": platform.release()}


def serve_as_guest(path):
    memory.enable_accounting()
    for result in run_here(json.loads(Path(path).read_text())):
        print(json.dumps(result), flush=True)


def run_in_guest(request):
    with tempfile.NamedTemporaryFile("w", prefix="kgc-bench.") as file:
        json.dump(request, file)
        file.flush()
        with subprocess.Popen(
                [ROOT / "selftests/vm/run", "--kernel", request["kernel"] + "-plain",
                 "--memory", "3G", "--timeout", str(GUEST_TIMEOUT_S),
                 "--", ROOT / "userspace/bench/run", "--as-guest", file.name],
                stdout=subprocess.PIPE, text=True) as guest:
            yield from map(json.loads, guest.stdout)
    if guest.returncode:
        sys.exit(f"bench: the guest ended with status {guest.returncode}")


def run(request):
    """Yields a row's name, one round's samples and the conditions, as they are taken."""
    place, files = place_of(request), {}
    for name, row in rows_at(place).items():
        if name in request["rounds"] and row.group == "real" and place.backend == "kernel":
            files[name] = sorted(memory.files_read_by(row.run.command))
    if request["rounds"]:
        yield from (run_in_guest if place.emulated else run_here)(request | {"files": files})
