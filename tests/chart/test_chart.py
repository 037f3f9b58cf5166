"""What the chart renders, and what it refuses."""

import json
import re

import pytest
import yaml

from chart_tools import CHART, EXAMPLES, ROOT, Release, run, template

STACKS = {"group": "pulumi.com", "resources": ["stacks"]}
EVIDENCE = {"pods", "statefulsets.apps", "controllerrevisions.apps", "nodes", "events", "namespaces"}
DEFAULT_KINDS = {
    "persistentvolumeclaims",
    "deployments.apps",
    "replicasets.apps",
    "daemonsets.apps",
    "jobs.batch",
    "cronjobs.batch",
}


def readable(role):
    assert all(rule["verbs"] == ["list", "watch"] for rule in role["rules"])
    return {f"{name}.{group}".rstrip(".") for rule in role["rules"] for group in rule["apiGroups"] for name in rule["resources"]}


@pytest.mark.parametrize("values", [{}, *EXAMPLES.values()], ids=["defaults", *EXAMPLES])
def test_lints_and_renders_the_same_every_time(values):
    run("helm", "lint", "--strict", CHART, "-f", "-", stdin=json.dumps(values))
    assert Release(values).text == Release(values).text == Release(values, flags=["--is-upgrade"]).text


def test_defaults_read_the_default_kinds_and_their_evidence():
    release = Release()
    assert readable(release.one("ClusterRole")) == DEFAULT_KINDS | EVIDENCE
    assert release.config["watch"] == ["defaults"]


def test_adding_a_crd_keeps_the_default_kinds():
    release = Release({"watch": [STACKS]})
    assert readable(release.one("ClusterRole")) == DEFAULT_KINDS | EVIDENCE | {"stacks.pulumi.com"}
    assert release.config["watch"] == ["defaults", "stacks.pulumi.com"]


@pytest.mark.parametrize(
    ("entry", "granted"),
    [
        (STACKS, {"stacks.pulumi.com", "namespaces"}),
        ({"group": "apps", "resources": ["statefulsets"]}, EVIDENCE),
        ({"group": "", "resources": ["pods"]}, EVIDENCE),
        ({"group": "", "resources": ["secrets"]}, {"secrets", "namespaces"}),
    ],
)
def test_without_default_kinds_only_what_is_named_and_its_evidence_is_granted(entry, granted):
    assert readable(Release({"defaultKinds": False, "watch": [entry]}).one("ClusterRole")) == granted


@pytest.mark.parametrize(
    ("values", "namespaces"),
    [
        ({}, ["kubewhy"]),
        ({"namespaces": ["a", "b"]}, ["a", "b"]),
        ({"namespaces": ["a"], "releaseNamespace": True}, ["a", "kubewhy"]),
    ],
)
def test_namespaced_mode_has_nothing_cluster_wide(values, namespaces):
    release = Release({"rbac": {"useClusterRole": False}, **values})
    readers = [role for role in release.all("Role") if role["metadata"]["name"] == "kubewhy"]
    assert all("namespace" in item["metadata"] for item in release.objects)
    assert [role["metadata"]["namespace"] for role in readers] == namespaces == release.config["namespaces"]["include"]
    assert readable(readers[0]) == (DEFAULT_KINDS | EVIDENCE) - set(release.config["withoutEvidence"])


def test_only_its_own_lease_is_writable_and_the_chart_leaves_its_contents_alone():
    release = Release({"nameOverride": "watcher"}, release="prod")
    lease = release.one("Lease")
    assert [rule["resourceNames"] for rule in release.one("Role", "prod-watcher-lease")["rules"]] == [["prod-watcher"]]
    assert "--lease=kubewhy/prod-watcher" in release.pod["spec"]["containers"][0]["args"]
    assert lease["metadata"]["labels"]["app.kubernetes.io/name"] == "kubewhy"
    assert "spec" not in lease and "annotations" not in lease["metadata"]


