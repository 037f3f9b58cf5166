"""Runs a dashboard's queries on Prometheus the way Grafana would."""

import math
import re
import time

SETTINGS = {"__range": "1h", "__interval": "1m", "__rate_interval": "1m"}
ZERO_FALLBACK = ' or 0 * max(kubewhy_build_info{cluster=~"$cluster"})'


def interpolate(query, dashboard, chosen):
    """Variables that are not in `chosen` are on "All"."""
    everything = {variable["name"]: variable.get("allValue") for variable in dashboard["templating"]["list"]}
    values = everything | SETTINGS | chosen
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def has_data(monitoring, target, expr):
    if target.get("instant"):
        samples = [series["value"] for series in monitoring.query(expr)]
    else:
        now = time.time()
        result = monitoring.api("query_range", query=expr, start=now - 600, end=now, step=10)["result"]
        samples = [sample for series in result for sample in series["values"]]
    return any(math.isfinite(float(value)) for _, value in samples)


def without_data(monitoring, dashboard, **chosen):
    """The titles of the panels, and the names of the variables, that would be empty or only fall back to zero."""
    empty = [
        panel["title"]
        for panel in dashboard["panels"]
        for target in panel["targets"]
        if not has_data(monitoring, target, interpolate(target["expr"].removesuffix(ZERO_FALLBACK), dashboard, chosen))
    ]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            if not monitoring.api(f"label/{label}/values", **{"match[]": interpolate(selector, dashboard, chosen)}):
                empty.append(variable["name"])
    return empty
