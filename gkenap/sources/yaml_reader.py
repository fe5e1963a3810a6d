"""Builds plain JSON data from libyaml's events, within the limits.

PyYAML's own loaders recurse in C, share aliased objects, keep the last of two equal keys, and resolve scalars their
own way. Messages from here never quote a value, which may be a secret.
"""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from gkenap.errors import Problem, Refused
from gkenap.sources import limits
from gkenap.sources.files import too_large
from gkenap.sources.scalars import Dialect, Scalar, through_json

_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {_TAG + "bool": bool, _TAG + "int": int, _TAG + "float": float, _TAG + "null": type(None)}


@dataclass(frozen=True)
class Parsed:
    """One document that is not empty."""

    value: Any
    line: int
    item_lines: dict[int, int]
    """The line of each mapping in a list named `items`, by the mapping's `id`."""


@dataclass(frozen=True)
class _Anchored:
    value: Any
    values: int
    characters: int


def read_yaml(text: str, origin: str, dialect: Dialect) -> list[Parsed]:
    if len(text) > limits.MAX_FILE_BYTES:
        raise too_large(origin)
    # A lone surrogate is passed on, so that libyaml reports its position like that of any other bad character.
    data = text.encode(errors="surrogatepass")
    try:
        return list(_Reader(data, origin, dialect).documents())
    except yaml.MarkedYAMLError as error:
        # Some builds of libyaml have a limit of their own, and reach it while they look ahead.
        if error.problem_mark and "nesting depth" in str(error.problem):
            raise too_deep(f"{origin}:{error.problem_mark.line + 1}") from None
        raise Refused(_syntax_problem(error, text, origin)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        rule = "has a character that YAML does not allow"
        raise Refused(Problem(f"{origin}:{line}", rule, "remove it, and save the file as UTF-8")) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, origin: str) -> Problem:
    line = error.problem_mark.line if error.problem_mark else 0
    rule = f"is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        rule += f" ({error.context}, from line {error.context_mark.line + 1})"
    content = "".join(text.split("\n", line + 1)[line : line + 1])
    indent = content[: len(content) - len(content.lstrip())]
    fix = "indent with spaces, not tabs" if "\t" in indent else "check the indentation and the quotes"
    return Problem(f"{origin}:{line + 1}", rule, fix)


def too_deep(where: str) -> Refused:
    return Refused(Problem(where, f"is nested more than {limits.MAX_DEPTH} levels deep"))


def too_many_values(where: str) -> Refused:
    return Refused(Problem(where, f"has more than {limits.MAX_VALUES:,} keys and values", "split the file up"))


