"""Files that must agree with one another, and the workflows."""

import re
import shutil
import tomllib

import yaml

from chart_tools import CHART, ROOT, run


def generated(root):
    paths = [*root.glob("dashboards/*.json"), *root.glob("charts/kubewhy/files/*")]
    return {path.relative_to(root): path.read_text() for path in paths}


def test_generated_files_are_current(tmp_path):
    for directory in ("alerts", "charts", "dashboards"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    for path in generated(tmp_path):
        (tmp_path / path).unlink()
    run(tmp_path / "charts/refresh")
    assert generated(tmp_path) == generated(ROOT), "run charts/refresh"


def test_chart_and_image_follow_the_crate():
    package = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == package["version"]
    assert f"/rust:{package['rust-version']}-" in (ROOT / "Dockerfile").read_text()


def test_alerts_and_dashboards_use_only_metrics_that_the_source_names():
    """Catches a renamed metric, which would leave an alert silent for good."""
    queries = "".join(text for text in generated(ROOT).values())
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.rs"))
    used = {name.removesuffix("_bucket") for name in re.findall(r"kubewhy_(\w+)", queries)}
    assert {name for name in used if not re.search(rf'"(kubewhy_)?{name}"', source)} == set()


def test_alerts_and_dashboards_match_only_labels_that_the_metric_has():
    """A wrong label matches nothing, which a total would show as a healthy zero."""
    declared = re.findall(r'"(\w+)" \[([\w, ]*)\]', (ROOT / "src/model/metric.rs").read_text())
    labels = {name: {"cluster", "muted", *names.split(", ")} for name, names in declared}
    selectors = re.findall(r"kubewhy_(\w+?)(?:_bucket)?\{([^}]*)\}", "".join(generated(ROOT).values()))
    used = {(name, label) for name, matchers in selectors for label in re.findall(r"(\w+)(?:=|!=|!~)", matchers)}
    assert used and {(name, label) for name, label in used if label not in labels[name]} == set()


def test_workflows_pass_actionlint():
    run("actionlint", *ROOT.glob(".github/workflows/*.yaml"))
