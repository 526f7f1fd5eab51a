"""The servers that QGIS opens, and what each of their layers should hold."""

import contextlib
import json
from dataclasses import dataclass

import services
from harness import Server, run_query, wait_until
from web_client import bearer

TOKEN = "a-token-for-qgis"


@dataclass
class Site:
    name: str
    server: Server
    data: object
    area: str
    files: dict  # The loaded ones, and the zones.
    conditions: dict  # For each layer, one that reads alike in QGIS and in CQL.
    measure: str  # What the heat counts unless asked otherwise.
    token: str = ""

    def get(self, path):
        return self.server.request(path, headers=bearer(self.token))[2]

    def records(self, layer, condition=None):
        """By `updraft query`. Tracks have no other source than the server."""
        selection = ["--filter", condition] if condition else []
        if layer == "events":
            return run_query("-", *selection, stdin=self.get("/api/events")).records
        if layer == "targets":
            latest = {each["id"]: each for each in run_query(self.data, "--sort").records}
            lines = "".join(json.dumps(each) + "\n" for each in latest.values())
            return run_query("-", *selection, stdin=lines).records
        if layer == "tracks":
            page = self.get("/ogc/collections/tracks/items?limit=10000")
            lines = "".join(json.dumps({"id": each["properties"]["id"]}) + "\n"
                            for each in json.loads(page)["features"])
            return run_query("-", "--plain", *selection, stdin=lines).records
        return run_query(self.files.get(layer, self.data), *selection).records


def small(folder):
    """With odd text everywhere, and behind a token."""
    for scene in services.open_scene(folder, token=TOKEN):
        odd_text = services.ODD_TEXT.replace("'", "''")
        conditions = {
            "history": f"note = '{odd_text}' AND alt > 1000", "targets": "speed > 5 AND alt < 3000",
            "tracks": "id = '007'", "events": f"zone = '{odd_text}'",
            **dict.fromkeys(scene.files, f"name = '{odd_text}'"),
        }
        yield Site("small", scene.server, scene.data, services.AREA, scene.files, conditions,
                   "occupancy", TOKEN)


def real(folder, samples):
    """An hour of flights over Switzerland, with countries as zones."""
    files = {
        "zones": samples / "cql2/ne_110m_admin_0_countries.geojson",
        "places": samples / "cql2/ne_110m_populated_places_simple.geojson",
        "roads": samples / "cql2/ne_110m_rivers_lake_centerlines.geojson",
        "areas": samples / "polygons/ne_50m_admin_0_countries.geojson",
    }
    flights = [samples / "aircraft/switzerland_2018-08-01.csv", "--until", "2018-08-01T06:00:00Z"]
    layers = [f"--layer={name}={files[name]}" for name in services.FILES]
    options = ["--speed", "max", "--data", folder, "--zones", files["zones"]]
    conditions = {
        **dict.fromkeys(["history", "targets"], "altitude > 36000"), "tracks": "id < '4'",
        "events": "type = 'exit'", "places": "pop_other > 1038288",
        "roads": "name LIKE 'A%'", **dict.fromkeys(["zones", "areas"], "NAME >= 'Luxembourg'"),
    }
    with contextlib.closing(Server("serve", *flights, *layers, *options)) as server:
        count = len(run_query(*flights).records)
        wait_until(lambda: int(server.get("/api/history/query?count=true")) == count, "history")
        yield Site("real", server, folder, "5.5,45.5,11,48.25", files, conditions, "reports")
