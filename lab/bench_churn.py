#!/usr/bin/env python3
"""Shows whether memory stays flat while pods come and go: lab/bench_churn.py KUBEWHY

Pipes a generated stream through `kubewhy replay` with a lasting journal, and reads its memory ten times. Needs no cluster.
"""

import argparse
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from recording import json_line
from streams import Stream, churn
from table import Row, print_table
from watcher import mebibytes

READINGS = 10


def reading(pid: int, journal: Path) -> Row:
    with closing(sqlite3.connect(journal)) as connection:
        (state,) = connection.execute("SELECT total(length(changes)) FROM state").fetchone()
    memory = mebibytes(Path(f"/proc/{pid}/status").read_text(), "VmRSS")
    return {"memory MiB": memory, "journal MiB": journal.stat().st_size / 2**20, "of that, state": state / 2**20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubewhy")
    parser.add_argument("--pods", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.pods < 1000 * READINGS:
        parser.error(f"it takes at least {1000 * READINGS} pods")
    rows: list[Row] = []
    with TemporaryDirectory() as state:
        command = [arguments.kubewhy, "replay", "-", "-o", "json", "--state-dir", state]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as replay:
            assert replay.stdin
            deleted = 0
            for event in churn(Stream(), arguments.pods):
                replay.stdin.write(json_line(event))
                if (event["type"], event["object"]["kind"]) == ("DELETED", "Pod"):
                    deleted += 1
                    if deleted % (arguments.pods // READINGS) == 0:
                        rows.append({"pods deleted": deleted, **reading(replay.pid, Path(state, "journal.db"))})
        if replay.returncode:
            raise RuntimeError(f"kubewhy replay exited with {replay.returncode}")
    print_table(rows)


if __name__ == "__main__":
    main()
