"""The dashboards against the schema that Grafana publishes as @grafana/schema. Run `npm install` in this directory first."""

import functools
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import yaml

from chart_tools import ROOT, Release, run

NODE_MODULES = Path(__file__).with_name("node_modules")
DASHBOARDS = {path.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))}


@functools.cache
def definitions(module):
    """Grafana's TypeScript types as JSON Schema, which then allows no unknown key."""
    types = NODE_MODULES / f"@grafana/schema/dist/types/raw/{module}/x/types.gen.d.ts"
    generator = NODE_MODULES / ".bin/ts-json-schema-generator"
    return json.loads(run(generator, "--no-type-check", "--path", types))["definitions"]


def conform(value, module, name):
    jsonschema.Draft7Validator({"$ref": f"#/definitions/{name}", "definitions": definitions(module)}).validate(value)


def check(dashboard):
    conform(dashboard, "dashboard", "Dashboard")
    for panel in dashboard["panels"]:
        plugin = f"composable/{panel['type']}/panelcfg"
        conform(panel["options"], plugin, "Options")
        if "custom" in panel["fieldConfig"]["defaults"]:
            conform(panel["fieldConfig"]["defaults"]["custom"], plugin, "FieldConfig")


def from_chart(**links):
    config_maps = Release({"dashboards": {"enabled": True, "links": links}}).all("ConfigMap")
    labelled = [item for item in config_maps if item["metadata"]["labels"].get("grafana_dashboard") == "1"]
    return {name.removeprefix("kubewhy-"): json.loads(text) for item in labelled for name, text in item["data"].items()}


def links_of(dashboard):
    return [link for panel in dashboard["panels"] for link in panel["fieldConfig"]["defaults"].get("links", [])]


@pytest.mark.parametrize("name", DASHBOARDS)
def test_conforms_to_grafanas_schema_plain_and_from_the_chart(name):
    check(DASHBOARDS[name])
    check(from_chart()[name])


@pytest.mark.parametrize(("right", "wrong"), [("gridPos", "gridpos"), ('lastNotNull"]', 'lastNotNull", 1]'), ('"bars"', '"bar"')])
def test_the_schema_notices_a_mistake(right, wrong):
    with pytest.raises(jsonschema.ValidationError):
        check(json.loads(json.dumps(DASHBOARDS["overview.json"]).replace(right, wrong)))


@pytest.mark.parametrize(
    ("links", "titles"), [({}, set()), ({"logs": True}, {"Logs"}), ({"logs": True, "traces": True}, {"Logs", "Traces"})]
)
def test_chart_keeps_just_the_links_that_are_on_with_their_variables(links, titles):
    overview = from_chart(**links)["overview.json"]
    sources = {variable["name"] for variable in overview["templating"]["list"] if variable["type"] == "datasource"}
    panes = [json.loads(parse_qs(urlsplit(link["url"]).query)["panes"][0])["a"] for link in links_of(overview)]
    assert {link["title"] for link in links_of(overview)} == titles
    assert {pane["datasource"] for pane in panes} == {f"${{{name}}}" for name in sources - {"datasource"}}


def check_panel(directory, title, series, expected, minute=40, **chosen):
    """`series` has a value for each minute. `expected` is a number, or numbers by their labels."""
    (panel,) = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"] if panel["title"] == title]
    variables = {"__range": "20m"} | chosen
    expr = re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ".*"), panel["targets"][0]["expr"])
    expected = expected if isinstance(expected, dict) else {"{}": expected}
    samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
    case = {
        "interval": "1m",
        "input_series": [{"series": f"kubewhy_{name}", "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": expr, "eval_time": f"{minute}m", "exp_samples": samples}],
    }
    (directory / "case.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    run("promtool", "test", "rules", directory / "case.yaml")


def deletions(instance, statefulset):
    return f'statefulset_pod_deletions_total{{planned="false", instance="{instance}", statefulset="{statefulset}"}}'


def test_totals_count_a_first_deletion_once_across_replicas_and_restarts(tmp_path):
    # In the last 20 minutes `old` lost two more pods and `new` its first, while replica a was replaced by c.
    series = {
        "build_info": "1x40",
        deletions("a", "old"): "5x24 stale",
        deletions("b", "old"): "5x29 7x10",
        deletions("c", "old"): "_x27 5x2 7x10",
        deletions("b", "new"): "_x35 1x5",
        deletions("c", "new"): "_x35 1x5",
    }
    check_panel(tmp_path, "Unplanned", series, 3)


@pytest.mark.parametrize(
    ("counter", "scraped", "count"),
    [
        pytest.param("5x59 stale _x59 1x59", "1x180", 1, id="begins again lower"),
        pytest.param("1x59 stale _x59 1x59", "1x180", 1, id="begins again the same"),
        pytest.param("1x59 stale _x59 1x9 3x49", "1x180", 3, id="begins again and passes its old value"),
        pytest.param("5x39 7x19 stale _x59 1x59", "1x180", 3, id="rises in both lives"),
        pytest.param("5x59 stale", "1x180", 0, id="only goes"),
        pytest.param("5x59 stale _x59 6x59", "1x59 stale _x59 1x59", 1, id="carries on after an outage"),
    ],
)
def test_totals_follow_a_counter_that_is_dropped_as_idle(counter, scraped, count, tmp_path):
    series = {"build_info": scraped, deletions("a", "db"): counter, deletions("b", "db"): counter}
    check_panel(tmp_path, "Unplanned", series, count, minute=180, __range="150m")
    row = {'{planned="false", statefulset="db"}': count} if count else {}
    check_panel(tmp_path, "By StatefulSet and reason", series, row, minute=180, __range="150m")


def test_picking_a_namespace_keeps_the_cluster_wide_watches(tmp_path):
    scopes = ['kind="Pod"', 'kind="Job", namespace="shop"', 'kind="Stack", namespace="billing"']
    series = {f'watch_state{{{scope}, state="Retrying"}}': "1x40" for scope in scopes}
    series |= {f"watch_last_contact_timestamp_seconds{{{scope}}}": "2000x40" for scope in scopes}
    check_panel(tmp_path, "Watches down", series, 2, namespace="shop")
    check_panel(tmp_path, "Watches", series, {f'{{{scope}, state="Retrying"}}': 1 for scope in scopes[:2]}, namespace="shop")
    check_panel(
        tmp_path, "Time since the API server was heard", series, {'{kind="Pod"}': 400, '{kind="Job"}': 400}, namespace="shop"
    )


@pytest.mark.parametrize(
    ("title", "name", "values", "count"),
    [
        ("Timeout", 'objects{kind="Pod", status="Timeout"}', "2x40", 2),
        ("Pending", 'objects{kind="Pod", status="Pending"}', "2x40", 2),
        ("Gaps", 'gaps_total{kind="Pod"}', "_x30 1x10", 1),
        ("Objects refused", 'refused_objects_total{kind="Pod", reason="TooLarge"}', "_x30 1x10", 1),
        ("Records dropped", 'sink_dropped_records_total{sink="stdout", reason="Retention"}', "0x29 3x10", 3),
        ("Records dropped", 'sink_dropped_records_total{sink="stdout", reason="Retention"}', "_x30 3x10", 0),
    ],
)
def test_totals_that_are_zero_on_a_healthy_cluster_can_count(title, name, values, count, tmp_path):
    check_panel(tmp_path, title, {"build_info": "1x40", name: values}, count)