def test_leaving_the_lease_to_kubewhy_grants_no_other_lease():
    release = Release({"lease": {"create": False}})
    (rule,) = release.one("Role", "kubewhy-lease")["rules"]
    assert not release.all("Lease")
    assert (rule["resourceNames"], rule["verbs"]) == (["kubewhy"], ["get", "update", "create"])


def test_accepts_kubernetes_from_1_27():
    assert template({}, flags=["--kube-version", "1.27.0"]).returncode == 0
    assert "kubeVersion" in template({}, flags=["--kube-version", "1.26.9"]).stderr


@pytest.mark.parametrize(("replicas", "pods"), [(0, ["kubewhy-0"]), (3, ["kubewhy-0", "kubewhy-1", "kubewhy-2"])])
def test_history_role_is_unbound_and_reaches_only_kubewhy(replicas, pods):
    release = Release({"replicas": replicas})
    assert release.one("Role", "kubewhy-history")["rules"][1]["resourceNames"] == pods
    assert "kubewhy-history" not in {binding["roleRef"]["name"] for binding in release.all("RoleBinding", "ClusterRoleBinding")}


def test_default_replicas_prefer_different_nodes_and_block_no_drain():
    release = Release()
    spec = release.pod["spec"]
    ((strength, terms),) = spec["affinity"]["podAntiAffinity"].items()
    assert release.one("StatefulSet")["spec"]["replicas"] == 2
    assert strength.startswith("preferred") and terms[0]["podAffinityTerm"]["topologyKey"] == "kubernetes.io/hostname"
    assert not release.all("PodDisruptionBudget") and not any("emptyDir" in volume for volume in spec["volumes"])


def test_pods_restart_for_a_config_change_and_not_for_an_alert_change():
    assert Release({"watch": [STACKS]}).pod != Release().pod == Release({"prometheus": {"rules": {"enabled": True}}}).pod


def test_immutable_fields_do_not_follow_labels():
    def immutable(values):
        spec = Release(values).one("StatefulSet")["spec"]
        return spec["selector"], spec["volumeClaimTemplates"]

    assert immutable({"customLabels": {"a": "b"}, "podLabels": {"c": "d"}, "releaseLabel": True}) == immutable({})


def test_releases_of_one_name_in_two_namespaces_share_no_object():
    def identities(namespace):
        elsewhere = {"enabled": True, "namespace": "monitoring"}
        values = {"prometheus": {"monitor": elsewhere, "rules": elsewhere}, "dashboards": elsewhere}
        objects = Release(values, namespace=namespace).objects
        return {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]) for item in objects}

    assert not identities("one") & identities("two")


def test_otlp_settings_become_the_standard_variables():
    spec = Release(EXAMPLES["everything-values"]).pod["spec"]
    env = {item["name"]: item.get("value") or item["valueFrom"] for item in spec["containers"][0]["env"]}
    assert env["OTEL_EXPORTER_OTLP_HEADERS"] == {"secretKeyRef": {"name": "otlp", "key": "headers"}}
    assert env["OTEL_EXPORTER_OTLP_CLIENT_KEY"] == "/etc/kubewhy-otlp/tls.key"
    assert env["OTEL_RESOURCE_ATTRIBUTES"] == "deployment.environment.name=prod%2C%20eu"
    assert (env["OTEL_EXPORTER_OTLP_PROTOCOL"], env["OTEL_LOGS_EXPORTER"]) == ("grpc", "otlp")
    assert "OTEL_" not in Release().text


def test_a_client_certificate_needs_no_private_ca():
    tls = {"secretName": "client", "ca": "", "cert": "tls.crt", "key": "tls.key"}
    env = Release({"otlp": {"endpoint": "https://collector:4318", "tls": tls}}).pod["spec"]["containers"][0]["env"]
    files = {item["value"] for item in env if item.get("value", "").startswith("/etc/kubewhy-otlp/")}
    assert files == {"/etc/kubewhy-otlp/tls.crt", "/etc/kubewhy-otlp/tls.key"}


