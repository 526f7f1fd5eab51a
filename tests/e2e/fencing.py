"""The ways in which tests get fence events out of the program."""

import json
import urllib.parse

from fences_model import collection, seconds
from harness import run_updraft
from model import jsonl
from spelling import parse_lines
from web_client import bearer


def write_zones(folder, zones):
    path = folder / "zones.geojson"
    path.write_text(collection(zones))
    return path


def run_fences(*arguments, **options):
    """As run_updraft(), and the result also has the `events`."""
    result = run_updraft("fences", *arguments, **options)
    result.events = parse_lines(result.out)
    return result


def fences_over(folder, zones, fixes, *flags, **options):
    path = folder / "reports.jsonl"
    path.write_text(jsonl(fixes))
    return run_fences(path, "--zones", write_zones(folder, zones), *flags, **options)


def outline(events, *keys):
    """Tuples of these fields, with `s` for the seconds. By default the type and those."""
    return [
        tuple(seconds(event) if key == "s" else event.get(key) for key in keys or ("type", "s"))
        for event in events
    ]


def logged_events(server):
    """The whole event log, whose numbers must have no gap. They are left out."""
    events = []
    while page := server.get(f"/api/events?after={len(events)}").splitlines():
        for event in map(json.loads, page):
            assert event.pop("number") == len(events) + 1
            events.append(event)
    return events


def wait_for_events(server, count):
    """Returns the log once it has at least so many."""
    server.wait_until(lambda _: len(logged_events(server)) >= count, f"{count} events")
    return logged_events(server)


def counts(server):
    return json.loads(server.get("/api/counts"))


def ask_zones(server, method, name=None, body=None, query="", token=None):
    """Returns the status and the answer. The body is text, or a list of zones."""
    path = "/api/zones" + ("" if name is None else "/" + urllib.parse.quote(name, safe=""))
    text = collection(body) if isinstance(body, list) else body
    status, _, answer = server.request(path + query, text and text.encode(), bearer(token), method)
    return status, answer.decode()


def put(server, zone):
    status, answer = ask_zones(server, "PUT", zone.name, [zone])
    assert status == 200, answer
    return json.loads(answer)


def remove(server, name):
    status, answer = ask_zones(server, "DELETE", name)
    assert status == 200, answer


def zone_names(server):
    return [feature["id"] for feature in json.loads(server.get("/api/zones"))["features"]]
