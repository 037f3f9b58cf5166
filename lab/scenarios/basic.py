"""One cause at a time."""

import time

from kube import kubectl, until
from scene import IMAGE, NODE, Scene, is_terminating

from .registry import scenario


@scenario("ScaleDown")
def scale_down(scene: Scene) -> None:
    scene.deploy()
    scene.scale(1)
    scene.settle()


@scenario("RollingUpdate")
def rolling_update(scene: Scene) -> None:
    scene.deploy()
    scene.kubectl("set env statefulset db POOL_SIZE=20 DB_PASSWORD=canary-must-not-leak")
    scene.settle()


@scenario("DirectDelete")
def direct_delete(scene: Scene) -> None:
    scene.deploy()
    scene.delete_pods("db-1")
    scene.settle()
    scene.delete_pods("db-2", force=True)
    scene.settle()


@scenario("Evicted")
def eviction(scene: Scene) -> None:
    scene.deploy(2)
    scene.evict("db-0")
    scene.settle()


@scenario("NodeDrain")
def drain(scene: Scene) -> None:
    scene.deploy(2)
    kubectl(f"drain {NODE}")
    kubectl(f"uncordon {NODE}")
    scene.settle()


@scenario("Preempted")
def preemption(scene: Scene) -> None:
    cores = int(kubectl(f"get node {NODE} -o jsonpath={{.status.capacity.cpu}}"))
    over_half_the_node = {"resources": {"requests": {"cpu": f"{cores * 550}m"}}}
    scene.deploy(1, container=over_half_the_node)
    old = scene.uid("db-0")
    containers = [{"name": "job", "image": IMAGE, **over_half_the_node}]
    spec = {"priorityClassName": "system-cluster-critical", "containers": containers}
    scene.kubectl("create -f -", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}, "spec": spec})
    scene.await_replacement("db-0", old)


@scenario(node_trouble="NodeTaint")
def taint(scene: Scene) -> None:
    scene.deploy(2)
    kubectl(f"taint node {NODE} maintenance=kernel:NoExecute")
    time.sleep(3)
    kubectl(f"taint node {NODE} maintenance-")
    scene.settle()


@scenario(node_trouble="KubeletEviction")
def storage_limit(scene: Scene) -> None:
    fill = "dd if=/dev/zero of=/scratch/fill bs=1M count=8; trap 'exit 1' TERM; sleep 9999 & wait"
    volumes = [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}]
    mounts = [{"name": "scratch", "mountPath": "/scratch"}]
    scene.create(1, {"volumes": volumes}, {"command": ["sh", "-c", fill], "volumeMounts": mounts})
    until(scene.pods)
    scene.await_replacement("db-0", scene.uid("db-0"))


@scenario(node_trouble="PodTerminated")
def deadline(scene: Scene) -> None:
    scene.deploy(1)
    old = scene.uid("db-0")
    scene.kubectl("""patch pod db-0 -p '{"spec": {"activeDeadlineSeconds": 1}}'""")
    scene.await_replacement("db-0", old)


@scenario(node_trouble="KubeletRejected")
def kubelet_rejection(scene: Scene) -> None:
    """Naming the node skips the scheduler, so the kubelet refuses pod after pod until the request is lowered."""
    scene.create(1, {"nodeName": NODE}, {"resources": {"requests": {"cpu": "4096"}}}, updateStrategy={"type": "OnDelete"})
    until(lambda: scene.kubectl("get events --field-selector reason=OutOfcpu -o name"))
    scene.kubectl("set resources statefulset db --requests cpu=10m")
    scene.settle()


@scenario("OwnerDeleted")
def owner_deleted(scene: Scene) -> None:
    scene.deploy(2)
    scene.kubectl("delete statefulset db")
    until(lambda: not scene.pods())


@scenario("NamespaceDeleted")
def namespace_deleted(scene: Scene) -> None:
    scene.deploy(2)
    kubectl(f"delete namespace {scene.namespace}")


@scenario(node_trouble="NodeLost")
def node_unreachable(scene: Scene) -> None:
    scene.deploy_on_silent_node(tolerate_seconds=1)
    until(lambda: all(map(is_terminating, scene.pods().values())))


@scenario(node_trouble="NodeLost")
def node_deleted(scene: Scene) -> None:
    scene.deploy_on_silent_node()
    old = scene.uid("db-0"), scene.uid("db-1")
    kubectl(f"delete node {scene.silent_node}")
    until(lambda: scene.uid("db-0") not in old and scene.uid("db-1") not in old)
