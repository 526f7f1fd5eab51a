"""Encoders of BaseStation messages, and of AIS sentences after ITU-R M.1371 and NMEA 0183.

Each returns text whose lines end in CRLF. `when` is in epoch milliseconds, or None for no time.
"""

from functools import reduce
from operator import xor

from spelling import clock

SBS_FIELDS = [
    "callsign", "altitude", "ground_speed", "track", "lat", "lon", "vertical_rate", "squawk",
    "alert", "emergency", "spi", "on_ground",
]


def sbs_message(type, hex, when=None, **fields):
    """A MSG line with any of SBS_FIELDS. Its times are in UTC, and true is -1."""
    assert fields.keys() <= set(SBS_FIELDS)
    time = "," if when is None else f"{clock(when):%Y/%m/%d,%H:%M:%S.%f}"[:-3]
    values = [fields.get(name, "") for name in SBS_FIELDS]
    cells = [str(-value if isinstance(value, bool) else value) for value in values]
    return f"MSG,{type},1,1,{hex},1,{time},{time},{','.join(cells)}\r\n"


def sbs_position(hex, lon, lat, when=None, **fields):
    return sbs_message(3, hex, when, lon=f"{lon:.5f}", lat=f"{lat:.5f}", **fields)


def checked(text):
    """The text between a sentence's first character and its end, with its checksum."""
    return f"{text}*{reduce(xor, text.encode(), 0):02X}"


def tag_block(**tags):
    return "\\" + checked(",".join(f"{name}:{value}" for name, value in tags.items())) + "\\"


def pghp(when):
    """The Gatehouse line that dates the next sentence."""
    parts = [*clock(when).timetuple()[:6], when % 1000]
    return "$" + checked(f"PGHP,1,{','.join(map(str, parts))},219,,2190001,1,00") + "\r\n"


def bits(*fields):
    """Ones and zeros from (width, number) and (width, text) pairs."""

    def field(width, value):
        if isinstance(value, str):
            return "".join(field(6, ord(letter)) for letter in value.ljust(width // 6, "@"))
        return f"{value % (1 << width):0{width}b}"

    return "".join(field(*each) for each in fields)


def ais_sentences(message, when=None, talker="AIVDM", channel="A", sequence=1, size=60, **tags):
    """A message's bits in fragments of `size` characters. `when` goes into a tag block."""
    fill = -len(message) % 6
    values = [int(message[at : at + 6].ljust(6, "0"), 2) for at in range(0, len(message), 6)]
    payload = "".join(chr(value + (48 if value < 40 else 56)) for value in values)
    parts = [payload[at : at + size] for at in range(0, len(payload), size)]
    if when is not None:
        tags["c"] = when // 1000
    front = tag_block(**tags) if tags else ""
    sentences = [
        f"{talker},{len(parts)},{number},{sequence if len(parts) > 1 else ''},{channel},{part},"
        f"{fill if number == len(parts) else 0}"
        for number, part in enumerate(parts, 1)
    ]
    return "".join(f"{front}!{checked(each)}\r\n" for each in sentences)


def _head(type, mmsi):
    return (6, type), (2, 0), (30, int(mmsi))


def _place(lon, lat):
    return (28, round(lon * 600_000)), (27, round(lat * 600_000))


def _hull(length, width):
    """Measured from an antenna that is off the centre."""
    return (9, length // 3), (9, length - length // 3), (6, width // 3), (6, width - width // 3)


def _scaled(value, scale, not_available):
    return not_available if value is None else round(value * scale)


def ais_position(mmsi, lon, lat, when=None, type=1, sog=None, cog=None, heading=None, status=None,
                 altitude=None, name="", ship_type=0, length=0, width=0, **framing):
    """A message of type 1, 2, 3, 4, 9, 18, 19, 21 or 27. None is sent as "not available"."""
    place, state = _place(lon, lat), (4, _scaled(status, 1, 15))
    speed, course = (10, _scaled(sog, 10, 1023)), (12, _scaled(cog, 10, 3600))
    motion = speed, (1, 0), *place, course, (9, _scaled(heading, 1, 511)), (6, 60)
    match type:
        case 1 | 2 | 3:
            body = state, (8, -128), *motion, (25, 0)
        case 4:
            body = (14, 0), (4, 0), (5, 0), (5, 24), (6, 60), (6, 60), (1, 0), *place, (34, 0)
        case 9:
            body = ((12, _scaled(altitude, 1, 4095)), (10, _scaled(sog, 1, 1023)), (1, 0), *place,
                    course, (6, 60), (34, 0))
        case 18:
            body = (8, 0), *motion, (29, 0)
        case 19:
            body = ((8, 0), *motion, (4, 0), (120, name), (8, ship_type), *_hull(length, width),
                    (11, 0))
        case 21:
            body = (5, 1), (120, name), (1, 0), *place, (53, 0)
        case 27:
            body = ((2, 0), state, (18, round(lon * 600)), (17, round(lat * 600)),
                    (6, _scaled(sog, 1, 63)), (9, _scaled(cog, 1, 511)), (2, 0))
    return ais_sentences(bits(*_head(type, mmsi), *body), when, **framing)


def ais_static(mmsi, name, when=None, type=5, callsign="", imo=0, ship_type=0, length=0, width=0,
               draught=0, destination="", **framing):
    """Two sentences: the fragments of a message of type 5, or parts A and B of type 24."""
    if type == 24:
        a = (2, 0), (120, name)
        b = (2, 1), (8, ship_type), (42, "MAKER"), (42, callsign), *_hull(length, width), (6, 0)
        return "".join(ais_sentences(bits(*_head(24, mmsi), *part), when, **framing)
                       for part in (a, b))
    body = ((2, 0), (30, imo), (42, callsign), (120, name), (8, ship_type), *_hull(length, width),
            (4, 1), (4, 0), (5, 0), (5, 24), (6, 60), (8, round(draught * 10)), (120, destination),
            (2, 0))
    return ais_sentences(bits(*_head(5, mmsi), *body), when, **framing)
