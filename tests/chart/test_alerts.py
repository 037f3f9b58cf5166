"""The plain rules file, and what the chart makes of it."""

import re
from pathlib import Path

import pytest
import yaml

from chart_tools import EXAMPLES, ROOT, Release, run

CASES = Path(__file__).with_name("rules.promtool.yaml")
PLAIN = yaml.safe_load((ROOT / "alerts/rules.yaml").read_text())


def by_name(rules_file):
    return {rule["alert"]: rule for group in rules_file["groups"] for rule in group["rules"]}


def rendered(**rules):
    return Release({"prometheus": {"rules": {"enabled": True, **rules}}}).one("PrometheusRule")["spec"]


def test_promtool_cases_pass():
    run("promtool", "test", "rules", CASES)


@pytest.mark.parametrize("alert", by_name(PLAIN))
def test_each_alert_has_a_firing_case_a_quiet_case_and_a_runbook(alert):
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test.get("alert_rule_test", [])]
    assert {bool(case["exp_alerts"]) for case in cases if case["alertname"] == alert} == {True, False}
    page, anchor = by_name(PLAIN)[alert]["annotations"]["runbook"].split("#")
    assert anchor == alert.lower() and f"\n### {alert}\n" in (ROOT / page).read_text()


def test_chart_defaults_to_the_plain_rules():
    assert rendered() == PLAIN


def test_values_change_only_the_alerts_they_name():
    alerts = {
        "KubewhyObjectFailed": {"severity": "critical", "for": "2m", "labels": {"pager": "platform"}},
        "KubewhyHotLoop": {"enabled": False},
    }
    expected = by_name(rendered())
    del expected["KubewhyHotLoop"]
    expected["KubewhyObjectFailed"] |= {"for": "2m", "labels": {"severity": "critical", "pager": "platform"}}
    expected["KubewhyObjectStuck"]["expr"] = expected["KubewhyObjectStuck"]["expr"].replace("> 15 *", "> 45 *")
    changed = by_name(rendered(alerts=alerts, stuckAfterMinutes=45))
    assert changed == expected and "> 45 * 60" in changed["KubewhyObjectStuck"]["expr"]


def test_shared_labels_and_runbook_links_reach_every_alert():
    for name, rule in by_name(rendered(alertLabels={"source": "kubewhy"}, runbookUrl="https://example.com/alerts")).items():
        assert rule["labels"]["source"] == "kubewhy"
        assert rule["annotations"]["runbook_url"] == f"https://example.com/alerts#{name.lower()}"


def test_with_the_monitor_every_selector_is_limited_to_its_job(tmp_path):
    release = Release(EXAMPLES["everything-values"])
    job = release.one("ServiceMonitor")["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    spec = release.one("PrometheusRule")["spec"]
    for rule in by_name(spec).values():
        assert len(re.findall(r"kubewhy_\w+", rule["expr"])) == rule["expr"].count(f'{{job="{job}"')
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
