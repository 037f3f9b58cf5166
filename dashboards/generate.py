"""Writes the dashboards as JSON into a directory. charts/refresh runs this."""

import json
import sys
from pathlib import Path

from grafana import Json, coloured_by_status, dashboard, graph, label_variable, stat, table
from promql import CLUSTER, Metric, of_each_replica, or_zero, summed

BAD_IF_ANY = ("green", "red")
CLUSTERS = label_variable("cluster", "kubewhy_build_info")
NAMESPACES = label_variable("namespace", f"kubewhy_objects{{{CLUSTER}}}")
KINDS = label_variable("kind", f"kubewhy_watch_state{{{CLUSTER}}}")
WHOLE_CLUSTER = "Not filtered by namespace."


def moments(title: str, description: str, metric: Metric, heading: str, link: str = "name") -> Json:
    """A table of the series of a timestamp metric that existed in the time range. Grafana counts in milliseconds."""
    latest = metric.once(f"max_over_time({metric.selector()}[$__range])")
    return table(title, description, f"1000 * {latest}", metric.labels, heading, "dateTimeFromNow", link)


def overview() -> Json:
    objects = Metric("objects", "group kind namespace status")
    transitions = Metric("status_transitions_total", "group kind namespace from to reason")
    failures = transitions.where('to=~"Failed|Timeout"')
    failing = Metric("failing_since_timestamp_seconds", "namespace kind name status reason owner_kind owner_name")
    settled = Metric("rollout_duration_seconds", "group kind result").where('result="Successful"')
    pending = Metric("status_duration_seconds", "group kind status").where('status="Pending"')
    lag = Metric("generation_lag_seconds", "group kind")

    def count(status: str, colours: tuple[str, str]) -> Json:
        total = or_zero(summed(objects.where(f'status="{status}"').now()))
        return stat(status, f"Objects that are {status} now.", total, colours=colours)

    counts = [
        count("Failed", BAD_IF_ANY),
        count("Timeout", ("green", "orange")),
        count("Pending", ("text", "blue")),
        count("Successful", ("text", "green")),
    ]
    failing_now = table(
        "Failing now",
        "Run `kubewhy explain KIND/NAME -n NAMESPACE` for the story of each.",
        f"1000 * {failing.now()}",
        failing.labels,
        "since",
        "dateTimeFromNow",
        link="name",
    )
    changes = [
        coloured_by_status(graph("Transitions", "By the status entered.", transitions.per_step("to"), "{{to}}", style="bars")),
        graph(
            "Failures by reason",
            "Transitions into Failed or Timeout.",
            failures.per_step("kind, reason") + " > 0",
            "{{kind}} {{reason}}",
            style="bars",
        ),
    ]
    failed = Metric("last_failure_timestamp_seconds", "namespace kind name reason")
    history = [
        moments("Workloads that failed", "By top owner, whether or not they have recovered.", failed, "last failure"),
        coloured_by_status(graph("Objects by status", "Every watched object.", summed(objects.now(), "status"), "{{status}}")),
    ]
    times = [
        graph(
            f"{title}, 90th percentile",
            f"{description} {WHOLE_CLUSTER}",
            metric.quantile(0.9, "kind", "$__interval"),
            "{{kind}}",
            "s",
            "points",
        )
        for title, description, metric in (
            ("Time to settle", "From the start of a successful rollout to its end.", settled),
            ("Time spent Pending", "For each object, when it left Pending.", pending),
            ("Controller lag", "From a new generation until its controller observed it.", lag),
        )
    ]
    lost = Metric("last_lost_fields_timestamp_seconds", "namespace kind name")
    looping = Metric("last_hot_loop_timestamp_seconds", "namespace kind name")
    operators = [
        moments("Lost status fields", "A write removed fields that the status had.", lost, "last seen"),
        moments("Hot loops", "120 changes or more in a minute.", looping, "last seen"),
    ]
    return dashboard(
        "overview", "Overview", [CLUSTERS, NAMESPACES, KINDS], [counts, [failing_now], changes, history, times, operators]
    )


