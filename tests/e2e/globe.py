"""The sphere on which the models measure."""

from math import atan2, cos, hypot, radians, sin

EARTH_RADIUS_M = 6371008.8


def distance_m(a, b):
    """Between two pairs of longitude and latitude, by Vincenty's formula for a sphere."""
    east, first, second = map(radians, (b[0] - a[0], a[1], b[1]))
    across = hypot(
        cos(second) * sin(east), cos(first) * sin(second) - sin(first) * cos(second) * cos(east)
    )
    along = sin(first) * sin(second) + cos(first) * cos(second) * cos(east)
    return EARTH_RADIUS_M * atan2(across, along)
