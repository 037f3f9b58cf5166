#!/usr/bin/env python3
"""Times `kubewhy explain` and the pages on a large journal, and what they cost its writer: lab/bench_history.py KUBEWHY

The journal holds a StatefulSet's rollout, buried under status changes of a thousand objects, of which one in fifty is a
failure. Needs no cluster.
"""

import argparse
import shutil
import socket
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from kube import until
from recording import json_line
from streams import Events, Stream, filler, statefulset
from table import Row, print_table
from watcher import Watcher, free_address

RECORDS_PER_WRITE = 2.4
REPEATS = 9
WRITER_EVENTS, WRITER_ROUNDS = 40_000, 3
PAUSE_SECONDS = 0.2  # between questions while the writer runs: several people at once


def with_failures(events: Events) -> Events:
    for number, event in enumerate(events):
        if number % 50 == 49:
            event["object"]["status"]["conditions"].append({"type": "Stalled", "status": "True", "reason": "Broken"})
        yield event


def write(file: Path, events: Events) -> Path:
    with file.open("w") as lines:
        lines.writelines(map(json_line, events))
    return file


def seconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def accepts(address: str) -> bool:
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def explanations(kubewhy: str, state: Path) -> dict[str, Callable[[], object]]:
    def explain(*arguments: str) -> None:
        command = [kubewhy, "explain", "--state-dir", str(state), "-o", "events", *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    return {
        "explain the oldest pod": partial(explain, "pod/db-99", "-n", "shop"),
        "explain its StatefulSet": partial(explain, "sts/db", "-n", "shop"),
        "explain a busy object, in any namespace": partial(explain, "filler/item-7"),
        "explain, with no name": explain,
    }


def pages(address: str) -> dict[str, Callable[[], object]]:
    def page(query: str) -> None:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/{query}") as response:
            response.read()

    return {
        "the front page": partial(page, ""),
        "the front page, filtered to the oldest": partial(page, "?namespace=shop"),
        "the StatefulSet's page": partial(page, "?kind=sts&namespace=shop&name=db"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubewhy")
    parser.add_argument("--records", type=int, default=1_000_000, help="at least this many")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch, stream, address = Path(name), Stream(), free_address()
        state = scratch / "state"

        def replay(events: Events) -> list[str]:
            return [arguments.kubewhy, "replay", str(write(scratch / "events.jsonl", events)), "--state-dir", str(state)]

        history = with_failures(filler(stream, round(arguments.records / RECORDS_PER_WRITE)))
        subprocess.run(replay(chain(statefulset(stream, 100), history)), stdout=subprocess.DEVNULL, check=True)
        with closing(sqlite3.connect(state / "journal.db")) as journal:
            print(f"the journal holds {journal.execute('SELECT count(*) FROM records').fetchone()[0]:,} records")

        with Watcher("ui", [arguments.kubewhy, "ui", "--state-dir", str(state), "--listen", address], scratch):
            until(lambda: accepts(address))
            asks = explanations(arguments.kubewhy, state) | pages(address)
            times = {name: [1000 * seconds(ask) for _ in range(REPEATS)] for name, ask in asks.items()}
            rows: list[Row] = [{"": name, "median ms": statistics.median(ms), "worst ms": max(ms)} for name, ms in times.items()]
            print_table(rows)

            def write_while(meanwhile: list[Callable[[], object]]) -> float:
                command, start = replay(filler(stream, WRITER_EVENTS)), time.monotonic()
                with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
                    for ask in cycle(meanwhile):
                        ask()
                        with suppress(subprocess.TimeoutExpired):
                            writer.wait(PAUSE_SECONDS)
                            break
                if writer.returncode:
                    raise RuntimeError(f"kubewhy replay exited with {writer.returncode}")
                return time.monotonic() - start

            # Questions to a copy take as much CPU, and cannot touch the writer's journal.
            copy = shutil.copytree(state, scratch / "copy")
            of_each = {
                "nothing": {},
                "its journal": explanations(arguments.kubewhy, state),
                "a copy": explanations(arguments.kubewhy, copy),
            }
            rounds = [{name: write_while(list(asks.values())) for name, asks in of_each.items()} for _ in range(WRITER_ROUNDS)]
            medians = {name: statistics.median(times[name] for times in rounds) for name in of_each}
            print_table(
                [
                    {
                        f"writing {WRITER_EVENTS:,} changes while asking": name,
                        "median s": median,
                        "ratio": median / medians["nothing"],
                    }
                    for name, median in medians.items()
                ]
            )


if __name__ == "__main__":
    main()
