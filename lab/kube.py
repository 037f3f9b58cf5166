"""The little of a Kubernetes client that the lab scripts need. Run them under `cluster run`."""

import http.client
import json
import os
import re
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
LAB_DIR = os.environ.get("LAB_DIR", "/var/tmp/k8s-lab")


class ApiError(RuntimeError):
    """The API server refused a request."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Api:
    """One keep-alive connection to the lab's API server."""

    def __init__(self) -> None:
        config = Path(LAB_DIR, "kubeconfig").read_text()
        self.token = re.findall(r'token: "(\w+)"', config)[0]
        host = re.findall(r'server: "https://([^"]+)"', config)[0]
        context = ssl.create_default_context(cafile=f"{LAB_DIR}/tls.crt")
        self.connection = http.client.HTTPSConnection(host, context=context)

    def send(self, method: str, path: str, body: Any = None) -> http.client.HTTPResponse:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": f"application/{kind}",
            "User-Agent": "lab",
        }
        self.connection.request(method, path, body and json.dumps(body), headers)
        return self.connection.getresponse()

    def call(self, method: str, path: str, body: Any = None) -> Json:
        response = self.send(method, path, body)
        reply: Json = json.load(response)
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {reply.get('message')}")
        return reply

    def watch(self, path: str) -> Iterator[Json]:
        return map(json.loads, self.send("GET", f"{path}?watch=1"))


def kubectl(command: str, *objects: Json) -> str:
    """Runs kubectl; `objects` go to its standard input."""
    stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    done = subprocess.run(f"kubectl {command}", shell=True, input=stdin, text=True, capture_output=True, check=False, timeout=400)
    if done.returncode:
        raise RuntimeError(f"kubectl {command}: {done.stderr.strip()}")
    return done.stdout


def until(probe: Callable[[], T], seconds: float = 180, what: str = "the cluster") -> T:
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.25)
    return result
