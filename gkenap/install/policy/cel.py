"""Writes data and messages in CEL, the language of admission policies."""

import json
import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\$\{((?:[^{}]|\{[^{}]*\})*)\}")


def literal(value: object) -> str:
    """The CEL for JSON data. Kubernetes wants a list's or a map's values of one type, so mixed ones are `dyn`."""
    if not isinstance(value, Mapping | list):
        return json.dumps(value)
    members = list(value.values() if isinstance(value, Mapping) else value)
    form = "{}" if len(set(map(_type_of, members))) < 2 else "dyn({})"
    written = [form.format(literal(member)) for member in members]
    if isinstance(value, list):
        return f"[{','.join(written)}]"
    return "{" + ",".join(f"{json.dumps(key)}:{each}" for key, each in zip(value, written, strict=True)) + "}"


def _type_of(value: object) -> object:
    if not isinstance(value, Mapping | list):
        return type(value)
    types = set(map(_type_of, value.values() if isinstance(value, Mapping) else value))
    return type(value), types.pop() if len(types) == 1 else len(types) > 1


def message(text: str) -> str:
    """The CEL for a text in which each `${...}` is an expression."""
    parts = _PLACEHOLDER.split(text)
    return " + ".join(f"string({part})" if index % 2 else json.dumps(part) for index, part in enumerate(parts) if part)
