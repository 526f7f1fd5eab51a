"""What is timed. A name in braces is filled in by matrix/site.py."""

from dataclasses import KW_ONLY, dataclass, replace

from matrix.counts import Count, last_column, marks, number, records, rows, total

SAME = "same"


@dataclass(frozen=True)
class Job:
    name: str
    text: str = ""  # Each kind of job says what this is.
    expected: str = ""  # What its count must be: a name in matrix/facts.py, or the sibling's.
    count: Count = records
    _: KW_ONLY
    sibling: str = ""  # An earlier job that does the same work through another interface.
    is_live: bool = False  # It reads only each target's newest report.
    refuses: str = ""  # A shape that is past its stated limit.


class Run(Job):
    """The arguments of a command."""


class Bolt(Job):
    """Its options, as the members of a JSON object. It is between the file and packed output."""


class Pair(Bolt):
    """A bolt that is sent the file twice."""


class Ingest(Job):
    """What it costs a server with history and zones to take the reports from a queue."""


class Request(Job):
    """A path on that server, and perhaps a file to post."""


class Client(Job):
    """The arguments of a command that talks to that server, whose cost is added."""


PACKED = "--format packed"
DENSITY = "density {input} --size 512x512 --expire never --measure"
QUESTIONS = [
    Run("count", "query {input} --count", "reports", number),
    Run("filter", "query {input} --count --filter '{number} > 20'", "above", number),
    Run("like", """query {input} --count --filter "{text} LIKE '%1%'" """, "like", number),
    Run("box", f"query {{input}} {PACKED} --filter 'BBOX(geom, {{box}})' --from {{start}}"
        " --until {now}", "boxed"),
    Run("track", f"""query {{input}} {PACKED} --filter "id = '{{id}}'" """, "track"),
    Run("sort", f"query {{input}} --sort {PACKED}", "reports"),
    Run("density occupancy", f"{DENSITY} occupancy", "targets", last_column),
    Run("density reports", f"{DENSITY} reports", "reports", last_column),
    Run("density targets", f"{DENSITY} targets", "", last_column),
    Run("density seconds", f"{DENSITY} seconds", "", rows),
    Run("tracks", "tracks {input} --format jsonl", "reports", total(r'"reports":(\d+)')),
    Run("state", f"state {{input}} --at {{now}} {PACKED}", "present"),
    Run("nearest", "nearest {input} --to {place}", "ten", rows),
    Run("tube", "tube {input} --target {id} --count", "", number, refuses="one-target"),
    Run("stats", "stats {input} --fields {number}", "reports", total(r"\*,(\d+)")),
    Run("histogram", "histogram {input} --step 600", "reports", last_column),
    Run("distinct", "distinct {input} --field id", "targets", rows),
    Run("fences", "fences {input} --zones {zones}"),
    Run("proximity", "proximity {input} --distance 100 --max-near 100", sibling="file fences"),
    Run("join points", "join {input} {zones} --per-right --format jsonl", "",
        total(r'"count":(\d+)')),
    Run("join nearest", "join {input} {zones} --predicate nearest --count", "reports", number,
        sibling="file join points"),
    Run("join key", "join {input} {zones} --on id --right-on key --count", "", number),
]
COUNT_AND_MEAN = '"aggregate": ["n=count()", "mean=mean({number})"]'
ALL_TIME = "1970-01-02T00:00:00Z/2200-01-01T00:00:00Z"
HEAT = "/api/heat?area=-180,-90,180,90&size=1024x512"
WFS = "/ows?service=WFS&version=2.0.0&request=GetFeature&typeNames=history"
WMS = "/ows?service=WMS&request=GetMap&crs=CRS:84&bbox={box}&width=512&height=512"
FEATURES, MEMBERS = marks('"type":"Feature"'), marks("<wfs:member>")


def _of_file(question: Run) -> Run:
    return replace(question, name=f"file {question.name}",
                   text=question.text.replace("{input}", "{file}"))


def _of_history(question: Run) -> Run:
    return replace(question, name=f"history {question.name}", sibling=f"file {question.name}",
                   text=question.text.replace("{input}", "{history}"),
                   expected=question.expected or SAME)


def _synced(layer: str) -> list[Job]:
    first = Client(f"sync {layer}", f"sync {{url}} --layer {layer} --to {{kept}}/{layer}",
                   sibling=f"http layer {layer}", is_live=layer == "targets")
    return [first, replace(first, name=f"sync {layer} again", sibling=first.name)]


