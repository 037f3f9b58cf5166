"""A custom kind whose status the test writes itself, as an operator would."""

import json

from kube import Api, kubectl
from support.waiting import eventually


def condition(name, status, reason, message=""):
    return {"type": name, "status": status, "reason": reason, "message": message}


READY = {"conditions": [condition("Ready", "True", "Done")]}
WORKING = {"conditions": [condition("Ready", "False", "Progressing"), condition("Reconciling", "True", "Progressing")]}


def stalled(message="it broke"):
    return {"conditions": [condition("Ready", "False", "Broken", message), condition("Stalled", "True", "Broken", message)]}


def owner_reference(owner, controller=True):
    identity = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": controller, **identity}


class Crd:
    """Its objects live in `namespace`. The group is that namespace's own unless one is given."""

    def __init__(self, namespace, kind="Widget", group=None, versions=("v1",)):
        self.kind, self.versions = kind, list(versions)
        self.group = group or f"{namespace.name}.example.com"
        self.plural = f"{kind.lower()}s"
        self.name = f"{self.plural}.{self.group}"
        self.api_version = f"{self.group}/{versions[0]}"
        self.path = f"/apis/{self.api_version}/namespaces/{namespace.name}/{self.plural}"
        self.api = Api()

    def call(self, method, path, body=None):
        try:
            return self.api.call(method, path, body)
        except OSError:  # The API server closed the idle connection, or restarted.
            self.api = Api()
            return self.api.call(method, path, body)

    def install(self):
        """Creates the CRD, or updates it to the current `versions`."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        shared = {"served": True, "schema": schema, "subresources": {"status": {}}}
        versions = [{"name": name, "storage": name == self.versions[0], **shared} for name in self.versions]
        names = {"kind": self.kind, "plural": self.plural}
        spec = {"group": self.group, "scope": "Namespaced", "names": names, "versions": versions}
        header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        kubectl("apply -f -", {**header, "metadata": {"name": self.name}, "spec": spec})
        eventually(self.served, f"{self.name} to be served")
        return self

    def served(self):
        """Whether discovery lists it, and its storage answers."""
        discovery = Api().send("GET", f"/apis/{self.api_version}")
        listed = discovery.status == 200 and self.plural in {resource["name"] for resource in json.load(discovery)["resources"]}
        return listed and Api().send("GET", self.path).status == 200

    def uninstall(self):
        kubectl(f"delete crd {self.name} --ignore-not-found --timeout 1m")

    def create(self, name, status=None, spec=None, **metadata):
        body = {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": name, **metadata}, "spec": spec or {}}
        created = self.call("POST", self.path, body)
        return self.set_status(name, status) if status else created

    def patch(self, name, body):
        return self.call("PATCH", f"{self.path}/{name}", body)

    def set_status(self, name, status):
        """Merges `status` in; a value of None removes its key."""
        return self.patch(f"{name}/status", {"status": status})

    def overwrite_status(self, name, status):
        current = self.call("GET", f"{self.path}/{name}")
        return self.call("PUT", f"{self.path}/{name}/status", current | {"status": status})

    def delete(self, name):
        self.call("DELETE", f"{self.path}/{name}")
