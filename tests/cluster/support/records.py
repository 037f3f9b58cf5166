"""Picking records out of kubewhy's JSON output."""

import json


def parse(text):
    """The records on whole lines; a process that is still writing, or was killed, may leave half of one."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def select(records, **fields):
    return [record for record in records if all(record.get(key) == value for key, value in fields.items())]


def transitions(records, **fields):
    """The status records in which the status really moved."""
    statuses = select(records, type="status", **fields)
    return [record for record in statuses if not record.get("initial") and record.get("previous") != record["status"]]


def paths(record):
    return {change["path"] for change in record.get("changes", [])}
