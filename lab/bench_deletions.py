#!/usr/bin/env python3
"""Deletes StatefulSet pods at random on the lab cluster, and scores kubewhy's reasons against the audit log.

lab/cluster up && lab/cluster run lab/bench_deletions.py --kubewhy KUBEWHY --seed 1
"""

import argparse
import json
import re
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from audit import AuditLog
from kube import Json, until
from labels import deleted_pods, label
from random_load import RandomLoad
from recording import Recorder, save
from scene import Scene, fresh_namespace
from score_deletions import row, score, score_replays
from table import print_table
from watcher import Kubewhy

DECISION_SECONDS = 5  # kubewhy decides a reason within three


def record(scene: Scene, seed: int, pods: int) -> tuple[list[Json], list[Json]]:
    """The events and their labels."""
    recorder = Recorder(scene.namespace)
    load = RandomLoad(scene, seed)
    load.deploy()
    while len(deleted_pods(recorder.seen[:])) < pods:
        load.step()
    load.settle()
    time.sleep(DECISION_SECONDS)
    events, audit = recorder.stop(), AuditLog(scene.namespace)
    if audit.deletions().keys() != deleted_pods(events).keys():
        raise RuntimeError("the audit log and the recording disagree on which pods were deleted")
    return events, label(events, audit)


def deletions_counted(metrics: str, namespace: str) -> int:
    series = rf'^kubewhy_statefulset_pod_deletions_total{{.*namespace="{namespace}".*}} (\S+)$'
    return round(sum(map(float, re.findall(series, metrics, re.MULTILINE))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubewhy", help="the binary to score, live and by replay")
    parser.add_argument("--save", type=Path, metavar="NAME.jsonl.gz", help="keep the recording and labels for score_deletions.py")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pods", type=int, default=300, help="go on until so many have been deleted (default: %(default)s)")
    arguments = parser.parse_args()
    if not (arguments.kubewhy or arguments.save):
        parser.error("give --kubewhy, --save or both")
    namespace = fresh_namespace()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        scene = Scene(namespace)
        stack.callback(scene.clear)
        live = arguments.kubewhy and stack.enter_context(Kubewhy("kubewhy", arguments.kubewhy, scratch))
        if live:
            until(live.is_ready)
        events, labels = record(scene, arguments.seed, arguments.pods)
        recording = arguments.save or scratch / f"seed{arguments.seed}.jsonl.gz"
        save(recording, events, labels)
        print(f"seed {arguments.seed}: {len(labels)} pods,", dict(Counter(pod["reason"] for pod in labels).most_common()))
        if live:
            records = [json.loads(line) for line in live.output.read_text().split("\n")[:-1]]
            live_score = score("live", [record for record in records if record.get("namespace") == namespace], labels)
            print_table([row("live", live_score), *score_replays(arguments.kubewhy, [recording])])
            print(f"/metrics counts {deletions_counted(live.get('/metrics'), namespace)} deletions of {len(labels)} pods")


if __name__ == "__main__":
    main()
