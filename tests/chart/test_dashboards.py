"""The dashboards against the schema that Grafana publishes as @grafana/schema. Run `npm install` in this directory first."""

import functools
import json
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


def test_totals_count_a_first_deletion_once_across_replicas_and_restarts(tmp_path):
    (panel,) = [panel for panel in DASHBOARDS["deletions.json"]["panels"] if panel["title"] == "Unplanned"]
    expr = panel["targets"][0]["expr"].replace("$__range", "20m")
    for variable in ("$cluster", "$namespace", "$statefulset"):
        expr = expr.replace(variable, ".*")
    # In the last 20 minutes `old` lost two more pods and `new` its first, while replica a was replaced by c.
    counts = {
        ("a", "old"): "5x24 stale",
        ("b", "old"): "5x29 7x10",
        ("c", "old"): "_x27 5x2 7x10",
        ("b", "new"): "_x35 1x5",
        ("c", "new"): "_x35 1x5",
    }
    metric = 'kubewhy_statefulset_pod_deletions_total{{planned="false", instance="{}", statefulset="{}"}}'
    case = {
        "interval": "1m",
        "input_series": [{"series": metric.format(*labels), "values": values} for labels, values in counts.items()],
        "promql_expr_test": [{"expr": expr, "eval_time": "40m", "exp_samples": [{"labels": "{}", "value": 3}]}],
    }
    (tmp_path / "case.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "case.yaml")
