"""Running helm and the other programs that check the chart. They must be on PATH."""

import json
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "charts/kubewhy"
EXAMPLES = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(CHART.glob("ci/*.yaml"))}


def attempt(*command, stdin=None):
    return subprocess.run(list(map(str, command)), input=stdin, cwd=ROOT, capture_output=True, text=True, check=False)


def run(*command, stdin=None):
    done = attempt(*command, stdin=stdin)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def template(values, release="kubewhy", namespace="kubewhy", flags=()):
    return attempt("helm", "template", release, CHART, "-n", namespace, "-f", "-", *flags, stdin=json.dumps(values))


class Release:
    """What `helm template` makes of these values."""

    def __init__(self, values=None, **options):
        done = template(values or {}, **options)
        assert done.returncode == 0, done.stderr
        self.text = done.stdout
        self.objects = [document for document in yaml.safe_load_all(self.text) if document]

    def all(self, *kinds):
        return [item for item in self.objects if item["kind"] in kinds]

    def one(self, kind, name=None):
        (found,) = [item for item in self.all(kind) if name in (None, item["metadata"]["name"])]
        return found

    @property
    def config(self):
        return yaml.safe_load(self.one("ConfigMap", "kubewhy")["data"]["config.yaml"])

    @property
    def pod(self):
        return self.one("StatefulSet")["spec"]["template"]