def deletions() -> Json:
    deleted = Metric("statefulset_pod_deletions_total", "namespace statefulset reason planned")
    unplanned = deleted.where('planned="false"')
    sets = label_variable("statefulset", f'kubewhy_{deleted.name}{{{CLUSTER}, namespace=~"$namespace"}}')
    totals = [
        stat(
            "Unplanned", "Deletions in this time range that nothing called for.", or_zero(unplanned.total()), colours=BAD_IF_ANY
        ),
        stat("Planned", "Rollouts, scale-downs, drains and removals.", or_zero(deleted.where('planned="true"').total())),
        stat(
            "StatefulSets hit",
            "Those with an unplanned deletion.",
            or_zero(f"count({unplanned.total('cluster, namespace, statefulset')} > 0)"),
        ),
    ]
    over_time = [
        graph("Deletions by reason", "Each pod counts once.", deleted.per_step("reason"), "{{reason}}", style="bars"),
        graph(
            "Unplanned deletions by StatefulSet",
            "Many sets at once point to a node.",
            unplanned.per_step("namespace, statefulset") + " > 0",
            "{{namespace}}/{{statefulset}}",
            style="bars",
        ),
    ]
    last = Metric("last_unplanned_deletion_timestamp_seconds", "namespace statefulset reason")
    advice = "Run `kubewhy explain statefulset/NAME -n NAMESPACE` for the evidence."
    tables = [
        table(
            "By StatefulSet and reason",
            advice,
            f"({deleted.range_growth()}) > 0",
            deleted.labels,
            "pods",
            link="statefulset",
        ),
        moments("Latest unplanned deletions", advice, last, "when", link="statefulset"),
    ]
    return dashboard("deletions", "StatefulSet deletions", [CLUSTERS, NAMESPACES, sets], [totals, over_time, tables])


def health() -> Json:
    replicas = Metric("build_info", "job instance version")
    leaders = Metric("leader", "job instance")
    states = Metric("watch_state", "group kind namespace state", of_watches=True)
    contact = Metric("watch_last_contact_timestamp_seconds", "group kind namespace", of_watches=True)
    gaps = Metric("gaps_total", "group kind")
    dropped = Metric("sink_dropped_records_total", "job sink reason")
    refused = Metric("refused_objects_total", "group kind reason")
    backlog = Metric("sink_backlog_records", "job sink")
    oldest = Metric("journal_oldest_record_timestamp_seconds", "instance")
    folded = Metric("folded_changes_total", "group kind namespace")
    # Each replica has its own count, which starts at 0 and is never dropped.
    drops = summed(dropped.once(f"round(increase({dropped.selector()}[$__range]))"))
    troubled = states.where('state!="Watching"')
    delivered = f"max by (sink) (rate(kubewhy_sink_delivered_records_total{{{CLUSTER}}}[$__rate_interval]))"
    totals = [
        stat("Replicas", "Those that Prometheus reaches.", f"count({replicas.now()})"),
        stat("Leaders", "There should be one for each installation.", summed(leaders.now()), colours=("red", "green")),
        stat("Watches down", "Watches in any state but Watching.", or_zero(summed(troubled.now())), colours=BAD_IF_ANY),
        stat("Gaps", "Watches that could not resume, in this time range.", or_zero(gaps.total()), colours=("green", "orange")),
        stat("Records dropped", "Rejected by a sink, or expired undelivered.", or_zero(drops), colours=BAD_IF_ANY),
        stat("Objects refused", "Too large, or not decodable.", or_zero(refused.total()), colours=BAD_IF_ANY),
    ]
    watches = [
        table(
            "Watches", "Two rows for one kind mean that replicas disagree.", f"{states.now()} == 1", states.labels, "on", "bool"
        ),
        graph(
            "Time since the API server was heard",
            "Up to about 75 seconds on a healthy watch.",
            f"max by (kind) (time() - {contact.now()})",
            "{{kind}}",
            "s",
        ),
    ]
    sinks = [
        graph("Sink backlog", "Records that are journaled and not yet acknowledged.", backlog.now(), "{{sink}}"),
        graph("Records delivered", "Each second, by the leader.", delivered, "{{sink}}"),
        graph("Changes folded", "Repeats in hot loops, logged as a count.", folded.per_step("kind"), "{{kind}}", style="bars"),
    ]
    storage = [
        graph(
            "Journal size", "Bounded by retention.size.", Metric("journal_size_bytes", "instance").now(), "{{instance}}", "bytes"
        ),
        graph("History held", "The age of the oldest record.", f"time() - ({oldest.now()} > 0)", "{{instance}}", "s"),
    ]
    memory = of_each_replica(f"process_resident_memory_bytes{{{CLUSTER}}}")
    processor = of_each_replica(f"rate(process_cpu_seconds_total{{{CLUSTER}}}[$__rate_interval])")
    process = [
        graph("Memory", "Resident, for each replica.", memory, "{{instance}}", "bytes"),
        graph("CPU", "Cores, for each replica.", processor, "{{instance}}"),
    ]
    return dashboard("health", "Health", [CLUSTERS, NAMESPACES, KINDS], [totals, watches, sinks, storage, process])


if __name__ == "__main__":
    for build in (overview, deletions, health):
        Path(sys.argv[1], f"{build.__name__}.json").write_text(json.dumps(build(), indent=2) + "\n")
