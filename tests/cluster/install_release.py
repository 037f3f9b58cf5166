"""A Helm release of the chart in a namespace at the `restricted` Pod Security level, and all that its pods print."""

import json
import os
import subprocess

from chart_tools import CHART, run
from install_image import REPOSITORY, TAG
from kube import kubectl
from support import records
from support.namespace import Namespace
from support.waiting import eventually

NAME = "kubewhy"
NOBODY = 65534


def restricted_namespace(name=None):
    namespace = Namespace(name)
    kubectl(f"label namespace {namespace.name} pod-security.kubernetes.io/enforce=restricted")
    return namespace


def create_volumes(directory, storage_class, count):
    """The lab has no provisioner, and the kubelet applies no fsGroup to a host path."""
    for index in range(count):
        path = directory / f"volume-{index}"
        path.mkdir()
        os.chown(path, NOBODY, NOBODY)
        spec = {
            "storageClassName": storage_class,
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(path)},
        }
        metadata = {"name": f"{storage_class}-{index}", "labels": {"class": storage_class}}
        kubectl("create -f -", {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})


class Release:
    def __init__(self, namespace, directory, values):
        self.namespace, self.directory = namespace, directory
        image = {"repository": REPOSITORY, "tag": TAG, "pullPolicy": "Never"}
        # Namespace finds a workload's pods by their `app` label.
        self.values = {"image": image, "podLabels": {"app": NAME}, **values}
        self.followers = {}

    def helm(self, *args):
        return run("helm", "-n", self.namespace.name, *args, stdin=json.dumps(self.values))

    def install(self):
        self.helm("install", NAME, CHART, "-f", "-")
        return self.ready()

    def upgrade(self, *flags):
        self.helm("upgrade", NAME, CHART, "-f", "-", *flags)
        return self.ready()

    def rollback(self):
        self.helm("rollback", NAME)
        return self.ready()

    def delete_pods(self, *names):
        self.namespace.delete_pods(*names)
        return self.ready()

    def uninstall(self):
        self.helm("uninstall", NAME, "--ignore-not-found")
        for follower in self.followers.values():
            follower.kill()
            follower.wait()

    def ready(self):
        """Waits for every replica, and from then on keeps its output, which would otherwise go with the pod."""
        self.namespace.settle(NAME)
        # The StatefulSet's status may still count a pod that was just replaced.
        self.namespace.kubectl(f"wait pods -l app={NAME} --for condition=Ready --timeout 120s")
        for name, uid in self.pod_uids().items():
            if uid not in self.followers:
                with open(self.directory / f"{name}-{uid}.log", "w") as log:
                    command = ["kubectl", "-n", self.namespace.name, "logs", "--follow", name]
                    self.followers[uid] = subprocess.Popen(command, stdout=log)
        return self

    def pods(self):
        return self.namespace.pods(NAME)

    def pod_uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods().items()}

    def lease(self):
        return self.namespace.get(f"lease/{NAME}")

    def leader(self):
        return eventually(lambda: self.lease().get("spec", {}).get("holderIdentity"), "a replica to take the Lease")

    def lines(self):
        """Standard output and standard error, which a pod's log mixes."""
        return [line for log in self.directory.glob("*.log") for line in log.read_text().split("\n")[:-1]]

    def records(self, **fields):
        return records.select([json.loads(line) for line in self.lines() if line.startswith("{")], **fields)

    def diagnostics(self):
        return [line for line in self.lines() if not line.startswith("{")]

    def report(self):
        state = self.namespace.kubectl("get pods,pvc,leases,events")
        current = self.namespace.kubectl(f"logs statefulset/{NAME} --tail 20 2>&1 || true")
        return "\n".join([state, current, "-- diagnostics", *self.diagnostics()[-60:]])
