"""Rollouts that are held back, reverted or raced by a person."""

import time

from kube import Json
from scene import Scene

from .containers import PROBED
from .registry import scenario


def rolling(**options: int) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": options}


@scenario("RollingUpdate", "DirectDelete")
def delete_during_update(scene: Scene) -> None:
    scene.deploy(minReadySeconds=3)
    old = scene.uid("db-2")
    scene.kubectl("rollout restart statefulset db")
    scene.await_replacement("db-2", old)
    scene.delete_pods("db-0")
    scene.settle()


@scenario("RollingUpdate", "DirectDelete")
def partition_lowered(scene: Scene) -> None:
    """The pod that a person deletes is outdated and the next in line, but the partition shields it."""
    scene.deploy(updateStrategy=rolling(partition=2))
    scene.update()
    scene.settle()
    scene.delete_pods("db-1")
    scene.settle()
    scene.patch(updateStrategy=rolling(partition=0))
    scene.settle()


@scenario("DirectDelete", "ScaleDown")
def on_delete(scene: Scene) -> None:
    scene.deploy(updateStrategy={"type": "OnDelete"})
    scene.update()
    for name in ("db-2", "db-0"):
        scene.delete_pods(name)
        scene.settle()
    scene.scale(1)
    scene.settle()


@scenario("RollingUpdate")
def rollback_during_update(scene: Scene) -> None:
    scene.deploy(minReadySeconds=3)
    old = scene.uid("db-1")
    scene.update()
    scene.await_replacement("db-1", old)
    scene.kubectl("rollout undo statefulset db")
    scene.settle()


@scenario("RollingUpdate")
def update_reverted_at_once(scene: Scene) -> None:
    """By the time the pod has gone, its revision is the wanted one again."""
    scene.deploy(2)
    scene.update()
    scene.patch(template={"metadata": {"annotations": None}})
    scene.settle()


@scenario("RollingUpdate", "DirectDelete")
def update_blocked_by_unready_pod(scene: Scene) -> None:
    """A healthy pod that is deleted comes back broken too. Even after the undo, a person has to delete both."""
    scene.deploy(container=PROBED)
    old = scene.uid("db-2")
    scene.kubectl("set env statefulset db BROKEN=1")
    scene.await_replacement("db-2", old)
    time.sleep(5)
    scene.delete_pods("db-0")
    time.sleep(5)
    scene.kubectl("rollout undo statefulset db")
    time.sleep(5)
    scene.delete_pods("db-2", "db-0")
    scene.settle()


@scenario("RollingUpdate", "DirectDelete")
def force_delete_of_next_pod(scene: Scene) -> None:
    """The controller is waiting out minReadySeconds, and never deletes a running pod with grace 0."""
    scene.deploy(minReadySeconds=5)
    scene.update_until_replaced("db-2")
    scene.delete_pods("db-1", force=True)
    scene.settle()


@scenario("RollingUpdate", "DirectDelete", feature_gate="MaxUnavailableStatefulSet")
def max_unavailable(scene: Scene) -> None:
    scene.deploy(5, podManagementPolicy="Parallel", minReadySeconds=4, updateStrategy=rolling(maxUnavailable=2))
    scene.update_until_replaced("db-4")
    scene.delete_pods("db-0")
    scene.settle()
