"""Scale-downs that are blocked, reverted or mixed with an update."""

import time

from kube import until
from scene import Scene

from .containers import PROBED, SLOW_TO_STOP, make_unready
from .registry import scenario


@scenario("ScaleDown", "RollingUpdate")
def scale_down_and_update(scene: Scene) -> None:
    scene.deploy(4)
    scene.update(replicas=2)
    scene.settle()


@scenario("ScaleDown", "RollingUpdate")
def parallel_scale_down_and_update(scene: Scene) -> None:
    scene.deploy(5, podManagementPolicy="Parallel")
    scene.update(replicas=2)
    scene.settle()


@scenario("ScaleDown", "RollingUpdate")
def scale_down_during_update(scene: Scene) -> None:
    """One condemned pod is up to date, and the other is outdated and next in line."""
    scene.deploy(4, podManagementPolicy="Parallel", minReadySeconds=4)
    scene.update_until_replaced("db-3")
    scene.scale(2)
    scene.settle()


@scenario("ScaleDown")
def ordinals_moved(scene: Scene) -> None:
    scene.deploy()
    scene.patch(ordinals={"start": 2})
    scene.settle()


@scenario("ScaleDown", "DirectDelete")
def scale_down_and_back_up(scene: Scene) -> None:
    """The pod that a person then deletes was condemned moments before, and reprieved."""
    scene.deploy(container=SLOW_TO_STOP)
    scene.scale(1)
    scene.scale(3)
    scene.delete_pods("db-1")
    scene.settle()


@scenario("ScaleDown", "DirectDelete")
def scale_down_blocked_by_unready_pod(scene: Scene) -> None:
    scene.deploy(4, container=PROBED)
    make_unready(scene, "db-0")
    scene.scale(2)
    time.sleep(5)
    scene.delete_pods("db-3")
    time.sleep(4)
    scene.delete_pods("db-0")
    scene.settle()


@scenario("ScaleDown")
def autoscaler_scale_down(scene: Scene) -> None:
    """An autoscaler enforces its maximum even with no metrics to read."""
    scene.deploy(4)
    scene.kubectl("autoscale statefulset db --min 1 --max 2")
    until(lambda: len(scene.pods()) == 2)
    scene.settle()


@scenario("ScaleDown")
def finalizer_outlasts_scale_down(scene: Scene) -> None:
    """The pod is back in range long before it is gone."""
    scene.deploy(2)
    scene.kubectl("""patch pod db-1 --type merge -p '{"metadata": {"finalizers": ["example.com/backup"]}}'""")
    scene.scale(1)
    time.sleep(5)
    scene.scale(2)
    time.sleep(5)
    scene.kubectl("""patch pod db-1 --type merge -p '{"metadata": {"finalizers": null}}'""")
    scene.settle()
