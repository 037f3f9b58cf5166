"""A namespace that belongs to one test, and the workloads in it."""

import json
import re
import secrets
import shlex
from pathlib import Path

from kube import LAB_DIR, Api, kubectl
from scene import IMAGE, NODE, delete_pods, evict, is_terminating, pods_in, workload
from support.waiting import eventually

# The node has one image, but another spelling of it is a new revision to a controller.
NEXT_IMAGE = f"docker.io/{IMAGE}"


def has_node():
    return bool(kubectl(f"get node {NODE} --ignore-not-found"))


def pod_spec(script=None, container=None, **spec):
    """One container, which sleeps until SIGTERM unless it is given a shell script."""
    command = {"command": ["sh", "-c", script]} if script else {}
    return {"containers": [{"name": "main", "image": IMAGE, **command, **(container or {})}], **spec}


def write_kubeconfig(path, token=None, server=None):
    """The lab's kubeconfig, with another user's token or another way to the API server."""
    config = Path(LAB_DIR, "kubeconfig").read_text()
    for key, value in (("token", token), ("server", server)):
        if value:
            config = re.sub(f'{key}: "[^"]*"', f'{key}: "{value}"', config)
    path.write_text(config)
    return path


class Namespace:
    def __init__(self, name=None):
        self.name = name or f"test-{secrets.token_hex(4)}"
        kubectl(f"create namespace {self.name}")
        if has_node():
            eventually(lambda: self.get("serviceaccount/default"), "the service account that pods need")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        kubectl(f"delete namespace {self.name} --wait=false --ignore-not-found")

    def kubectl(self, command, *objects):
        return kubectl(f"-n {self.name} {command}", *objects)

    def apply(self, *objects):
        self.kubectl("apply -f -", *objects)

    def get(self, target):
        """The object KIND/NAME, or None."""
        return json.loads(self.kubectl(f"get {target} -o json --ignore-not-found") or "null")

    def patch(self, target, body, flags="--type merge"):
        self.kubectl(f"patch {target} {flags} -p {shlex.quote(json.dumps(body))}")

    def pods(self, app=None):
        return pods_in(self.name, app)

    def pod(self, name, spec, **metadata):
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec})

    def workload(self, kind, name, replicas=1, pod=None, metadata=None, **spec):
        """A StatefulSet or Deployment whose pods have the label app=NAME."""
        manifest = workload(kind, name, replicas, pod or pod_spec(), **spec)
        manifest["metadata"] |= metadata or {}
        self.apply(manifest)

    def statefulset(self, name="db", replicas=3, **options):
        """Creates one and waits until it is ready."""
        self.workload("StatefulSet", name, replicas, **options)
        self.settle(name)

    def settle(self, name="db"):
        """Waits until the StatefulSet has just the pods that its spec asks for, all ready."""

        def settled():
            owner = Api().call("GET", f"/apis/apps/v1/namespaces/{self.name}/statefulsets/{name}")
            status, pods = owner["status"], self.pods(name).values()
            counts = {len(pods), status.get("readyReplicas", 0), status.get("updatedReplicas", 0)}
            return (
                status.get("observedGeneration") == owner["metadata"]["generation"]
                and status.get("currentRevision") == status.get("updateRevision")
                and counts == {owner["spec"]["replicas"]}
                and not any(map(is_terminating, pods))
            )

        eventually(settled, f"StatefulSet {name} to settle")

    def roll(self, name="db"):
        """Starts a rolling update of the StatefulSet, and returns the UIDs of the pods that it will replace."""
        outdated = {pod["metadata"]["uid"] for pod in self.pods(name).values()}
        self.kubectl(f"set image statefulset/{name} main={NEXT_IMAGE}")
        return outdated

    def scale(self, replicas, name="db"):
        self.kubectl(f"scale statefulset/{name} --replicas {replicas}")
        self.settle(name)

    def delete_pods(self, *names):
        delete_pods(self.name, *names)

    def evict(self, pod):
        evict(self.name, pod)

    def user(self, name, kubeconfig):
        """Writes a kubeconfig for a new service account with no rights."""
        self.kubectl(f"create serviceaccount {name}")
        return write_kubeconfig(kubeconfig, token=self.kubectl(f"create token {name}").strip())

    def allow(self, user, *resources):
        """Lets that service account list and watch these resources in this namespace."""
        role = f"{user}-{secrets.token_hex(2)}"
        self.kubectl(f"create role {role} --verb list,watch --resource {','.join(resources)}")
        self.kubectl(f"create rolebinding {role} --role {role} --serviceaccount {self.name}:{user}")
