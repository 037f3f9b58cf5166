#!/usr/bin/env python3
"""Times `kubewhy explain` and the pages on a large journal, and what they cost its writer: lab/bench_history.py KUBEWHY

The journal holds a StatefulSet's rollout, buried under status changes of a thousand objects, of which one in fifty is a
failure. Needs no cluster.
"""

import argparse
import socket
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from kube import until
from recording import json_line
from streams import Events, Stream, filler, statefulset
from table import Row, print_table
from watcher import Watcher, free_address

RECORDS_PER_WRITE = 2.4
REPEATS = 9
WRITER_EVENTS = 60_000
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


def questions(kubewhy: str, state: Path, address: str) -> dict[str, Callable[[], object]]:
    def explain(*arguments: str) -> None:
        command = [kubewhy, "explain", "--state-dir", str(state), "-o", "events", *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    def page(query: str) -> None:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/{query}") as response:
            response.read()

    return {
        "explain the oldest pod": partial(explain, "pod/db-99", "-n", "shop"),
        "explain its StatefulSet": partial(explain, "sts/db", "-n", "shop"),
        "explain a busy object, in any namespace": partial(explain, "filler/item-7"),
        "explain, with no name": explain,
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
            asks = questions(arguments.kubewhy, state, address)
            times = {name: [1000 * seconds(ask) for _ in range(REPEATS)] for name, ask in asks.items()}
            rows: list[Row] = [{"": name, "median ms": statistics.median(ms), "worst ms": max(ms)} for name, ms in times.items()]
            print_table(rows)

            def write_while(command: list[str], meanwhile: list[Callable[[], object]]) -> None:
                with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
                    while meanwhile and writer.poll() is None:
                        meanwhile.append(meanwhile.pop(0))
                        meanwhile[0]()
                        time.sleep(PAUSE_SECONDS)

            alone, asked = (
                seconds(partial(write_while, replay(filler(stream, WRITER_EVENTS)), meanwhile))
                for meanwhile in ([], list(asks.values()))
            )
            print(f"writing {WRITER_EVENTS:,} changes took {alone:.2f} s alone, and {asked / alone:.2f} times that while asked")


if __name__ == "__main__":
    main()