JOBS: list[Job] = [
    Run("read jsonl", f"query {{file}} {PACKED}", "reports"),
    *(Run(f"read {form}", f"query {{{form}}} {PACKED}", "reports", sibling="read jsonl")
      for form in ("csv", "geojson", "packed", "gzip", "zstd")),
    Run("write jsonl", "query {file} --format jsonl", "reports"),
    Run("write csv", "query {file} --format csv", "reports", rows, sibling="write jsonl"),
    Run("write geojson", "query {file} --format geojson", "reports", FEATURES,
        sibling="write jsonl"),
    *map(_of_file, QUESTIONS),
    *(Run(f"write {form}", f"density {{file}} --size 512x512 --out {{new}}.{form}",
          sibling="file density reports") for form in ("png", "tif")),
    Run("import", "import {file} --data {new}"),
    Run("import again", "import {file} --data {copy}", sibling="import"),
    Run("compact", "compact {copy}", sibling="import"),
    Run("verify", "verify {history}", sibling="import"),
    Run("backup", "backup {history} --to {new}", sibling="import"),
    Run("outline", "outline {history}", sibling="import"),
    Run("history export", "query {history} --format jsonl", "reports", sibling="write jsonl"),
    *map(_of_history, QUESTIONS),
    Run("bolt clean", "query {file} --max-speed 400 --count", sibling="file sort"),
    Bolt("bolt map", '"set": ["twice={number} * 2"], "rename": ["label={text}"]', "reports"),
    Bolt("bolt map words", '"words": ["word=id"]'),
    Bolt("bolt reduce", f'"by": ["id"], {COUNT_AND_MEAN}', "targets"),
    Bolt("bolt reduce distinct", '"by": ["{text}"], "aggregate": ["n=count_distinct(id)"]'),
    Bolt("bolt window", f'"by": ["id"], "size": "1m", {COUNT_AND_MEAN}', "minutes"),
    Bolt("bolt window sliding",
         f'"by": ["{{text}}"], "size": "10m", "slide": "1m", {COUNT_AND_MEAN}'),
    Bolt("bolt window sessions", f'"by": ["id"], "gap": "1m", {COUNT_AND_MEAN}'),
    Bolt("bolt top", '"by": ["{number}"], "per": ["id"], "count": 3', "top"),
    Bolt("bolt sort", '"by": ["{number}", "id"]', "reports"),
    Pair("bolt union", "", "twice"),
    Pair("bolt cogroup", '"on": ["id"], "left_aggregate": ["n=count()"]', "targets"),
    Pair("bolt join", '"on": ["id", "t"]'),
    Bolt("bolt cross", '"right": "{zones}", "right_filter": "name < 1"', "reports"),
    Bolt("bolt plugin", '"library": "{plugin}", "keys": ["id"], "emits": ["climb"], "keep": true, '
         '"settings": ["height={number}"]'),
    Bolt("bolt shell", '"command": ["{python}", "{program}"], "fields": ["id", "t", "{number}"], '
         '"emits": ["id", "t", "level"]'),
    Run("send", "send {file} --to {spare_queue}", sibling="read jsonl"),
    Ingest("serve", sibling="import"),
    Run("events", "events {served}", sibling="file fences"),
    *(Request(f"http {path.split('/')[-1]}", path) for path in (
        "/health", "/metrics", "/api/style", "/api/rejected", "/api/about", "/api/layers",
        "/api/counts", "/api/zones", "/api/events")),
    Request("http status", "/api/status", "targets", total(r'^.*?"targets":\s*(\d+)')),
    Request("http outline", "/api/outline", sibling="outline"),
    Request("http filter", "/api/filter?filter={number}>20"),
    Request("http density", "/api/density", "targets", last_column, is_live=True),
    Request("http heat", HEAT, sibling="http density", is_live=True),
    Request("http heat filtered", HEAT + "&filter={number}>20", sibling="http heat", is_live=True),
    *(Request(f"http heat {measure}", f"{HEAT}&measure={measure}&time={ALL_TIME}",
              sibling=f"history density {measure}")
      for measure in ("reports", "targets", "seconds")),
    Request("http targets", "/api/targets?area={box}", is_live=True),
    Request("http targets filtered", "/api/targets?filter={number}<-1e6",
            sibling="http heat filtered", is_live=True),
    Request("http targets past", "/api/targets?area={box}&time={now}", sibling="history state"),
    Request("http trail", f"/api/trail?id={{id}}&time={ALL_TIME}", sibling="history track"),
    Request("http query", "/api/history/query?format=jsonl", "reports", sibling="history export"),
    Request("http tracks", "/api/history/tracks?format=jsonl", "reports",
            total(r'"reports":(\d+)'), sibling="history tracks"),
    Request("http layer targets", "/api/layers/targets", "targets", is_live=True),
    Request("http layer history", "/api/layers/history", "reports", sibling="history export"),
    Request("http layer tracks", "/api/layers/tracks", sibling="history tracks"),
    Request("http features", "/ogc/collections/history/items?limit=1000&bbox={box}"),
    Request("http features of tracks", "/ogc/collections/tracks/items?limit=10",
            sibling="history tracks"),
    Request("http wfs gml", WFS, "reports", MEMBERS, sibling="history export"),
    Request("http wfs csv", WFS + "&outputFormat=csv", "reports", rows, sibling="history export"),
    Request("http wfs sorted", WFS + "&count=100&sortBy={number}", sibling="history sort"),
    *(Request(f"http wms {layer}", f"{WMS}&layers={layer}", is_live=layer in ("targets", "density"))
      for layer in ("targets", "history", "tracks", "events", "density")),
    Request("http tile", "/tiles/history/0/0/0.png"),
    Request("http wcs", "/ows?service=WCS&version=2.0.1&request=GetCoverage&coverageId=density"
            "&measure=reports", sibling="history density reports"),
    Request("http wps", "/ows?service=WPS&request=Execute&identifier=nearest&RawDataOutput=result"
            "&DataInputs=layer=history;to={place}", "ten", rows, sibling="history nearest"),
    Request("http fences", "/api/history/fences {zones}", sibling="history fences"),
    Request("http preview", "/api/preview?name=reports.jsonl {head}"),
    *(job for layer in ("targets", "history", "tracks") for job in _synced(layer)),
    Request("http reports", "/api/reports {head}"),
]
