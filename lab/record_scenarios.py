#!/usr/bin/env python3
"""Plays scenarios on the lab cluster: lab/cluster run lab/record_scenarios.py tests/recordings [NAME...]

Each leaves NAME.jsonl.gz (watch events in arrival order) and NAME.expected.json (the reason for each deleted pod).
"""

import argparse
import re
import sys
import time
from pathlib import Path

from audit import AuditLog
from kube import kubectl
from labels import label
from recording import Recorder, save
from scenarios import SCENARIOS, Scenario
from scene import Scene, fresh_namespace


def is_enabled(gate: str) -> bool:
    return bool(re.search(rf'^kubernetes_feature_enabled{{name="{gate}".*}} 1$', kubectl("get --raw /metrics"), re.MULTILINE))


def record(scenario: Scenario, recording: Path) -> str:
    namespace = fresh_namespace()
    recorder = Recorder(namespace)
    scene = Scene(namespace)
    try:
        scenario.play(scene)
        time.sleep(3)
        events = recorder.stop()
        time.sleep(0.5)  # an audit entry is written after the watch event that it explains
        labels = label(events, AuditLog(namespace), scenario.node_trouble)
    finally:
        scene.clear()
    outcome = ", ".join(f"{pod['name']} {pod['reason']}" for pod in labels)
    if {pod["reason"] for pod in labels} != scenario.reasons:
        raise RuntimeError(f"it should cause {sorted(scenario.reasons)}, but caused: {outcome or 'nothing'}")
    save(recording, events, labels)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"names: {' '.join(SCENARIOS)}")
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SCENARIOS):
        parser.error(f"no such scenario: {' '.join(sorted(unknown))}")
    failures = 0
    for name in arguments.names or SCENARIOS:
        gate = SCENARIOS[name].feature_gate
        if gate and not is_enabled(gate):
            print(f"{name}: skipped; start the cluster with LAB_FEATURE_GATES={gate}=true", flush=True)
            continue
        try:
            print(f"{name}: {record(SCENARIOS[name], arguments.directory / f'{name}.jsonl.gz')}", flush=True)
        except (RuntimeError, LookupError, TimeoutError) as error:
            print(f"{name}: FAILED: {error!r}", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
