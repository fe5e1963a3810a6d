"""A Profile that someone has edited is used or refused, and never ends in a traceback."""

import copy
import json
import random

import pytest

from gkenap import Job, Jobs, Refused, Target
from gkenap.profile import parse_profile
from tests.stacks import refusal
from tests.unit.cli.profiles import MIXED

pytestmark = pytest.mark.usefixtures("small_mirror")
DOCUMENT = MIXED.profile.to_dict()
HARDWARE = [
    {"compute_type": "g2-4", "num_nodes": 3},
    {"compute_type": "v5e-16"},
    {"compute_type": "n2-standard-16", "cpu": 2},
    {"cpu": 2},
    {"compute_class": "l4"},
    {"compute_class": "a100", "compute_type": "a2-highgpu-1g", "memory": "1Ti"},
    {"node_pool": "warm"},
]


def places(data, path=()):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*path, key)
        yield from places(value, (*path, key))


def edited(path, value):
    document = holder = copy.deepcopy(DOCUMENT)
    for key in path[:-1]:
        holder = holder[key]
    if value == "removed":
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return document


def test_it_comes_back_the_same_from_json_and_from_pulumis_floats():
    floats = json.loads(json.dumps(DOCUMENT), parse_int=float)
    assert parse_profile(json.dumps(DOCUMENT), "file") == parse_profile(floats, "output") == MIXED.profile
    assert json.dumps(parse_profile(floats, "output").to_dict()["flavors"]) == json.dumps(DOCUMENT["flavors"])


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        (
            ("flavors", "warm", "machines"),
            ["no-such"],
            "the flavor warm has another name, or machines that are not known",
        ),
        (("flavors", "warm", "name"), "cold", "the flavor warm has another name"),
        (("flavors", "warm"), "removed", "team speech has a quota of a flavor that is not there"),
        (
            ("machines", "g2-standard-4", "accelerator_count"),
            0,
            "the machine g2-standard-4 has another name, or no size",
        ),
    ],
)
def test_parts_that_do_not_fit_together_are_named(path, value, expected):
    assert expected in refusal(parse_profile, edited(path, value), "profile.json")


@pytest.mark.parametrize("seed", range(2))
def test_any_one_edit_is_used_or_refused(seed):
    rng, outcomes = random.Random(seed), set()
    for path in rng.sample(list(places(DOCUMENT)), 60):
        document = edited(path, rng.choice(["removed", None, 0, -1, "x", "", [], {}, 1.5]))
        for hardware in HARDWARE:
            try:
                jobs = Jobs(Target(profile=parse_profile(document, "profile.json")))
                jobs.check(Job(name="job", image="image", command="true", team="vision", **hardware))
                outcomes.add("used")
            except Refused:
                outcomes.add("refused")
    assert outcomes == {"used", "refused"}
