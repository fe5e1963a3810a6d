import pytest

from gkenap.errors import Refused
from gkenap.sources import limits
from gkenap.sources.settings_yaml import load_settings

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
ACCEPTED = {
    "empty": ("", {}),
    "comments only": ("# a\n", {}),
    "BOM, CRLF and a leading marker": ("\ufeff---\r\na: |\r\n  b\r\n", {"a": "b\n"}),
    "trailing empty documents": ("a: 1\n---\n# b\n---\n", {"a": 1}),
    "YAML 1.1 booleans are text": ("a: [on, yes, N, True]", {"a": ["on", "yes", "N", True]}),
    "numbers": ("a: [1.30, 2.0, 1e3, 0755, 0o17, 089, 1_000, 0x1F]", {"a": [1.3, 2, 1000, 493, 15, 89, 1000, 31]}),
    "near numbers": (
        "a: [2024-01-01, 1:30, 1.2.3, =, '1', !!str 2]",
        {"a": ["2024-01-01", "1:30", "1.2.3", "=", "1", "2"]},
    ),
    "keys are text": ("{1: a, true: b, 1.50: c, on: d}", {"1": "a", "true": "b", "1.5": "c", "on": "d"}),
    "a written key beats a merge": (
        "a: &a {k: 1, l: 1}\nb: {k: 2, <<: *a}",
        {"a": {"k": 1, "l": 1}, "b": {"k": 2, "l": 1}},
    ),
}
REFUSED = {
    "duplicate key": (b"a:\n  b: 1\n  b: 2\n", ":3: the key 'b' appears twice, first on line 2"),
    "second document": (b"a: 1\n---\nb: 2\n", ":3: a second YAML document"),
    "list": (b"\n- a\n", ":2: the file must hold a mapping, not a list"),
    "scalar": (b"a=1\n", ":1: the file must hold a mapping, not a single value"),
    "Latin-1": (b"\xef\xbb\xbfa: 1\n\xe9: 2\n", ":2: is not UTF-8"),
    "UTF-16": ("a: 1".encode("utf-16"), ":1: is not UTF-8"),
    "control character": (b"a: 1\nb: \x00\n", ":2: has a character"),
    "tab": (b"a:\n\tb: 1\n", "(?s):2: is not valid YAML.*not tabs"),
    "Markdown fence": (b"```yaml\na: 1\n```\n", "remove the lines of ```"),
    "no-break space": ("a:\xa01\nb: 2\n".encode(), "no-break spaces"),
    "a comment as in C": (b'// a\n{\n  "a": 1\n}', "start a comment with #"),
    "infinity": (b"a: .inf", ":1: JSON has no infinity"),
    "alias bomb": (BOMB.encode(), "aliases expand to more than"),
    "alias bomb of long text": (b"a: &a " + b"x" * 100_000 + b"\nb: [" + b"*a," * 400 + b"]", ":2: aliases expand"),
    "alias bomb of binary": (
        b"a: &a !!binary " + b"eHh4" * 250_000 + b"\nb: [" + b"*a," * 100_000 + b"]",
        "aliases expand",
    ),
    "deep flow nesting": (b"a: " + b"[" * 500_000, ":1: is nested more than"),
    "deep block nesting": (b"- " * 500_000, ":1: is nested more than"),
    "deep through an alias": (
        b"a: &a " + b"[" * 60 + b"]" * 60 + b"\nb: " + b"[" * 60 + b"*a" + b"]" * 60,
        ":1: is nested more",
    ),
}


@pytest.mark.parametrize(("text", "expected"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(tmp_path, text, expected):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    assert repr(load_settings(tmp_path / "a.yaml")) == repr(expected)


@pytest.mark.parametrize(("data", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(tmp_path, data, message):
    (tmp_path / "a.yaml").write_bytes(data)
    with pytest.raises(Refused, match=message) as caught:
        load_settings(tmp_path / "a.yaml")
    assert caught.value.problems[0].where.startswith(f"{tmp_path}/a.yaml:")


@pytest.mark.parametrize(("name", "message"), [("absent", "no such file"), (".", "cannot be read"), ("huge", "larger")])
def test_unreadable(tmp_path, name, message):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(Refused, match=message):
        load_settings(tmp_path / name)
