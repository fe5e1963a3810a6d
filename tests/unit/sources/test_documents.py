import json

import pytest

from gkenap.errors import Refused
from gkenap.sources import limits
from gkenap.sources.documents import read_documents

TEXTS = {
    "nothing": ("", []),
    "empty documents": ("---\n# a\n---\na: 1\n---\n", [{"a": 1}]),
    "several commands' JSON": ('{"a": 1}\n[]\n[{"b": 2}]{}', [{"a": 1}, [], [{"b": 2}], {}]),
    "JSON with a BOM, CRLF and tabs": ('\ufeff{\r\n\t"a": "\\ud83d\\ude00\\/"\r\n}\r\n', [{"a": "😀/"}]),
    "half a surrogate pair": (r'["\ud83d", "\\ud83d"]', [["\ufffd", r"\ud83d"]]),
    "JSON whose text looks like YAML": (r'{"a": "\"\n---\n# b, }"} {}', [{"a": '"\n---\n# b, }'}, {}]),
    "flow YAML": ("{a: on}", [{"a": True}]),
    "JSON but for unquoted text": ('{"a": 1 2}', [{"a": "1 2"}]),
    "JSON but for an octal number": ('{"a": 010}', [{"a": 8}]),
    "JSON but for a number as a key": ('{80: "a"}', [{"80": "a"}]),
    "JSON but for a last comma": ('{"a": [1,],}', [{"a": [1]}]),
    "JSON but for a missing value": ('{"a": }', [{"a": None}]),
    "JSON but for a comment": ('{"a": 1} # {}', [{"a": 1}]),
    "JSON, then YAML": ('{"a": 1}\n---\nb: {}', [{"a": 1}, {"b": {}}]),
}


@pytest.mark.parametrize(("text", "expected"), TEXTS.values(), ids=TEXTS)
def test_documents(text, expected):
    assert read_documents(text.encode(), "f") == expected


def test_a_long_listing_is_limited_by_its_size_alone(monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 50)
    listing = {"items": [{"a": 1}] * 50}
    assert read_documents(json.dumps(listing).encode() * 2, "f") == [listing, listing]


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1,\n"b" 2}', "f:2: is not valid JSON"), ("{a: 1", "not valid YAML")]
)
def test_a_broken_text_gets_one_readers_complaint(text, message):
    with pytest.raises(Refused, match=message) as caught:
        read_documents(text.encode(), "f")
    assert len(caught.value.problems) == 1
