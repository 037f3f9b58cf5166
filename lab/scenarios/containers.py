"""Containers that hold a StatefulSet in an awkward state."""

from kube import until
from scene import Scene, is_ready

SLOW_TO_STOP = {"command": ["sh", "-c", "trap 'sleep 5; exit 0' TERM; sleep 9999 & wait"]}
# Unready in a revision that sets BROKEN, or after `make_unready`.
PROBED = {
    "readinessProbe": {
        "exec": {"command": ["sh", "-c", 'test -z "$BROKEN" && test ! -e /tmp/unready']},
        "periodSeconds": 1,
        "timeoutSeconds": 5,
        "failureThreshold": 1,
    }
}


def make_unready(scene: Scene, name: str) -> None:
    scene.kubectl(f"exec {name} -- touch /tmp/unready")
    until(lambda: not is_ready(scene.pods()[name]))
