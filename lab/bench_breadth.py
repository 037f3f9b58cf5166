#!/usr/bin/env python3
"""Times what grows with a cluster's breadth, at size N and 10 N: `--watch '*'` over CRDs, a scrape over namespaces, `wait`.

lab/cluster up api && lab/cluster run lab/bench_breadth.py KUBEWHY
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench_history import seconds
from kube import LAB_DIR, Api, kubectl, until
from objects import WIDGET_CRD, manifest
from status_load import PREFIX, in_parallel, install_widgets
from table import Row, print_table
from watcher import Kubewhy

IDLE_SECONDS = 20
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def many_kinds(binary: str, scratch: Path, count: int) -> Row:
    def definition(index: int) -> dict[str, object]:
        group = f"group-{index}.example.com"
        return WIDGET_CRD | {"metadata": {"name": f"widgets.{group}"}, "spec": dict(WIDGET_CRD["spec"], group=group)}

    kubectl("apply --server-side -f -", *map(definition, range(count)))
    until(lambda: kubectl("api-resources -o name").count("widgets.group-") == count)
    with Kubewhy(f"kinds-{count}", binary, scratch, "--watch", "*") as kubewhy:
        wall = seconds(lambda: until(kubewhy.is_ready))
        started = kubewhy.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle = 100 * (kubewhy.cpu_seconds() - started) / IDLE_SECONDS
        figures = {"wall s": wall, "CPU s": started, "peak MiB": kubewhy.mebibytes("VmHWM"), "idle CPU %": idle}
        return {"": f"--watch '*' until ready, {count} CRDs", **figures}


def add_ready_widget(api: Api, namespace: str, index: int) -> None:
    path = f"{PREFIX['widgets']}/namespaces/{namespace}/widgets"
    api.call("POST", path, manifest("widgets", index))
    api.call("PATCH", f"{path}/item-{index}/status", READY)


def many_namespaces(binary: str, scratch: Path, count: int) -> Row:
    def add(api: Api, index: int) -> None:
        api.call("POST", "/api/v1/namespaces", {"metadata": {"name": f"of-{count}-{index}"}})
        add_ready_widget(api, f"of-{count}-{index}", 0)

    with Kubewhy(f"namespaces-{count}", binary, scratch, "--watch", "widgets.lab.example.com") as kubewhy:
        until(kubewhy.is_ready)
        in_parallel(range(count), add)
        until(lambda: kubewhy.get("/metrics").count('to="Successful"') >= count)
        wall = statistics.median(seconds(lambda: kubewhy.get("/metrics")) for _ in range(9))
        return {"": f"a scrape, {count} namespaces", "wall s": wall, "peak MiB": kubewhy.mebibytes("VmHWM")}


def many_objects(binary: str, _: Path, count: int) -> Row:
    namespace = f"wait-{count}"
    kubectl(f"create namespace {namespace}")
    in_parallel(range(count), lambda api, index: add_ready_widget(api, namespace, index))
    command = [binary, "wait", "-n", namespace, "widgets.lab.example.com", *(f"item-{index}" for index in range(count))]
    return {"": f"wait, {count} objects by name", "wall s": seconds(lambda: subprocess.check_output(command))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubewhy")
    binary = parser.parse_args().kubewhy
    install_widgets()
    with TemporaryDirectory(dir=LAB_DIR) as scratch:
        plan = [(many_kinds, 30), (many_namespaces, 100), (many_objects, 200)]
        print_table([measure(binary, Path(scratch), size) for measure, small in plan for size in (small, 10 * small)])


if __name__ == "__main__":
    main()
