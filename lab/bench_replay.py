#!/usr/bin/env python3
"""Times `kubewhy replay` and `kubewhy check` on generated streams of size N and 10 N: lab/bench_replay.py KUBEWHY [STREAM...]

Ten times the input should cost about ten times the CPU. `check` is given the object of every event. Needs no cluster.
"""

import argparse
import os
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from recording import json_line
from streams import STREAMS, Stream
from table import Row, print_table
from watcher import mebibytes

SIZES = {
    "listed": 15_000,
    "writes": 10_000,
    "churn": 5_000,
    "statefulset": 100,
    "large": 10,
    "events": 10_000,
    "namespaces": 1_000,
}
GOOD_EXITS = {"replay": (0,), "check": (0, 1)}


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    records: int


def measure(kubewhy: str, command: str, file: Path) -> Cost:
    output = file.with_suffix(".out")
    to_output = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    start, peak = time.monotonic(), 0.0
    pid = os.posix_spawnp(kubewhy, [kubewhy, command, "-o", "json", str(file)], os.environ, file_actions=[to_output])
    # The peak that wait4 reports includes this script's own memory, from before the exec.
    while not (ended := os.wait4(pid, os.WNOHANG))[0]:
        peak = max(peak, mebibytes(Path(f"/proc/{pid}/status").read_text(), "VmHWM"))
        time.sleep(0.002)
    wall = time.monotonic() - start
    _, status, usage = ended
    if (code := os.waitstatus_to_exitcode(status)) not in GOOD_EXITS[command]:
        raise RuntimeError(f"kubewhy {command} exited with {code}")
    with output.open("rb") as lines:
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak, sum(1 for _ in lines))


def write_inputs(name: str, size: int, scratch: Path) -> int:
    """One file for each command. Returns the number of events."""
    events = 0
    with (scratch / "replay.jsonl").open("w") as for_replay, (scratch / "check.jsonl").open("w") as for_check:
        for event in STREAMS[name](Stream(), size):
            for_replay.write(json_line(event))
            for_check.write(json_line(event["object"]))
            events += 1
    return events


def compare_sizes(kubewhy: str, name: str, small: int) -> list[Row]:
    rows: list[Row] = []
    first: dict[str, Cost] = {}
    for size in (small, 10 * small):
        with TemporaryDirectory() as scratch:
            events = write_inputs(name, size, Path(scratch))
            for command in GOOD_EXITS:
                cost = measure(kubewhy, command, Path(scratch, f"{command}.jsonl"))
                growth = cost.cpu_seconds / first.setdefault(command, cost).cpu_seconds
                rows.append(
                    {
                        "stream": name,
                        "command": command,
                        "N": size,
                        "events": events,
                        "records": cost.records,
                        "wall s": cost.wall_seconds,
                        "CPU s": cost.cpu_seconds,
                        "peak MiB": cost.peak_mib,
                        "events per CPU s": events / cost.cpu_seconds,
                        "CPU growth": growth if size > small else None,
                    }
                )
    return sorted(rows, key=lambda row: row["command"] != "replay")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"streams, and their N: {SIZES}")
    parser.add_argument("kubewhy")
    parser.add_argument("streams", nargs="*", metavar="stream", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each N")
    arguments = parser.parse_args()
    if unknown := set(arguments.streams) - set(STREAMS):
        parser.error(f"no such stream: {' '.join(sorted(unknown))}")
    sizes = {name: max(1, round(SIZES[name] * arguments.scale)) for name in arguments.streams or STREAMS}
    print_table([row for name, size in sizes.items() for row in compare_sizes(arguments.kubewhy, name, size)])


if __name__ == "__main__":
    main()
