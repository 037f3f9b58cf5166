"""Real Prometheus and Alertmanager, set up from a release's ServiceMonitor and PrometheusRule as the operator would."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import yaml

from kube import kubectl
from support import loopback
from support.waiting import eventually


class Inbox(ThreadingHTTPServer):
    """Accepts every POST, and keeps its headers and body."""

    def __init__(self, address):
        self.posts = posts = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__((address, loopback.free_port()), Handler)
        self.url = f"http://{address}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def discover(monitor):
    """The ServiceMonitor's targets. Debian builds Prometheus without Kubernetes discovery, so they go in a file."""
    spec, (endpoint,) = monitor["spec"], monitor["spec"]["endpoints"]
    (namespace,) = spec["namespaceSelector"]["matchNames"]
    selector = ",".join(f"{key}={value}" for key, value in spec["selector"]["matchLabels"].items())
    slices = json.loads(kubectl(f"get endpointslices -n {namespace} -l {selector} -o json"))["items"]
    relabelled = {rule["targetLabel"]: rule["replacement"] for rule in endpoint["relabelings"]}
    return [
        {
            "targets": [f"{backend['addresses'][0]}:{port['port']}"],
            "labels": {"namespace": namespace, "pod": backend["targetRef"]["name"], "endpoint": port["name"], **relabelled},
        }
        for item in slices
        for backend in item["endpoints"] or []
        for port in item["ports"] or []
        if port["name"] == endpoint["port"]
    ]


class Monitoring:
    def __init__(self, directory, webhook, monitor):
        self.directory, self.webhook, self.monitor = directory, webhook, monitor
        self.port, self.processes = loopback.free_port(), []

    def start(self, rule):
        port = loopback.free_port()
        # Each alert is its own group, and is sent once: a second message means that it resolved or fired anew.
        route = {"receiver": "test", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s", "repeat_interval": "1d"}
        receiver = {"name": "test", "webhook_configs": [{"url": self.webhook.url, "send_resolved": True}]}
        config = {"route": route, "receivers": [receiver]}
        self.serve("prometheus-alertmanager", port, config, "--storage.path=alerts", "--cluster.listen-address=")
        (self.directory / "rules.yaml").write_text(yaml.safe_dump(rule["spec"]))
        (endpoint,) = self.monitor["spec"]["endpoints"]
        scrape = {
            "job_name": "monitor",
            "scrape_interval": endpoint["interval"],
            "honor_labels": endpoint.get("honorLabels", False),
            "file_sd_configs": [{"files": ["targets.json"]}],
        }
        config = {
            "global": {"evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]},
            "scrape_configs": [scrape],
        }
        self.serve("prometheus", self.port, config, "--storage.tsdb.path=series")

    def serve(self, program, port, config, *flags):
        (self.directory / f"{program}.yaml").write_text(yaml.safe_dump(config))
        log = self.directory / f"{program}.log"
        command = [program, f"--config.file={program}.yaml", f"--web.listen-address=127.0.0.1:{port}", *flags]
        with open(log, "w") as output:
            process = subprocess.Popen(command, cwd=self.directory, stdout=output, stderr=output)
        self.processes.append(process)
        eventually(lambda: process.poll() is not None or loopback.get(port, "/-/ready")[0] == 200, f"{program} to be ready")
        assert process.poll() is None, log.read_text()

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def api(self, path, **parameters):
        status, body = loopback.get(self.port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def query(self, expr):
        return self.api("query", query=expr)["result"]

    def scraping(self, release):
        """Points Prometheus at the release's present pods, and waits until it has scraped them."""
        addresses = {f"{pod['status']['podIP']}:9464" for pod in release.pods().values()}

        def scraped():
            (self.directory / "next").write_text(json.dumps(discover(self.monitor)))
            (self.directory / "next").replace(self.directory / "targets.json")
            return {series["metric"]["instance"] for series in self.query("kubewhy_build_info")} == addresses

        eventually(scraped, "a scrape of each pod")

    def notifications(self):
        return [alert for _, body in list(self.webhook.posts) for alert in json.loads(body)["alerts"]]

    def notification(self, **labels):
        def matching():
            return [alert for alert in self.notifications() if labels.items() <= alert["labels"].items()]

        return eventually(matching, f"a notification with {labels}")[0]

    def report(self):
        logs = [log.read_text()[-1500:] for log in self.directory.glob("*.log")]
        return "\n".join([*logs, *map(json.dumps, self.notifications())])
