#!/usr/bin/env python3
"""Runs kubewhy, kubectl and other watchers side by side on one real API server, and prints what each cost.

lab/cluster up api && lab/cluster run lab/bench_watchers.py pods --kubewhy KUBEWHY [--peer NAME=COMMAND]

Every write flips Ready on an object picked at random. The objects are kept for the next run.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import time
from bisect import bisect_left
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from full_journal import fill_journal
from kube import LAB_DIR, kubectl, until
from objects import TYPES
from otlp_drain import OtlpDrain
from status_load import flip_at_random, populate
from table import Row, print_table
from watcher import Kubewhy, Watcher

MOST_WATCHERS = 4  # more distort each other on two cores
MIB = 1 << 20
PATIENCE_SECONDS = 900
Figures = defaultdict[str, dict[str, float]]  # by measure, then by watcher


def cpu_once_quiet(watchers: list[Watcher]) -> dict[str, float]:
    def is_quiet() -> bool:
        before = [watcher.cpu_seconds() for watcher in watchers]
        time.sleep(5)
        return all(watcher.cpu_seconds() - earlier < 0.1 for watcher, earlier in zip(watchers, before, strict=True))

    until(lambda: all(watcher.is_ready() for watcher in watchers) and is_quiet(), PATIENCE_SECONDS)
    return {watcher.name: watcher.cpu_seconds() for watcher in watchers}


def memory(watchers: list[Watcher], field: str) -> dict[str, float]:
    return {watcher.name: watcher.mebibytes(field) for watcher in watchers}


def latencies_ms(kubewhy: Watcher, replied: dict[str, float]) -> list[float]:
    """For each write that has a status record, from the API server's reply to the arrival of that line."""
    latencies: dict[str, float] = {}
    end = 0
    for line in kubewhy.output.read_bytes().split(b"\n")[:-1]:
        end += len(line) + 1
        record = json.loads(line)
        if record["type"] == "status" and (revision := record.get("revision")) in replied:
            _, arrived = kubewhy.arrivals[bisect_left(kubewhy.arrivals, (end, 0.0))]
            latencies.setdefault(revision, 1000 * (arrived - replied[revision]))
    return list(latencies.values())


def measure_writes(figures: Figures, watchers: list[Watcher], arguments: argparse.Namespace) -> None:
    cpu = {watcher.name: watcher.cpu_seconds() for watcher in watchers}
    disk = {watcher.name: watcher.disk_bytes() for watcher in watchers}
    start = time.monotonic()
    replied = flip_at_random(arguments.resource, arguments.objects, arguments.writes, arguments.seed)
    writes = len(replied)
    print(f"{arguments.objects} {arguments.resource}, {writes} writes at {writes / (time.monotonic() - start):.0f} a second")
    figures["CPU µs per write"] = {name: (used - cpu[name]) / writes * 1e6 for name, used in cpu_once_quiet(watchers).items()}
    figures["steady MiB"] = memory(watchers, "VmRSS")
    figures["peak MiB"] = memory(watchers, "VmHWM")
    for watcher in watchers:
        figures["disk bytes per write"][watcher.name] = (watcher.disk_bytes() - disk[watcher.name]) / writes
        if isinstance(watcher, Kubewhy):
            latencies = latencies_ms(watcher, replied)
            print(f"{watcher.name} logged {len(latencies)} of {writes} writes")
            percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
            figures["latency p50 ms"][watcher.name] = percentiles[49]
            figures["latency p99 ms"][watcher.name] = percentiles[98]


def open_watches(resource: str) -> int:
    series = rf'^apiserver_longrunning_requests{{.*resource="{resource}".*verb="WATCH".*}} (\d+)$'
    return sum(map(int, re.findall(series, kubectl("get --raw /metrics"), re.MULTILINE)))


def measure_relist(figures: Figures, watchers: list[Watcher], resource: str) -> None:
    """A restarted API server has no history from before the newest write, so every watch's position is too old."""
    before = {watcher.name: watcher.cpu_seconds() for watcher in watchers}
    watches = open_watches(resource)
    kubectl("create configmap newest-write")
    kubectl("delete configmap newest-write")
    subprocess.run([Path(__file__).with_name("cluster"), "restart-api"], check=True)
    for watcher in watchers:
        if not isinstance(watcher, Kubewhy) and watcher.process.poll() is not None:  # kubectl ends with its connection
            before[watcher.name] = 0
            watcher.restart()
    until(lambda: open_watches(resource) >= watches, PATIENCE_SECONDS)
    figures["relist: CPU s"] = {name: used - before[name] for name, used in cpu_once_quiet(watchers).items()}
    figures["relist: peak MiB"] = memory(watchers, "VmHWM")


