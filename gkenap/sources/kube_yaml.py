"""Reads Kubernetes manifests as kubectl does, and writes YAML that every reader agrees on."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from gkenap.errors import Problem, Refused, refuse_if
from gkenap.sources.json_reader import read_json
from gkenap.sources.scalars import KUBECTL
from gkenap.sources.yaml_reader import Parsed, read_yaml

_MAX_PROBLEMS = 50
_OPENS_AS_JSON = re.compile(r"\s*\{")
_ODD_BREAKS = re.compile("[\r\x85\u2028\u2029]")
_PYYAML: Any = yaml.resolver.Resolver()
_TYPE_NAMES = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "a mapping"}


@dataclass(frozen=True)
class Document:
    """One Kubernetes object."""

    body: dict[str, Any]
    origin: str
    """`file:line`"""


def parse_manifest(text: str, origin: str) -> list[Document]:
    """The objects in a YAML or JSON stream, with lists flattened. No two bodies share any part."""
    documents: list[Document] = []
    problems: list[Problem] = []
    for parsed in _read(text.removeprefix("\ufeff"), origin):
        for body, line in _flatten(parsed.value, parsed.line, parsed.item_lines):
            documents.append(Document(body, f"{origin}:{line}"))
            problems += _check(body, f"{origin}:{line}")
            if len(problems) >= _MAX_PROBLEMS:
                refuse_if([*problems[:_MAX_PROBLEMS], Problem(origin, "the rest of the file was not checked")])
    refuse_if(problems)
    return documents


def _read(text: str, origin: str) -> list[Parsed]:
    # kubectl ends every line that it reads, which gives a block scalar at the end of the file its newline.
    if not text.endswith("\n"):
        text += "\n"
    if not _OPENS_AS_JSON.match(text):
        return read_yaml(text, origin, KUBECTL)
    try:
        return read_json(text, origin)
    except json.JSONDecodeError as error:
        as_json = Problem(f"{origin}:{error.lineno}", f"is not valid JSON: {error.msg}")
    try:
        return read_yaml(text, origin, KUBECTL)
    except Refused as as_yaml:
        raise Refused(as_json, *as_yaml.problems) from None


def _flatten(body: Any, line: int, item_lines: dict[int, int]) -> Iterator[tuple[Any, int]]:
    kind = body.get("kind") if isinstance(body, dict) else None
    if not (isinstance(kind, str) and kind.endswith("List") and isinstance(body.get("items", 0), list | None)):
        yield body, line
        return
    for item in body["items"] or ():
        item_line = item_lines.get(id(item), line)
        # The API server leaves the type out of the items of a typed list, such as a ConfigMapList.
        if isinstance(item, dict) and kind != "List" and not item.get("kind") and not item.get("apiVersion"):
            item.update(apiVersion=body.get("apiVersion"), kind=kind.removesuffix("List"))
        yield from _flatten(item, item_line, item_lines)


def _type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def _not_text(where: str, field: str, value: Any) -> Problem:
    return Problem(where, f"{field} must be text, but YAML reads it as {_type_name(value)}", "put the value in quotes")


def _check(body: Any, where: str) -> Iterator[Problem]:
    if not isinstance(body, dict):
        rule = f"a Kubernetes object must be a mapping, not {_type_name(body)}"
        yield Problem(where, rule, "give each object apiVersion, kind and metadata, with `---` between objects")
        return
    metadata = body.get("metadata") or {}
    if not isinstance(metadata, dict):
        yield Problem(where, f"metadata must be a mapping, not {_type_name(metadata)}")
        return
    required = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": metadata.get("name")}
    if missing := [field for field, value in required.items() if value in (None, "")]:
        fix = "every object needs apiVersion, kind and metadata.name"
        if "generateName" in metadata:
            fix += "; with only generateName, it could not be found again"
        yield Problem(where, f"the object has no {' and no '.join(missing)}", fix)
    for field, value in {**required, "metadata.namespace": metadata.get("namespace")}.items():
        if not isinstance(value, str | None):
            yield _not_text(where, field, value)
    for field in ("labels", "annotations"):
        entries = metadata.get(field)
        if not isinstance(entries, dict | None):
            yield Problem(where, f"metadata.{field} must be a mapping, not {_type_name(entries)}")
            continue
        for key, value in (entries or {}).items():
            if not isinstance(value, str):
                yield _not_text(where, f"metadata.{field}[{key!r}]", value)


def dump_manifests(bodies: Iterable[dict[str, Any]]) -> str:
    """A YAML stream that kubectl, PyYAML and `parse_manifest` all read back as the same data."""
    text: str = yaml.emit(_stream(bodies), Dumper=yaml.CDumper, allow_unicode=True, width=2**30)
    return text


def _stream(bodies: Iterable[dict[str, Any]]) -> Iterator[yaml.Event]:
    yield yaml.StreamStartEvent()
    for body in bodies:
        events: list[yaml.Event] = [yaml.DocumentStartEvent(explicit=False)]
        _add_events(body, events)
        yield from events
        yield yaml.DocumentEndEvent(explicit=False)
    yield yaml.StreamEndEvent()


def _add_events(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, dict):
        events.append(yaml.MappingStartEvent(None, None, True, flow_style=False))
        for key, item in value.items():
            _add_events(key, events)
            _add_events(item, events)
        events.append(yaml.MappingEndEvent())
    elif isinstance(value, list | tuple):
        events.append(yaml.SequenceStartEvent(None, None, True, flow_style=False))
        for item in value:
            _add_events(item, events)
        events.append(yaml.SequenceEndEvent())
    elif isinstance(value, str):
        # libyaml's binding takes no subclass of str, such as an enum member.
        events.append(yaml.ScalarEvent(None, None, (True, True), str.__str__(value), style=_style(value)))
    else:
        text = json.dumps(value, allow_nan=False)
        if isinstance(value, float) and "." not in text:
            text = text.replace("e", ".0e")  # PyYAML sees no float without a point.
        events.append(yaml.ScalarEvent(None, None, (True, True), text))


def _style(text: str) -> str | None:
    """The style to ask for. libyaml falls back to quotes by itself where the syntax needs them."""
    if _ODD_BREAKS.search(text):
        return '"'
    if "\n" in text:
        return "|"
    if not isinstance(KUBECTL.resolve(text), str):
        return '"'
    return None if _PYYAML.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str") else '"'
