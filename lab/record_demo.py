#!/usr/bin/env python3
"""Records what `kubewhy demo` plays: a rollout that succeeds, a drain, a scale-down and a rollout that fails.

Run it on a fresh cluster: lab/cluster up && lab/cluster run lab/record_demo.py src/cli/demo.jsonl.gz
"""

import argparse
import time
from pathlib import Path

from kube import Json, kubectl, until
from recording import DELETION_EVIDENCE, Recorder, save
from scene import NODE, Scene, workload

QUIET_SECONDS = 5
POD = {"dnsPolicy": "Default"}  # the lab has no cluster DNS, and the kubelet would warn of that for every pod
# It needs 48 MiB to start, so a lower limit makes a real crash loop.
WEB = {
    "command": ["sh", "-ec", "dd if=/dev/zero of=/dev/null bs=48M count=1; trap 'exit 0' TERM; sleep 86400 & wait"],
    "readinessProbe": {"exec": {"command": ["test", "-d", "/tmp"]}, "initialDelaySeconds": 3, "periodSeconds": 2},
    "resources": {"limits": {"memory": "128Mi"}},
}


def is_crash_looping(pod: Json) -> bool:
    states = [container["state"] for container in pod["status"].get("containerStatuses", [])]
    return any(state.get("waiting", {}).get("reason") == "CrashLoopBackOff" for state in states)


def play(scene: Scene) -> None:
    def rest() -> None:
        scene.settle()
        scene.kubectl("wait deployment/web --for jsonpath={.status.availableReplicas}=2 --timeout 2m")
        time.sleep(QUIET_SECONDS)

    scene.create(3, POD, {"resources": {"limits": {"memory": "256Mi"}}})
    scene.kubectl("apply -f -", workload("Deployment", "web", 2, POD, WEB))
    rest()
    scene.kubectl("set resources statefulset db --limits memory=512Mi")
    rest()
    kubectl(f"drain {NODE}")
    kubectl(f"uncordon {NODE}")
    rest()
    scene.scale(2)
    rest()
    scene.kubectl("set resources deployment web --limits memory=32Mi")
    until(lambda: any(map(is_crash_looping, scene.pods("web").values())))
    time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    recording = parser.parse_args().recording
    recorder = Recorder("shop", (*DELETION_EVIDENCE, "deployments", "replicasets"))
    scene = Scene("shop")
    play(scene)
    save(recording, recorder.stop())
    scene.clear()


if __name__ == "__main__":
    main()
