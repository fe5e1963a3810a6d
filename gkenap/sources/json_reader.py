"""Reads a stream of JSON objects, within the limits. YAML cannot: it has no surrogate pairs and needs `---`."""

import json
import math
import re
from typing import Any

from gkenap.errors import Problem, Refused
from gkenap.sources import limits
from gkenap.sources.files import too_large
from gkenap.sources.scalars import through_json
from gkenap.sources.yaml_reader import Parsed, too_deep, too_many_values

_CONTENT = re.compile(r"[^ \t\r\n]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_json(text: str, origin: str) -> list[Parsed]:
    """Raises JSONDecodeError for bad syntax, since text that opens with a brace may still be YAML."""
    if len(text) > limits.MAX_FILE_BYTES:
        raise too_large(origin)
    # The decoder cannot be stopped midway, so estimate from the punctuation what it would build.
    if sum(map(text.count, ",:[{")) > limits.MAX_VALUES:
        raise too_many_values(origin)
    # Objects come back as tuples of pairs, which keeps duplicate keys visible.
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_int=_integer)
    documents = []
    line, counted, end = 1, 0, 0
    while found := _CONTENT.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        where = f"{origin}:{line}"
        try:
            value, end = decoder.raw_decode(text, counted)
        except RecursionError:
            raise too_deep(where) from None
        if not isinstance(value, tuple):
            raise json.JSONDecodeError("Expecting an object", text, counted)
        documents.append(Parsed(_plain(value, where, 0), line, {}))
    return documents


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 else float(digits)


def _plain(value: Any, where: str, depth: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        if not math.isfinite(value):
            raise Refused(Problem(where, "JSON has no infinity and no NaN", "quote the value if it is text"))
        return through_json(value)
    if depth >= limits.MAX_DEPTH:
        raise too_deep(where)
    if isinstance(value, list):
        return [_plain(item, where, depth + 1) for item in value]
    result = {}
    for key, item in value:
        if key in result:
            raise Refused(Problem(where, f"the key {key!r} appears twice in one JSON object", "keep one"))
        result[_plain(key, where, depth)] = _plain(item, where, depth + 1)
    return result
