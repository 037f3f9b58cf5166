"""The image, the chart, the alerts and the dashboards together, as someone who installs kubewhy gets them.

The tests share one release and run in order. install_image.py says what stands in for the base images and the compile.
"""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from install_dashboards import without_data
from install_image import build_and_load
from install_monitoring import Inbox, Monitoring
from install_release import NAME, Release, create_volumes, restricted_namespace
from kube import kubectl
from support import records
from support.crd import READY, Crd
from support.daemon import binary
from support.namespace import Namespace, pod_spec
from support.waiting import eventually

STORAGE_CLASS = "install-test"
WIDGET_GROUP = "install.example.com"
ACCOUNT = f"--as system:serviceaccount:{NAME}:{NAME}"
# Panels that may have no series here. tests/chart/test_dashboards.py gives them some.
NOTHING_TO_COUNT = {"Timeout", "Pending", "Watches down", "Gaps", "Objects refused"}


@pytest.fixture(scope="module")
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    build_and_load(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def collector(node, cleanup):
    """On the node's address, which pods can reach."""
    address = kubectl(f"get node {node} -o jsonpath='{{.status.addresses[0].address}}'")
    return cleanup.enter_context(Inbox(address))


@pytest.fixture(scope="module")
def release(image, collector, cleanup, tmp_path_factory):
    # What other tests left behind must not raise alerts here.
    leftovers = kubectl("get namespaces -o jsonpath='{.items[*].metadata.name}'").split()
    namespace = cleanup.enter_context(restricted_namespace(NAME))
    for kind, group in (
        ("ServiceMonitor", "monitoring.coreos.com"),
        ("PrometheusRule", "monitoring.coreos.com"),
        ("Widget", WIDGET_GROUP),
    ):
        cleanup.callback(Crd(namespace, kind, group).install().uninstall)
    directory = tmp_path_factory.mktemp("release")
    create_volumes(directory, STORAGE_CLASS, 2)
    cleanup.callback(kubectl, f"delete pv -l class={STORAGE_CLASS} --wait=false")
    namespace.kubectl("create secret generic otlp --from-literal headers=x-tenant=shop")
    scrape = {"interval": "1s", "relabelings": [{"targetLabel": "cluster", "replacement": "lab"}]}
    values = {
        "watch": [{"group": WIDGET_GROUP, "resources": ["widgets"]}],
        "namespacesDenylist": leftovers,
        "objectLabels": ["team"],
        "persistence": {"storageClass": STORAGE_CLASS},
        "otlp": {"endpoint": collector.url, "headersSecret": {"name": "otlp"}},
        "prometheus": {"monitor": {"enabled": True, "http": scrape}, "rules": {"enabled": True}},
        "dashboards": {"enabled": True},
        "networkPolicy": {"enabled": True},
        "readinessProbe": {"periodSeconds": 1},
    }
    installed = Release(namespace, directory, values)
    cleanup.callback(installed.uninstall)
    return install(installed)


@pytest.fixture(scope="module")
def monitoring(release, cleanup, tmp_path_factory):
    webhook = cleanup.enter_context(Inbox("127.0.0.1"))
    started = Monitoring(tmp_path_factory.mktemp("monitoring"), webhook, release.namespace.get(f"servicemonitor/{NAME}"))
    cleanup.callback(started.stop)
    started.start(release.namespace.get(f"prometheusrule/{NAME}"))
    started.scraping(release)
    return started


@pytest.fixture(autouse=True)
def show_on_failure(witnesses, release, monitoring):
    witnesses += [release, monitoring]


def install(release):
    try:
        return release.install()
    except (AssertionError, TimeoutError) as error:
        error.add_note(release.report())
        raise


def roll(namespace):
    """Replaces every pod of `db`, and returns the UIDs of those that went. Unlike Namespace.roll, it can be repeated."""
    replaced = {pod["metadata"]["uid"] for pod in namespace.pods("db").values()}
    revision = namespace.get("statefulset/db")["metadata"]["generation"]
    namespace.patch("statefulset/db", {"spec": {"template": {"metadata": {"annotations": {"after": str(revision)}}}}})
    namespace.settle()
    return replaced


def await_deletions(release, namespace, uids, reason):
    def exported():
        found = release.records(type="delete", namespace=namespace.name, status="Successful", reason=reason)
        return {record["uid"] for record in found}

    eventually(lambda: exported() >= uids, f"a {reason} record for each of {uids}")


def test_becomes_ready_in_a_restricted_namespace(release):
    assert release.leader() in release.pods()
    for pod in release.pods().values():
        (container,) = pod["status"]["containerStatuses"]
        assert container["ready"] and container["restartCount"] == 0


def test_its_account_reads_no_secret_and_writes_only_its_lease(release):
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": NAME}}
    rules = json.loads(kubectl(f"create {ACCOUNT} --validate=false -o json -f -", review))["status"]["resourceRules"]
    # Every authenticated user may ask the API server about itself.
    granted = [rule for rule in rules if not all(name.startswith("selfsubject") for name in rule["resources"])]
    beyond_reading = [rule for rule in granted if set(rule["verbs"]) - {"list", "watch"}]
    assert [(rule["resources"], rule["resourceNames"]) for rule in beyond_reading] == [(["leases"], [NAME])]
    assert not {"secrets", "*"} & {name for rule in granted for name in rule["resources"]}
    for refused in ("get secret otlp", "get secrets", f"delete pod {NAME}-0 --dry-run=server"):
        with pytest.raises(RuntimeError, match="Forbidden"):
            release.namespace.kubectl(f"{refused} {ACCOUNT}")


def test_does_not_block_a_drain(release, node):
    drained = kubectl(f"drain {node} --dry-run=server --timeout 30s --pod-selector app.kubernetes.io/name={NAME}")
    assert all(name in drained for name in release.pods())


def test_schema_refuses_a_mistyped_value(release):
    with pytest.raises(AssertionError, match="schema(?s:.*)'replica'"):
        release.upgrade("--set", "replica=3")


def test_only_failures_reach_the_webhook_and_only_once(release, monitoring, namespace):
    """Each awaited alert also shows that whatever came before it has had its chance to arrive."""
    namespace.statefulset(replicas=3)
    await_deletions(release, namespace, roll(namespace), "RollingUpdate")
    namespace.scale(1)
    release.namespace.kubectl(f"rollout restart statefulset/{NAME}")
    monitoring.scraping(release.ready())

    with Namespace() as new, Namespace() as muted:
        kubectl(f"annotate namespace {muted.name} kubewhy/alerts=false")
        muted.pod("experiment", pod_spec("exit 1", restartPolicy="Never"))
        eventually(lambda: monitoring.query('kubewhy_last_failure_timestamp_seconds{muted="true"}'), "the muted failure")
        new.workload("Deployment", "checkout", 2, pod_spec("exit 1"), {"labels": {"team": "payments"}})
        failure = monitoring.notification(alertname="KubewhyObjectFailed", namespace=new.name)
        expected = {"kind": "Deployment", "name": "checkout", "reason": "CrashLoopBackOff", "label_team": "payments"}
        assert expected.items() <= failure["labels"].items()
        assert f"{new.name}/checkout" in failure["annotations"]["summary"]

        monitoring.scraping(release.delete_pods(*release.pods()))
        namespace.delete_pods("db-0")
        deletion = monitoring.notification(alertname="KubewhyUnplannedPodDeletion", statefulset="db", reason="DirectDelete")
        assert monitoring.notifications() == [failure, deletion]


@pytest.mark.parametrize(
    "disrupt",
    [
        lambda release: release.upgrade("--set", "timeout=11m"),
        Release.rollback,
        lambda release: release.delete_pods(release.leader()),
    ],
    ids=["upgrade", "rollback", "leader-deleted"],
)
def test_no_deletion_is_lost_when_kubewhy_is_replaced_during_a_rollout(release, monitoring, namespace, disrupt):
    namespace.statefulset(replicas=2)
    leader, pods, lease = release.leader(), release.pod_uids(), release.lease()
    deleted = set()
    with ThreadPoolExecutor(1) as pool:
        disruption = pool.submit(disrupt, release)
        while not disruption.done():
            deleted |= roll(namespace)
        disruption.result()

    assert deleted and release.pod_uids()[leader] != pods[leader]
    assert release.lease()["metadata"]["uid"] == lease["metadata"]["uid"]
    await_deletions(release, namespace, deleted, "RollingUpdate")
    monitoring.scraping(release)
    counted = f'count(kubewhy_statefulset_pod_deletions_total{{namespace="{namespace.name}"}} == {len(deleted)}) == 2'
    eventually(lambda: monitoring.query(counted), f"both replicas to have counted {len(deleted)} deletions")


def test_spans_carry_the_headers_from_the_secret(collector):
    eventually(lambda: collector.posts, "an OTLP request")
    assert {headers["x-tenant"] for headers, _ in collector.posts} == {"shop"}


def test_every_dashboard_query_returns_data(release, monitoring, namespace):
    namespace.pod("broken", pod_spec("exit 1", restartPolicy="Never"))
    namespace.statefulset(replicas=1)
    roll(namespace)
    namespace.delete_pods("db-0")
    widgets = Crd(namespace, group=WIDGET_GROUP)
    widgets.create("forgetful", READY | {"address": "10.0.0.7"})
    widgets.overwrite_status("forgetful", READY)
    widgets.create("restless", READY)
    for turn in range(200):
        widgets.set_status("restless", {"owner": "ab"[turn % 2]})

    config_maps = json.loads(release.namespace.kubectl("get configmaps -l grafana_dashboard=1 -o json"))["items"]
    dashboards = [json.loads(text) for item in config_maps for text in item["data"].values()]
    assert len(dashboards) == 3

    def empty():
        titles = {title for dashboard in dashboards for title in without_data(monitoring, dashboard, cluster="lab")}
        return titles - NOTHING_TO_COUNT

    try:
        eventually(lambda: not empty(), "every panel to have data")
    except TimeoutError as error:
        error.add_note(f"empty: {empty()}")
        raise


@pytest.fixture
def kubectl_why(tmp_path):
    (tmp_path / "kubectl-why").symlink_to(binary())

    def ask(kubeconfig, *args):
        env = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.run(["kubectl", "why", *args], env=env, capture_output=True, text=True, timeout=120, check=False)

    return ask


def test_history_outlives_a_namespace_and_needs_the_role(release, node, namespace, kubectl_why, tmp_path):
    namespace.statefulset(replicas=3)
    uids = {name: pod["metadata"]["uid"] for name, pod in namespace.pods("db").items()}
    kubectl(f"label -n {namespace.name} pods --all drain={namespace.name}")
    try:
        kubectl(f"drain {node} --pod-selector drain={namespace.name}")
        await_deletions(release, namespace, set(uids.values()), "NodeDrain")
        kubectl(f"delete namespace {namespace.name}")
    finally:
        kubectl(f"uncordon {node}")

    reader, stranger = (release.namespace.user(name, tmp_path / name) for name in ("reader", "stranger"))
    release.namespace.kubectl(f"create rolebinding reader --role {NAME}-history --serviceaccount {NAME}:reader")
    for name, uid in uids.items():
        answer = kubectl_why(reader, f"pod/{name}", "-n", namespace.name, "-o", "json")
        assert answer.returncode == 0, answer.stderr
        assert records.select(records.parse(answer.stdout), type="delete", uid=uid, reason="NodeDrain", node=node)

    refusal = kubectl_why(stranger, "pod/db-0", "-n", namespace.name)
    assert refusal.returncode != 0 and not refusal.stdout
    assert re.search("forbidden|history", refusal.stderr, re.IGNORECASE), refusal.stderr


def test_another_pod_reaches_the_metrics_but_not_the_history(release, namespace):
    address = release.pods()[release.leader()]["status"]["podIP"]
    script = f"for url in 9464/metrics 9464/ 9465/; do busybox wget -S -O /dev/null http://{address}:$url 2>&1; echo ===; done"
    namespace.pod("neighbour", pod_spec(script, restartPolicy="Never"))
    namespace.kubectl("wait pod/neighbour --for jsonpath={.status.phase}=Succeeded --timeout 120s")
    metrics, front_page, history, _ = namespace.kubectl("logs neighbour").split("===")
    assert "200 OK" in metrics and "404" in front_page and "Connection refused" in history


def test_namespaced_mode_runs_without_errors_and_makes_its_own_lease(namespace, tmp_path, witnesses, request):
    values = {"rbac": {"useClusterRole": False}, "namespaces": [namespace.name], "persistence": {"enabled": False}, "replicas": 1}
    own = restricted_namespace()
    request.addfinalizer(own.__exit__)
    scoped = Release(own, tmp_path, values | {"lease": {"create": False}})
    request.addfinalizer(scoped.uninstall)
    witnesses.append(install(scoped))

    namespace.statefulset(replicas=1)
    await_deletions(scoped, namespace, roll(namespace), "RollingUpdate")
    assert scoped.leader() == f"{NAME}-0"
    other = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "other"}}
    with pytest.raises(RuntimeError, match="Forbidden.*cannot create"):
        own.kubectl(f"create --as system:serviceaccount:{own.name}:{NAME} --validate=false -f -", other)
    metrics = kubectl(f"get --raw /api/v1/namespaces/{own.name}/pods/{NAME}-0:9464/proxy/metrics")
    assert set(re.findall(r'^kubewhy_watch_state\{.*state="(\w+)".*\} 1$', metrics, re.MULTILINE)) == {"Watching"}
    assert {record.get("namespace") for record in scoped.records()} <= {namespace.name, None}
    assert not [line for line in scoped.diagnostics() if re.search("error|warn|forbidden", line, re.IGNORECASE)]
