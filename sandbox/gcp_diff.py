"""How the stand-in provider compares a resource's state with its inputs, as pulumi-gcp does."""

import copy
import json
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from sandbox import gcp_resources as gcp
from sandbox.api import Json

Path = tuple[str, ...]


def planned(kind: str, state: Json, inputs: Json, ignored: Iterable[str]) -> Json:
    """The state that the inputs ask for. They must include the outputs that Google fills in."""
    wanted = gcp.canonical(kind, inputs)
    left_out = [path for path in gcp.kept(kind) if _get(wanted, _parsed(path)) is None]
    return with_values(wanted, state, map(_parsed, (*left_out, *ignored)))


def changes(old: Any, new: Any, path: Path = ()) -> Iterator[Path]:
    """The deepest paths that differ. As in Terraform, a zero value is the same as none."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old | new):
            yield from changes(old.get(key), new.get(key), (*path, key))
    elif (old or None) != (new or None):
        yield path


def with_values(base: Json, source: Json, paths: Iterable[Path]) -> Json:
    """A copy of `base` that agrees with `source` at the paths. A block that is unknown as a whole stays so."""
    result = copy.deepcopy(base)
    for *parents, last in paths:
        if any(_get(result, tuple(parents[: depth + 1])) == gcp.UNKNOWN for depth in range(len(parents))):
            continue
        if (value := _get(source, (*parents, last))) is not None:
            reduce(lambda block, key: block.setdefault(key, {}), parents, result)[last] = copy.deepcopy(value)
        elif block := _get(result, tuple(parents)):
            block.pop(last, None)
    return result


def detailed_diff(kind: str, state: Json, wanted: Json) -> dict[str, str]:
    """For each changed property path, the name of Pulumi's PropertyDiff.Kind."""
    forcing = [_parsed(path) for path in gcp.replacements(kind, state, wanted)]
    found = {}
    for path in changes(state, wanted):
        change = "ADD" if _get(state, path) is None else "DELETE" if _get(wanted, path) is None else "UPDATE"
        replaces = any(path[: len(other)] == other[: len(path)] for other in forcing)
        spelt = "".join(f".{key}" if key.isidentifier() else f"[{json.dumps(key)}]" for key in path)
        found[spelt.removeprefix(".")] = change + "_REPLACE" * replaces
    return found


def _parsed(path: str) -> Path:
    return tuple(path.split("."))


def _get(value: Any, path: Path) -> Any:
    return reduce(lambda block, key: block.get(key) if isinstance(block, dict) else None, path, value)
