"""The few kinds of panel that the dashboards use, as Grafana's JSON."""

import json
import re
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]
PROMETHEUS = {"type": "prometheus", "uid": "${datasource}"}
STATUS_COLOURS = {"Successful": "green", "Pending": "blue", "Skipped": "text", "Failed": "red", "Timeout": "orange"}
GRID_WIDTH = 24


def panel(kind: str, title: str, description: str, target: Json, defaults: Json, options: Json) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": PROMETHEUS,
        "targets": [{"refId": "A", "editorMode": "code", **target}],
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": options,
    }


def instant(expr: str, **more: str) -> Json:
    return {"expr": expr, "instant": True, "range": False, **more}


def stat(title: str, description: str, expr: str, colours: tuple[str, str] = ("text", "text")) -> Json:
    """`colours` are for zero, and for one or more."""
    steps = [{"color": colours[0], "value": None}, {"color": colours[1], "value": 1}]
    defaults = {"unit": "short", "color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "auto",
        "orientation": "auto",
        "percentChangeColorMode": "standard",
        "showPercentChange": False,
        "textMode": "value",
        "wideLayout": True,
    }
    return panel("stat", title, description, instant(expr), defaults, options)


def graph(title: str, description: str, expr: str, legend: str, unit: str = "short", style: str = "line") -> Json:
    """`style` is line, points, or bars, which are stacked."""
    stacked = {"stacking": {"mode": "normal"}, "fillOpacity": 80} if style == "bars" else {}
    defaults = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": {"drawStyle": style, **stacked}}
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    built = panel("timeseries", title, description, {"expr": expr, "range": True, "legendFormat": legend}, defaults, options)
    # A step must hold at least one scrape.
    return built | {"interval": "1m", "maxDataPoints": 120}


def coloured_by_status(built: Json) -> Json:
    built["fieldConfig"]["overrides"] += [
        override(status, "color", {"mode": "fixed", "fixedColor": colour}) for status, colour in STATUS_COLOURS.items()
    ]
    return built


def override(field: str, setting: str, value: Any) -> Json:
    return {"matcher": {"id": "byName", "options": field}, "properties": [{"id": setting, "value": value}]}


def table(title: str, description: str, expr: str, columns: str, value: str, unit: str = "short", link: str = "") -> Json:
    """A row for each series, largest first. `link` is the column to look up in logs and traces."""
    custom = {"align": "auto", "cellOptions": {"type": "auto"}, "inspect": False, "filterable": True}
    defaults = {"custom": custom, "links": explore_links(link) if link else []}
    options = {"frameIndex": 0, "showHeader": True, "sortBy": [{"displayName": value, "desc": True}]}
    built = panel("table", title, description, instant(expr, format="table"), defaults, options)
    built["fieldConfig"]["overrides"].append(override(value, "unit", unit))
    order = {column: index for index, column in enumerate(["cluster", *columns.split(), "Value"])}
    organize = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": {"Value": value}}
    return built | {"transformations": [{"id": "organize", "options": organize}]}


def explore_links(column: str) -> list[Json]:
    cell = f"${{__data.fields.{column}}}"
    logs = {"expr": f'{{service_name="kubewhy"}} |= "{cell}"'}
    traces = {"queryType": "traceql", "query": f'{{span.k8s.object.name="{cell}"}}'}
    return [explore_link("Logs", logs), explore_link("Traces", traces)]


def explore_link(title: str, query: Json) -> Json:
    """The chart relies on the title being the name of the data source's variable."""
    pane = {
        "datasource": f"${{{title.lower()}}}",
        "queries": [{"refId": "A", **query}],
        "range": {"from": "${__from}", "to": "${__to}"},
    }
    # Grafana fills in variables only where they are not percent-encoded.
    parts = re.split(r"(\$\{[^}]+\})", json.dumps({"a": pane}, separators=(",", ":")))
    encoded = "".join(part if part.startswith("${") else quote(part, safe="") for part in parts)
    return {"title": title, "url": f"/explore?schemaVersion=1&panes={encoded}", "targetBlank": True}


def data_source_variable(name: str, label: str, plugin: str) -> Json:
    return {"type": "datasource", "name": name, "label": label, "query": plugin}


def label_variable(label: str, selector: str) -> Json:
    """Its "All" also matches series that lack the label, as `cluster` and `namespace` may."""
    return {
        "type": "query",
        "name": label,
        "label": label.capitalize(),
        "datasource": PROMETHEUS,
        "query": f"label_values({selector}, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def dashboard(name: str, title: str, filters: list[Json], rows: list[list[Json]]) -> Json:
    """The panels of a row share its width equally."""
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = GRID_WIDTH // len(row), 4 if row[0]["type"] == "stat" else 8
        for column, built in enumerate(row):
            panels.append({"id": len(panels) + 1, **built, "gridPos": {"x": column * width, "y": top, "w": width, "h": height}})
        top += height
    variables = [data_source_variable("datasource", "Data source", "prometheus"), *filters]
    if any(built["fieldConfig"]["defaults"].get("links") for built in panels):
        variables += [data_source_variable("logs", "Logs", "loki"), data_source_variable("traces", "Traces", "tempo")]
    siblings = {
        "type": "dashboards",
        "title": "kubewhy",
        "tags": ["kubewhy"],
        "icon": "dashboard",
        "tooltip": "",
        "asDropdown": False,
        "includeVars": True,
        "keepTime": True,
        "targetBlank": False,
    }
    return {
        "uid": f"kubewhy-{name}",
        "title": f"kubewhy / {title}",
        "tags": ["kubewhy"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-6h", "to": "now"},
        "links": [siblings],
        "templating": {"list": variables},
        "panels": panels,
    }
