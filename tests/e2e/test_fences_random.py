"""Seeded scenes against the model. UPDRAFT_SEED chooses others."""

import os
import random

import pytest

from fences_model import REGIONS, Scene, assert_agree, check_invariants, predict, seconds
from fencing import fences_over

SEED = int(os.environ.get("UPDRAFT_SEED", 1))


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize(
    "flags, rules",
    [([], {}), (["--gap", 45, "--expire", 130], {"gap_s": 45, "expire_s": 130})],
    ids=["by default", "with gaps and expiry"],
)
def test_events_equal_the_model(tmp_path, region, flags, rules):
    scene = Scene(f"{SEED} {flags}", region)
    expected = predict(scene.zones, scene.fixes, **rules)
    assert len(expected) > 100

    events = fences_over(tmp_path, scene.zones, scene.fixes, *flags, "--parallelism", 1).events
    assert_agree(events, expected)
    check_invariants(events)
    assert events == sorted(events, key=seconds)

    turns = {fix.s: random.Random(fix.s).random() for fix in scene.fixes}
    shuffled = sorted(scene.fixes, key=lambda fix: turns[fix.s])
    assert fences_over(tmp_path, scene.zones, shuffled, *flags, "--parallelism", 4).events == events