def test_image_reference_and_pull_secrets():
    digest = "ab" * 32
    spec = Release(EXAMPLES["everything-values"] | {"image": {"repository": "ops/kubewhy", "tag": "7", "sha": digest}}).pod[
        "spec"
    ]
    assert spec["containers"][0]["image"] == f"registry.example.com/ops/kubewhy:7@sha256:{digest}"
    assert spec["imagePullSecrets"] == [{"name": "shared"}, {"name": "own"}]


def test_monitor_keeps_the_objects_namespace():
    (endpoint,) = Release({"prometheus": {"monitor": {"enabled": True}}}).one("ServiceMonitor")["spec"]["endpoints"]
    assert endpoint["honorLabels"] is True


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("replica: 3", "replica"),
        ("replicas: two", "replicas"),
        ("persistence: {storageclass: fast}", "storageclass"),
        ("prometheus: {monitor: {enable: true}}", "enable"),
        ("resources: {limit: {memory: 1Gi}}", "limit"),
        ("timeout: 10 minutes", "timeout"),
        ("otlp: {endpoint: 'collector:4318'}", "endpoint"),
        ("otlp: {protocol: http}", "protocol"),
        ("otlp: {tls: {secretName: tls, cert: tls.crt}}", "needs both"),
        ("kinds: [{kind: pods, failafter: 5s}]", "failafter"),
        ("watch: [{group: pulumi.com, resource: [stacks]}]", "resource"),
        ("watch: [{group: '*.pulumi.com', resources: [stacks]}]", "{group: auto.pulumi.com, resources: [workspaces]}"),
        ("watch: [{group: '', resources: ['*']}]", "is a pattern"),
        ("watch: ['*.pulumi.com']", "{group: pulumi.com, resources: [stacks]}"),
        ("watch: [{group: apps/v1, resources: [deployments]}]", "is not an API group"),
        ("watch: [{group: pulumi.com, resources: [Stack]}]", "is not a resource name"),
        ("watch: [{group: '', resources: [pods/exec]}]", "is not a resource name"),
        ("defaultKinds: false", "nothing to watch"),
        ("serviceAccount: {create: false}", "serviceAccount.name"),
        ("retention: {size: 4096Mi}", "would fill persistence.size"),
        ("prometheus: {rules: {enabled: true, alerts: {KubewhyFailed: {enabled: false}}}}", "The alerts are KubewhyObjectFailed"),
        ("prometheus: {rules: {alerts: {KubewhyGap: {delay: 5m}}}}", "delay"),
    ],
)
def test_refuses_and_names_the_mistake(values, message):
    done = template(yaml.safe_load(values))
    assert done.returncode != 0 and message in done.stderr, done.stderr


def documented_values(page):
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)]


@pytest.mark.parametrize("values", documented_values("install.md"))
def test_the_values_in_the_install_guide_take_effect(values):
    assert Release(values).text != Release().text


def test_the_documented_fleet_labels_its_metrics_and_selects_them_in_every_alert():
    release = Release(documented_values("scaling.md")[0])
    relabelings = release.one("ServiceMonitor")["spec"]["endpoints"][0]["relabelings"]
    labels = {step["targetLabel"]: step["replacement"] for step in relabelings}
    assert labels["cluster"] == release.config["cluster"]
    selector = ", ".join(f'{name}="{value}"' for name, value in labels.items())
    assert all(selector in rule["expr"] for group in release.one("PrometheusRule")["spec"]["groups"] for rule in group["rules"])


def test_the_documented_splits_do_not_overlap():
    some, rest, operator = (
        Release(values, namespace=f"part-{number}") for number, values in enumerate(documented_values("scaling.md")[1:])
    )
    assert some.config["namespaces"]["include"] == rest.config["namespaces"]["exclude"]
    assert not set(operator.config["watch"]) & set(rest.config["watch"])
    assert len({release.one("ClusterRole")["metadata"]["name"] for release in (some, rest, operator)}) == 3
