#!/usr/bin/env python3
"""Scores kubewhy's deletion reasons on labelled recordings: lab/score_deletions.py KUBEWHY tests/recordings

Each is replayed as recorded, with the pod watch a second early and a second late, and without Events. Needs no cluster.
"""

import argparse
import json
import subprocess
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

from kube import Json
from recording import json_line, load, timestamp
from table import Row, print_table

Score = Counter[str]


def score(title: str, records: list[Json], labels: list[Json]) -> Score:
    """Prints each miss. A pod is right when all of its delete records are, and counted once when none is repeated."""
    by_uid: defaultdict[str, list[Json]] = defaultdict(list)
    for record in records:
        if record["type"] == "delete" and "statefulSet" in record:
            by_uid[record["uid"]].append(record)
    total: Score = Counter(pods=len(labels), invented=len(by_uid.keys() - {pod["uid"] for pod in labels}))
    for pod in labels:
        got = [(record["status"], record.get("reason"), record.get("confidence")) for record in by_uid[pod["uid"]]]
        is_right = {reason for _, reason, _ in got} == {pod["reason"]}
        is_certain = any(confidence == "Certain" for _, _, confidence in got)
        is_once = 0 < len(got) == len({status for status, _, _ in got})
        total.update(right=is_right, certain=is_certain, wrong_certain=is_certain and not is_right, once=is_once)
        if not (is_right and is_once):
            print(f"{title}: {pod['name']} ({pod['uid']}) is {pod['reason']}, got {got or 'nothing'}")
    return total


def row(way: str, total: Score) -> Row:
    def share(key: str) -> str:
        return f"{total[key]:d} ({100 * total[key] / total['pods']:.1f}%)"

    return {
        "played": way,
        "pods": total["pods"],
        "right": share("right"),
        "Certain": share("certain"),
        "wrong among Certain": int(total["wrong_certain"]),
        "counted once": share("once"),
        "invented": total["invented"],
    }


def skewed(events: list[Json], seconds: float) -> list[Json]:
    """The same events, with the pod watch running behind (or ahead of) all the others."""

    def arrival(event: Json) -> str:
        lag = timedelta(seconds=seconds if event["object"]["kind"] == "Pod" else 0)
        return timestamp(datetime.fromisoformat(event["time"]) + lag)

    return sorted(({**event, "time": arrival(event)} for event in events), key=lambda event: event["time"])


def replay(kubewhy: str, events: list[Json]) -> list[Json]:
    stdin = "".join(map(json_line, events))
    done = subprocess.run([kubewhy, "replay", "-o", "json", "-"], input=stdin, text=True, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def score_replays(kubewhy: str, recordings: list[Path]) -> list[Row]:
    totals: defaultdict[str, Score] = defaultdict(Counter)
    for recording in recordings:
        events, labels = load(recording)
        ways = {
            "as recorded": events,
            "pods 1 s early": skewed(events, -1),
            "pods 1 s late": skewed(events, 1),
            "without Events": [event for event in events if event["object"]["kind"] != "Event"],
        }
        for way, played in ways.items():
            totals[way].update(score(f"{recording.name} ({way})", replay(kubewhy, played), labels))
    return [row(way, total) for way, total in totals.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kubewhy")
    parser.add_argument("paths", nargs="+", type=Path, metavar="path", help="NAME.jsonl.gz, or a directory of them")
    arguments = parser.parse_args()
    recordings = [file for path in arguments.paths for file in (sorted(path.glob("*.jsonl.gz")) if path.is_dir() else [path])]
    if not recordings:
        parser.error("no recordings there")
    print_table(score_replays(arguments.kubewhy, recordings))


if __name__ == "__main__":
    main()
