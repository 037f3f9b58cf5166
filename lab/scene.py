"""A namespace on the lab cluster, and the moves that scenarios make in it."""

import json
import time
from typing import Any

from kube import Api, Json, kubectl, until

IMAGE = "lab/busybox:1"
NODE = "node-1"


def workload(kind: str, name: str, replicas: int, pod: Json | None = None, container: Json | None = None, **spec: Any) -> Json:
    labels = {"app": name}
    containers = [{"name": name, "image": IMAGE, **(container or {})}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **(pod or {})}}
    spec |= {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def is_ready(pod: Json) -> bool:
    return any(
        condition["type"] == "Ready" and condition["status"] == "True" for condition in pod["status"].get("conditions", [])
    )


def is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def pods_in(namespace: str, app: str | None = None) -> dict[str, Json]:
    selector = f"?labelSelector=app={app}" if app else ""
    items = Api().call("GET", f"/api/v1/namespaces/{namespace}/pods{selector}")["items"]
    return {pod["metadata"]["name"]: pod for pod in items}


def evict(namespace: str, pod: str) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    Api().call("POST", f"/api/v1/namespaces/{namespace}/pods/{pod}/eviction", eviction)


def delete_pods(namespace: str, *names: str, flags: str = "") -> None:
    """Waits by UID. kubectl's own wait can miss a quick replacement, and then waits for the successor to go too."""

    def uids() -> set[str]:
        return {pod["metadata"]["uid"] for name, pod in pods_in(namespace).items() if name in names}

    doomed = uids()
    kubectl(f"-n {namespace} delete pod {' '.join(names)} --wait=false {flags}")
    until(lambda: doomed.isdisjoint(uids()), what=f"{names} to go")


def fresh_namespace() -> str:
    """Not named after the scenario, which would give the answer away."""
    return f"shop-{int(time.time()) % 100000}"


class Scene:
    """A new namespace. The StatefulSet that methods act on by default is db."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.silent_node = f"{namespace}-node"
        self.pods_path = f"/api/v1/namespaces/{namespace}/pods"
        self.sets_path = f"/apis/apps/v1/namespaces/{namespace}/statefulsets"
        kubectl(f"create namespace {namespace}")
        until(lambda: self.kubectl("get serviceaccount default --ignore-not-found"))

    def kubectl(self, command: str, *objects: Json) -> str:
        return kubectl(f"-n {self.namespace} {command}", *objects)

    def create(self, replicas: int = 3, pod: Json | None = None, container: Json | None = None, **spec: Any) -> None:
        self.kubectl("apply -f -", workload("StatefulSet", "db", replicas, pod, container, **spec))

    def deploy(self, replicas: int = 3, pod: Json | None = None, container: Json | None = None, **spec: Any) -> None:
        self.create(replicas, pod, container, **spec)
        self.settle()

    def deploy_on_silent_node(self, tolerate_seconds: int = 300) -> None:
        """That node's kubelet never reports."""
        self.kubectl("create -f -", {"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.silent_node}})
        toleration = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
        pod = {"nodeName": self.silent_node, "tolerations": [{**toleration, "tolerationSeconds": tolerate_seconds}]}
        self.create(2, pod, podManagementPolicy="Parallel")
        until(lambda: len(self.pods()) == 2)

    def patch(self, **spec: Any) -> None:
        self.kubectl(f"patch statefulset db --type merge -p '{json.dumps({'spec': spec})}'")

    def scale(self, replicas: int) -> None:
        self.kubectl(f"scale statefulset db --replicas {replicas}")

    def update(self, **spec: Any) -> None:
        """Changes the pod template, and `spec` in the same write."""
        self.patch(template={"metadata": {"annotations": {"config": "2"}}}, **spec)

    def update_until_replaced(self, name: str) -> None:
        old = self.uid(name)
        self.update()
        self.await_replacement(name, old)

    def pods(self, app: str = "db") -> dict[str, Json]:
        return pods_in(self.namespace, app)

    def uid(self, name: str) -> str | None:
        uid: str | None = self.pods().get(name, {}).get("metadata", {}).get("uid")
        return uid

    def await_replacement(self, name: str, old: str | None) -> None:
        until(lambda: self.uid(name) not in (old, None))

    def await_terminating(self, name: str) -> None:
        until(lambda: is_terminating(self.pods()[name]))

    def delete_pods(self, *names: str, force: bool = False) -> None:
        delete_pods(self.namespace, *names, flags="--force --grace-period 0" if force else "")

    def evict(self, name: str) -> None:
        evict(self.namespace, name)

    def set_cordon(self, cordoned: bool) -> None:
        """Quicker than kubectl, so that it can race another request."""
        Api().call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"unschedulable": cordoned}})

    def settle(self, name: str = "db") -> None:
        """Waits until the pods have all been available, and the same, for two seconds."""

        def snapshot() -> list[Json] | None:
            owner = Api().call("GET", f"{self.sets_path}/{name}")
            pods = self.pods(name).values()
            is_available = owner["spec"]["replicas"] == owner["status"].get("availableReplicas", 0) == len(pods)
            return [pod["metadata"] for pod in pods] if is_available and not any(map(is_terminating, pods)) else None

        def is_steady() -> bool:
            before = snapshot()
            if before is None:
                return False
            time.sleep(2)
            return snapshot() == before

        until(is_steady, seconds=300)

    def clear(self) -> None:
        self.set_cordon(False)
        self.kubectl("delete statefulsets,deployments,pods --all --force --grace-period 0 --wait=false")
        kubectl(f"delete namespace/{self.namespace} node/{self.silent_node} --ignore-not-found --wait=false")
