"""The StatefulSet or its namespace goes away, or is replaced."""

import time

from kube import kubectl
from scene import Scene

from .containers import SLOW_TO_STOP
from .registry import scenario


@scenario("OwnerDeleted")
def foreground_delete(scene: Scene) -> None:
    scene.deploy()
    scene.kubectl("delete statefulset db --cascade=foreground")


@scenario("RollingUpdate", "ScaleDown")
def orphan_adopt_and_roll(scene: Scene) -> None:
    scene.deploy()
    scene.kubectl("delete statefulset db --cascade=orphan")
    scene.deploy(2, container={"env": [{"name": "POOL_SIZE", "value": "20"}]})


@scenario("OwnerDeleted", "DirectDelete")
def set_recreated(scene: Scene) -> None:
    """The new set has the old one's name, and its range and template would explain the deletions too."""
    scene.deploy(container=SLOW_TO_STOP)
    scene.kubectl("delete statefulset db --wait=false")
    scene.deploy(2)
    scene.delete_pods("db-1")
    scene.settle()


@scenario("RollingUpdate", "OwnerDeleted")
def set_deleted_during_update(scene: Scene) -> None:
    scene.deploy(container=SLOW_TO_STOP)
    scene.update()
    scene.await_terminating("db-2")
    scene.kubectl("delete statefulset db")
    time.sleep(8)


@scenario("RollingUpdate", "NamespaceDeleted")
def namespace_deleted_during_update(scene: Scene) -> None:
    """The rollout goes on for the five seconds before the namespace controller acts."""
    scene.deploy(4)
    scene.update_until_replaced("db-3")
    kubectl(f"delete namespace {scene.namespace}")
