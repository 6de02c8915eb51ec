# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Carries out a request for rows, on this machine or in one boot of a guest."""

import json
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from . import memory, plan
from .measure import Bench
from .places import PLACES, ROOT

GUEST_TIMEOUT_S = 4 * 3600


def place_of(request):
    return PLACES[request["place"]].shrunk(request["shrink"])


def repetitions(request, job, place):
    counts = {peer: plan.default_repetitions(job, peer, place) for peer in plan.PEERS}
    wanted = request["repetitions"]
    if request["peers"]:
        return {peer: wanted or counts[peer] or 1 for peer in request["peers"]}
    return {peer: wanted if wanted and count > 1 else count for peer, count in counts.items()}


def run_here(request):
    place = place_of(request)
    conditions = {"Linux": platform.release(), "Workers": request["workers"]}
    with tempfile.TemporaryDirectory(prefix="kgc-bench.") as scratch:
        bench = Bench(place, request["workers"], scratch)
        bench.check_backend()
        for row in request["rows"]:
            memory.warm(request["files"].get(row, ()))
            for job in plan.jobs_of(row, place):
                for sample in bench.run_job(job, repetitions(request, job, place)):
                    yield {**sample, "conditions": conditions}


def serve_as_guest(path):
    memory.enable_accounting()
    for sample in run_here(json.loads(Path(path).read_text())):
        print(json.dumps(sample), flush=True)


def run_in_guest(request):
    with tempfile.NamedTemporaryFile("w", prefix="kgc-bench.") as file:
        json.dump(request, file)
        file.flush()
        with subprocess.Popen(
                [ROOT / "selftests/vm/run", "--kernel", request["kernel"] + "-plain",
                 "--memory", "3G",
                 "--cpus", str(max(request["workers"], 2)), "--timeout", str(GUEST_TIMEOUT_S),
                 "--", ROOT / "userspace/bench/run", "--as-guest", file.name],
                stdout=subprocess.PIPE, text=True) as guest:
            for line in guest.stdout:
                sample = json.loads(line)
                sample["conditions"]["CPU"] = "emulated by QEMU's TCG"
                yield sample
    if guest.returncode:
        sys.exit(f"bench: the guest ended with status {guest.returncode}")


def run(request):
    """Yields samples as they are taken."""
    place = place_of(request)
    rows = [row for row in request["rows"] if plan.runs_at(row, place)]
    request = {**request, "rows": rows, "files": {}}
    for row in set(rows) & set(plan.REAL):
        request["files"][row] = sorted(memory.files_read_by(plan.jobs_of(row, place)[0].command))
    yield from run_in_guest(request) if place.emulated else run_here(request)
