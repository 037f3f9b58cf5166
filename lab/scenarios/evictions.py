"""Evictions that race other causes, and marks of an eviction that mislead."""

import json
import time
from datetime import UTC, datetime

from kube import kubectl
from recording import timestamp
from scene import NODE, Scene

from .containers import SLOW_TO_STOP
from .registry import scenario


@scenario("RollingUpdate", "Evicted")
def eviction_during_update(scene: Scene) -> None:
    scene.deploy(minReadySeconds=3)
    scene.update_until_replaced("db-2")
    scene.evict("db-1")
    scene.settle()


@scenario("ScaleDown", "DirectDelete")
def eviction_of_terminating_pod(scene: Scene) -> None:
    scene.deploy(container=SLOW_TO_STOP)
    scene.scale(2)
    scene.await_terminating("db-2")
    scene.evict("db-2")
    scene.settle()
    scene.kubectl("delete pod db-0 --wait=false")
    scene.evict("db-0")
    scene.settle()


@scenario("Evicted", "NodeDrain")
def eviction_around_cordon(scene: Scene) -> None:
    """Just before a cordon, just after it, just before the uncordon and just after it."""
    scene.deploy(4, podManagementPolicy="Parallel")
    for first, cordoned, second in (("db-0", True, "db-1"), ("db-2", False, "db-3")):
        scene.evict(first)
        time.sleep(0.2)
        scene.set_cordon(cordoned)
        time.sleep(0.2)
        scene.evict(second)
        time.sleep(5)
    scene.settle()


@scenario("DirectDelete")
def drain_without_eviction(scene: Scene) -> None:
    scene.deploy(2)
    kubectl(f"drain {NODE} --disable-eviction")
    kubectl(f"uncordon {NODE}")
    scene.settle()


@scenario("ScaleDown", "RollingUpdate")
def controller_on_cordoned_node(scene: Scene) -> None:
    scene.deploy()
    kubectl(f"cordon {NODE}")
    old = scene.uid("db-1")
    scene.update(replicas=2)
    scene.await_replacement("db-1", old)
    kubectl(f"uncordon {NODE}")
    scene.settle()


@scenario("DirectDelete")
def stale_disruption_target(scene: Scene) -> None:
    """The condition is what an eviction leaves when its delete fails."""
    scene.deploy(2)
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "EvictionByEvictionAPI",
        "message": "Eviction API: evicting",
        "lastTransitionTime": timestamp(datetime.now(UTC)),
    }
    scene.kubectl(f"patch pod db-1 --subresource status -p '{json.dumps({'status': {'conditions': [condition]}})}'")
    time.sleep(20)
    scene.delete_pods("db-1")
    scene.settle()