class _Reader:
    def __init__(self, data: bytes, origin: str, dialect: Dialect) -> None:
        self.next: Any = yaml.CBaseLoader(data).get_event
        self.origin = origin
        self.dialect = dialect
        self.anchors: dict[str, _Anchored | None] = {}
        self.item_lines: dict[int, int] = {}
        self.values = self.characters = self.aliased = 0

    def documents(self) -> Iterator[Parsed]:
        self.next()
        while type(self.next()) is yaml.DocumentStartEvent:
            self.anchors, self.item_lines = {}, {}
            event = self.next()
            value = self.value(event, 0)
            self.next()
            if value is not None:
                yield Parsed(value, event.start_mark.line + 1, self.item_lines)

    def where(self, event: Any) -> str:
        return f"{self.origin}:{event.start_mark.line + 1}"

    def refuse(self, event: Any, rule: str, fix: str = "") -> Refused:
        return Refused(Problem(self.where(event), rule, fix))

    def value(self, event: Any, depth: int, under: str = "") -> Any:
        value = self.node(event, depth, under)
        return through_json(value) if type(value) in (int, float) else value

    def node(self, event: Any, depth: int, under: str = "") -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        anchor, values, characters = event.anchor, self.values, self.characters
        if anchor:
            self.anchors[anchor] = None
        self.values += 1
        if self.values > limits.MAX_VALUES:
            raise too_many_values(self.where(event))
        value: Any
        if kind is yaml.ScalarEvent:
            value = self.scalar(event)
        elif depth >= limits.MAX_DEPTH:
            raise too_deep(self.where(event))
        elif kind is yaml.MappingStartEvent:
            value = self.mapping(depth + 1)
        else:
            value = self.sequence(depth + 1, under)
        # If the name was given again further in, that later use is the one that aliases mean.
        if anchor and self.anchors[anchor] is None:
            self.anchors[anchor] = _Anchored(value, self.values - values, self.characters - characters)
        return value

    def scalar(self, event: Any) -> Scalar:
        text: str = event.value
        self.characters += len(text)
        if event.tag:
            value = self.tagged(event)
        elif event.style:
            return text
        else:
            value = self.dialect.resolve(text)
        if type(value) is float and not math.isfinite(value):
            raise self.refuse(event, "JSON has no infinity and no NaN", "quote the value if it is text")
        return value

    def tagged(self, event: Any) -> Scalar:
        text: str = event.value
        if event.tag == _TAG + "binary":
            try:
                return base64.b64decode(text.replace("\n", ""), validate=True).decode()
            except ValueError:
                raise self.refuse(event, "a !!binary value must be base64 of UTF-8 text", "remove the tag") from None
        if (wanted := _TAGGED_TYPES.get(event.tag)) is None:
            return text
        value = self.dialect.resolve(text)
        if wanted is float and type(value) is int:
            return float(value)
        if type(value) is not wanted:
            raise self.refuse(event, f"the value does not fit its tag !!{event.tag.removeprefix(_TAG)}")
        return value

    def sequence(self, depth: int, under: str) -> list[Any]:
        items = []
        while type(event := self.next()) is not yaml.SequenceEndEvent:
            items.append(item := self.value(event, depth))
            if under == "items" and type(item) is dict:
                self.item_lines[id(item)] = event.start_mark.line + 1
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        written: dict[str, Any] = {}
        while type(event := self.next()) is not yaml.MappingEndEvent:
            key = self.node(event, depth)
            if key == "<<" and type(event) is yaml.ScalarEvent and (event.implicit[0] or event.tag == _TAG + "merge"):
                self.merge(result, event, depth)
                continue
            if type(key) is not str:
                key = self.key(key, event)
            if key in written:
                rule = f"the key {key!r} appears twice, first on line {written[key].line + 1}"
                raise self.refuse(event, rule, "keep one, or put `---` between two documents")
            written[key] = event.start_mark
            result[key] = self.value(self.next(), depth, key)
        return result

    def key(self, key: Any, event: Any) -> str:
        if key is None:
            raise self.refuse(event, "a key cannot be null", "quote it")
        if isinstance(key, dict | list):
            raise self.refuse(event, "a key cannot be a list or a mapping", "quote text that starts with `{{`")
        return self.dialect.key(key)

    def merge(self, result: dict[str, Any], event: Any, depth: int) -> None:
        value = self.node(self.next(), depth)
        merged: dict[str, Any] = {}
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self.refuse(event, "`<<` takes a mapping or a list of mappings")
            for key, item in source.items():
                merged.setdefault(key, item)
        for key, item in merged.items():
            if self.dialect.merge_overrides or key not in result:
                result[key] = item

    def alias(self, event: Any, depth: int) -> Any:
        if (anchored := self.anchors.get(event.anchor)) is None:
            rule = "the alias names no anchor that ends before it in this document"
            raise self.refuse(event, rule, "quote text that starts with `*`")
        # Counted before the copy is made, so that a bomb never goes off.
        self.values += anchored.values
        self.aliased += anchored.values
        self.characters += anchored.characters
        if self.aliased > limits.MAX_ALIASED_VALUES or self.characters > limits.MAX_FILE_BYTES:
            size = f"{limits.MAX_ALIASED_VALUES:,} values or {limits.MAX_FILE_BYTES // limits.MIB} MiB"
            raise self.refuse(event, f"aliases expand to more than {size}", "use fewer aliases")
        return self.copy(anchored.value, event, depth)

    def copy(self, value: Any, event: Any, depth: int) -> Any:
        if not isinstance(value, dict | list):
            return value
        if depth >= limits.MAX_DEPTH:
            raise too_deep(self.where(event))
        if isinstance(value, list):
            return [self.copy(item, event, depth + 1) for item in value]
        return {key: self.copy(item, event, depth + 1) for key, item in value.items()}
