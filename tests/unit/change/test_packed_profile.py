"""The Profile as the stack's output has it."""

import base64
import json
import zlib
from dataclasses import replace

import pytest

from gkenap.profile import Connection, parse_profile
from tests.stacks import plan, refusal


def packed(data):
    return {"format": 2, "packed": base64.b64encode(data).decode()}


def test_a_packed_profile_opens_whole_in_every_form_that_pulumi_gives():
    profile = replace(plan(teams={"vision": {}}).profile, connection=Connection("https://gke.invalid"))
    output = profile.packed()
    for form in (output, json.dumps(output), {"profile": output, "location": "us-central1"}, output | {"format": 2.0}):
        assert parse_profile(form, "the output") == profile


@pytest.mark.parametrize(
    "document",
    [
        {"format": 2, "packed": "?"},
        {"format": 2, "packed": None},
        packed(b"not compressed"),
        packed(zlib.compress(b'{"format": 1, "cluster": {"name": "ml"}}')[:-12]),
        packed(zlib.compress(b"[]")),
        packed(zlib.compress(b"\xff")),
    ],
    ids=["not base64", "no text", "not zlib", "cut short", "not an object", "not UTF-8"],
)
def test_a_damaged_one_is_refused(document):
    assert "profile.json: is not a gkenap Profile" in refusal(parse_profile, document, "profile.json")


def test_a_later_format_inside_asks_for_an_upgrade():
    assert "upgrade gkenap" in refusal(parse_profile, packed(zlib.compress(b'{"format": 3}')), "profile.json")
