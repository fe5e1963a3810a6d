"""Says what is wrong with a stack config, in the user's terms."""

import json
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from gkenap.config.model import KEY_PREFIX, SECRET_HOLDERS, StackConfig
from gkenap.errors import Problem, suggest

_NETWORK_KEYS = {
    "rdma": "set it on a class as a whole, or on one of the node_pools",
    "gpudirect": "set it on one of the node_pools, outside any class",
}
_REQUIRED_FIXES = {
    "autoprovisioning_max_count": "give the most GPUs or TPU chips (or machines, if it has none); there is no default",
    "autoprovisioning_machine_type": "name the machine type, as g2-standard-4; its accelerator is looked up",
    "cluster": "add `gkenap:cluster: {name: NAME, location: REGION}`",
}
_SHAPES = {
    "model_type": ("a mapping", "write `key: value` lines under it"),
    "dict_type": ("a mapping", "write `key: value` lines under it"),
    "list_type": ("a list", "start each entry with `- `"),
    "string_type": ("text", "put it in quotes, or after `|` if it has several lines"),
}
_FIXES = {
    "bool": "write true or false",
    "int": "write a whole number, with no unit",
    "float": "write a number, with no unit",
    "greater": "raise it",
    "less": "lower it",
    "literal": "use one of those",
}


def outside_config(settings: Iterable[str], file: str) -> Iterator[Problem]:
    """A problem for each config key at the top of a stack file, where Pulumi would ignore it."""
    for key in settings:
        if ":" in key or key.lower() in StackConfig.model_fields:
            yield Problem(f"{file}: {key}", "is outside `config:`, where nothing reads it", "indent it under `config:`")


def misspelt_prefixes(keys: Iterable[str]) -> Iterator[Problem]:
    """A problem for each of our keys whose prefix is nearly `gkenap:`. Other namespaces' keys are left alone."""
    for key in keys:
        prefix, _, name = key.lower().partition(":")
        is_near = get_close_matches(f"{prefix}:", [KEY_PREFIX], cutoff=0.8)
        if is_near and name in StackConfig.model_fields and not key.startswith(KEY_PREFIX):
            yield Problem(key, "is not a known key", f"did you mean {KEY_PREFIX}{name}?")


def field_problem(error: ErrorDetails, secret_keys: frozenset[str]) -> Problem:
    """One of pydantic's errors as a Problem, without the value if that may be a secret."""
    path = [part for part in error["loc"] if part != "[key]"]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if error["type"] == "extra_forbidden":
        if path[-1] in _NETWORK_KEYS and path[0] in ("compute_classes", "cluster_autoscaling"):
            return Problem(where, "is not a known key", _NETWORK_KEYS[str(path[-1])])
        return Problem(where, "is not a known key", suggest(str(path[-1]), _keys_at(path[:-1])))
    if error["type"] == "missing":
        return Problem(where, "is required", _REQUIRED_FIXES.get(str(path[-1]), "add it"))
    shape = _SHAPES.get(error["type"])
    # In the wrong shape, a manifest or a URL is still likely to hold a password.
    hidden = path and path[0] in (SECRET_HOLDERS if shape else secret_keys)
    value = "the value" if hidden else _shown(error["input"])
    if shape:
        return Problem(where, f"{value} must be {shape[0]}", shape[1])
    rule = error["msg"].removeprefix("Value error, ").replace("Input should", "must").partition(", unable to")[0]
    return Problem(where, f"{value} {rule}", _FIXES.get(error["type"].partition("_")[0], ""))


def _shown(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    # A character that cannot be seen is the likeliest fault, so it is shown as an escape.
    text = "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in text[:81])
    return text if len(text) <= 80 else text[:77] + "..."


def _keys_at(path: Sequence[str | int]) -> list[str]:
    model: type[BaseModel] = StackConfig
    parts = iter(path)
    for part in parts:
        annotation = model.model_fields[str(part)].annotation
        model = next(_models_in(annotation))
        if annotation is not model and get_args(annotation) != (model, type(None)):
            next(parts)  # A list's index, or a name.
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