def measure_restart(figures: Figures, watchers: list[Watcher]) -> None:
    for watcher in watchers:
        watcher.restart()
    figures["restart: CPU s"] = cpu_once_quiet(watchers)
    figures["restart: peak MiB"] = memory(watchers, "VmHWM")


def ratio(ours: float, theirs: float) -> str | None:
    if not ours or not theirs:
        return None
    return f"1/{theirs / ours:.1f}" if ours < theirs else f"{ours / theirs:.1f}"


def rows(figures: Figures) -> list[Row]:
    table: list[Row] = []
    for measure, by_watcher in figures.items():
        ours = by_watcher.get("kubewhy")
        peers = {name: value for name, value in by_watcher.items() if name != "kubewhy"}
        ratios = {} if ours is None else {f"kubewhy / {name}": ratio(ours, value) for name, value in peers.items()}
        table.append({"": measure, **by_watcher, **ratios})
    return table


def prepare_kubewhy(arguments: argparse.Namespace, scratch: Path, environment: dict[str, str]) -> Kubewhy:
    config = scratch / "config.yaml"
    config.write_text(json.dumps({"retention": {"size": f"{arguments.full_journal}Mi"}} if arguments.full_journal else {}))
    flags = ["--watch", arguments.resource, "--config", str(config)]
    kubewhy = Kubewhy("kubewhy", arguments.kubewhy, scratch, *flags, environment=environment)
    if arguments.full_journal:
        size = fill_journal(arguments.kubewhy, kubewhy.state, config, arguments.full_journal * MIB)
        print(f"the journal starts at {size / MIB:.0f} MiB, with a limit of {arguments.full_journal} MiB")
    return kubewhy


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("resource", choices=list(TYPES))
    parser.add_argument("--objects", type=int, default=20_000)
    parser.add_argument("--writes", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kubewhy", help="its binary")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND", help="repeatable; $KUBECONFIG is expanded")
    parser.add_argument("--otlp", action="store_true", help="have kubewhy send spans too")
    parser.add_argument(
        "--full-journal", type=int, nargs="?", const=1024, metavar="MIB", help="start with the journal at this retention limit"
    )
    parser.add_argument("--relist", action="store_true", help="after the writes, restart the API server")
    parser.add_argument("--restart", action="store_true", help="at the end, restart every watcher")
    arguments = parser.parse_args()
    if 1 + bool(arguments.kubewhy) + len(arguments.peer) > MOST_WATCHERS:
        parser.error(f"at most {MOST_WATCHERS} watchers, kubectl included")
    if not all("=" in peer for peer in arguments.peer):
        parser.error("--peer takes NAME=COMMAND")
    if (arguments.otlp or arguments.full_journal) and not arguments.kubewhy:
        parser.error("--otlp and --full-journal need --kubewhy")
    if arguments.objects < 1 or arguments.writes < 2:
        parser.error("it takes at least one object and two writes")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    populate(arguments.resource, arguments.objects)
    commands = {"kubectl": f"kubectl get {arguments.resource} -A --watch -o json"}
    commands |= dict(peer.split("=", 1) for peer in arguments.peer)
    drain = OtlpDrain() if arguments.otlp else None
    figures: Figures = defaultdict(dict)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=LAB_DIR)))  # /tmp may not be a disk
        watchers = [Watcher(name, shlex.split(os.path.expandvars(command)), scratch) for name, command in commands.items()]
        if arguments.kubewhy:
            watchers.insert(0, prepare_kubewhy(arguments, scratch, drain.environment if drain else {}))
        for watcher in watchers:
            stack.enter_context(watcher)
        figures["start: CPU s"] = cpu_once_quiet(watchers)
        measure_writes(figures, watchers, arguments)
        if arguments.relist:
            measure_relist(figures, watchers, arguments.resource)
        if arguments.restart:
            measure_restart(figures, watchers)
    if drain:
        print(f"the OTLP endpoint received {drain.received / MIB:.1f} MiB")
    print_table(rows(figures))


if __name__ == "__main__":
    main()
