"""A client of the geoserver-sync protocol, as docs/wfs.md describes it.

    client = Client("http://127.0.0.1:8080/ows", "targets")
    traffic = client.sync()  # Now client.features is a copy, and traffic says what that cost.
"""

import collections
import dataclasses
import decimal
import hashlib
import http.client
import json
import math
import re
import urllib.parse
import xml.etree.ElementTree as ElementTree
from xml.sax.saxutils import escape

from spelling import epoch_ms

MOST_ROUNDS = 21
GML_ID = "{http://www.opengis.net/gml}id"


def sha1(data):
    return hashlib.sha1(data).digest()


def java_double(text):
    number = float(text)
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    sign, digits, exponent = decimal.Decimal(repr(number)).normalize().as_tuple()
    first, *rest = map(str, digits)
    return f"{'-' * sign}{first}.{''.join(rest) or 0}E{exponent + len(rest)}"


JAVA_TEXT = {"xsd:string": str, "xsd:boolean": str, "xsd:long": lambda text: str(int(text)),
             "xsd:double": java_double, "xsd:dateTime": lambda text: str(epoch_ms(text))}


def sync_call(attributes, message):
    """The condition. The message may be a dictionary or text."""
    text = message if isinstance(message, str) else json.dumps(message, separators=(",", ":"))
    return ('<PropertyIsEqualTo><Function name="sha1Sync">'
            f"<Literal>{escape(attributes)}</Literal><Literal>{escape(text)}</Literal>"
            "</Function><Literal>true</Literal></PropertyIsEqualTo>")


def get_feature(layer, output_format, condition):
    return ('<GetFeature xmlns="http://www.opengis.net/wfs" service="WFS" version="1.1.0" '
            f'outputFormat="{output_format}"><Query typeName="{layer}">'
            f'<Filter xmlns="http://www.opengis.net/ogc">{condition}</Filter>'
            "</Query></GetFeature>").encode()


@dataclasses.dataclass
class Traffic:
    """Bytes are those of HTTP's bodies. The schema is not counted."""

    round_trips: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0
    delivered: int = 0
    deleted: int = 0


class Client:
    """`features` has each attribute's text by its name, for each id. `condition` is XML."""

    def __init__(self, url, layer, version="2", attributes="*", condition=None):
        self.url, self.layer = urllib.parse.urlsplit(url), layer
        self.version, self.attributes, self.condition = version, attributes, condition
        self.features, self.traffic = {}, Traffic()
        self.between_rounds = lambda: None

    def _request(self, query="", body=None):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=120)
        try:
            connection.request("POST" if body else "GET", self.url.path + query, body,
                               {"Content-Type": "text/xml"})
            response = connection.getresponse()
            answer = response.read()
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"status {response.status}: {answer.decode()}")
        return answer

    def ask(self, output_format, message):
        condition = sync_call(self.attributes, message)
        body = get_feature(self.layer, output_format,
                           f"<And>{self.condition}{condition}</And>" if self.condition
                           else condition)
        answer = self._request(body=body)
        self.traffic.round_trips += 1
        self.traffic.sent_bytes += len(body)
        self.traffic.received_bytes += len(answer)
        return answer

    def checksums(self, message):
        return json.loads(self.ask("SyncChecksum", message))

    def fetch(self, message, output_format="GML3"):
        """The features that the server sends for a message. With none, that is all."""
        root = ElementTree.fromstring(self.ask(output_format, message))
        return {member[0].get(GML_ID): {child.tag.partition("}")[2]: child.text or ""
                                        for child in member[0] if len(child) == 0}
                for member in root}

    def _hashed_attributes(self):
        """Names, each with what makes Java's text of its values."""
        schema = ElementTree.fromstring(self._request(
            f"?service=WFS&version=1.1.0&request=DescribeFeatureType&typeName={self.layer}"))
        types = {each.get("name"): each.get("type") for each in schema.find(".//{*}sequence")}
        words = set(re.split(r"[,\s]+", self.attributes))
        return [(name, JAVA_TEXT[types[name]])
                for name in sorted(types, key=lambda name: name.encode("utf-16-be"))
                if types[name] in JAVA_TEXT and words & {name, "*", "-all"}
                and f"-{name}" not in words - {"-all"}]

    def leaves(self):
        """For each feature its place in hexadecimal, its value hash and its id; in that order."""
        attributes, leaves = self._hashed_attributes(), []
        for id, values in self.features.items():
            texts = (spell(values[name]) for name, spell in attributes if name in values)
            value_hash = sha1((id + "".join(texts)).encode())
            place = sha1(id.encode()) if self.version == "2" else value_hash
            leaves.append((place.hex(), value_hash, id))
        return sorted(leaves)

    def _message(self, level, buckets, prefixes):
        entries = [{"p": prefix, "s": summary_of(buckets[prefix])} if prefix in buckets
                   else {"p": prefix} for prefix in prefixes]
        return {"l": level, "h": entries, "m": max(map(len, buckets.values()), default=0),
                **({"v": self.version} if self.version else {})}

    def _compare(self):
        """The features that were delivered, and the ids of the candidates for deletion."""
        leaves, candidates = self.leaves(), set()
        message = self._message(0, buckets_of(leaves, 0), [""])
        for _ in range(MOST_ROUNDS):
            reply = self.checksums(message)
            self.between_rounds()
            if reply["l"] == 1 and reply["m"] == 0:
                return {}, set(self.features)
            if not reply["h"]:
                return {}, candidates
            buckets = buckets_of(leaves, reply["l"])
            theirs = {entry["p"]: entry["s"] for entry in reply["h"] if "s" in entry}
            covered = {entry["p"][:-2] for entry in reply["h"]}
            candidates |= {id for prefix, bucket in buckets.items() for _, _, id in bucket
                           if prefix[:-2] in covered and prefix not in theirs}
            message = self._message(reply["l"], buckets, [
                prefix for prefix, summary in theirs.items()
                if summary != summary_of(buckets.get(prefix, []))])
            if max(message["m"], reply["m"]) <= 1:
                return self.fetch(message), candidates
        raise RuntimeError(f"no end after {MOST_ROUNDS} rounds")

    def sync(self):
        self.traffic = Traffic()
        delivered, candidates = self._compare()
        for id in candidates - delivered.keys():
            del self.features[id]
            self.traffic.deleted += 1
        self.features.update(delivered)
        self.traffic.delivered = len(delivered)
        return self.traffic


def buckets_of(leaves, level):
    buckets = collections.defaultdict(list)
    for leaf in leaves:
        buckets[leaf[0][:2 * level]].append(leaf)
    return dict(buckets)


def summary_of(bucket):
    return sha1(b"".join(value_hash for _, value_hash, _ in bucket)).hex()
