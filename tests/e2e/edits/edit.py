"""One edit of the busy stack's file, with the outcome that it must have."""

import copy
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import yaml

HERE = Path(__file__).parent
STACK = "busy"
GONE = object()
"""As a value, removes the key."""
_SCHEMA = json.loads((HERE.parents[2] / "stack.schema.json").read_text())


@dataclass(frozen=True)
class Edit:
    path: str
    """Keys and list positions, joined by dots. The position `+` appends."""
    value: object
    words: tuple = ()
    """What its refusal must say. With none, it must be applied."""
    also: dict = field(default_factory=dict)
    """Further values that the same edit needs in order to be valid."""
    given: dict = field(default_factory=dict)
    """Values that are applied before it."""
    adopted: bool = False
    """It is made to the stack that reaches its cluster by a kubeconfig."""
    offline: bool = False
    """The plan refuses it without a look at the cluster, because the key has no other valid value."""

    def __str__(self):
        shown = (
            "removed" if self.value is GONE else self.value if isinstance(self.value, str) else json.dumps(self.value)
        )
        return f"{self.path}={shown[:48]}" + " (adopted)" * self.adopted + " (refused)" * bool(self.words)

    @property
    def values(self):
        return {self.path: self.value, **self.also}

    @property
    def keys(self):
        """The schema's keys on the way to the edited value."""
        node, found = _top_level(), [""]
        for step in self.path.split("."):
            below = dict(_children(node))
            name = next(name for name in (f".{step}", ".NAME", "[]") if name in below)
            node = below[name]
            found.append(found[-1] + name)
        return {key.lstrip(".") for key in found[1:]}


def applied(path, value, **more):
    return Edit(path, value, **more)


def refused(path, value, first, *words, **more):
    return Edit(path, value, (first, *words), **more)


def _bare(keys):
    return {key.partition(":")[2]: value for key, value in keys.items()}


def base(adopted=False):
    config = _bare(yaml.safe_load((HERE / "project" / f"Pulumi.{STACK}.yaml").read_text())["config"])
    by_kubeconfig = {"name": config["cluster"]["name"], "kubeconfig": "../kubeconfig"}
    without_cloud = {"cluster": by_kubeconfig, "project": GONE, "node_pools": GONE, "teams.vision.buckets": GONE}
    return edited(config, without_cloud) if adopted else config


def lay_out(folder):
    """Puts the files that the stack and its edits name in the folder."""
    shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)
    shutil.copytree(HERE.parent / "chart", folder / "chart")
    shutil.copytree(HERE.parent / "chart", folder / "moved-chart")
    shutil.copy(folder / "volume.yaml.tftpl", folder / "moved.yaml.tftpl")


def edited(config, *changes):
    config = copy.deepcopy(config)
    for path, value in (each for change in changes for each in change.items()):
        *parents, last = path.split(".")
        holder = config
        for step in parents:
            holder = holder[int(step)] if isinstance(holder, list) else holder.setdefault(step, {})
        if last == "+":
            holder.append(copy.deepcopy(value))
        elif value is GONE:
            del holder[int(last) if isinstance(holder, list) else last]
        else:
            holder[int(last) if isinstance(holder, list) else last] = copy.deepcopy(value)
    return config


def schema_keys(node=None, path=""):
    """Every key of the stack file, as `teams.NAME.buckets[].access`."""
    for name, child in _children(node or _top_level()):
        if name not in (".NAME", "[]"):
            yield (path + name).lstrip(".")
        yield from schema_keys(child or {"type": "any"}, path + name)


def _top_level():
    return {"properties": _bare(_SCHEMA["properties"]["config"]["properties"])}


def _children(node):
    if not isinstance(node, dict):
        return
    if (name := node.get("$ref", "").rpartition("/")[2]) not in ("", "Secret"):
        yield from _children(_SCHEMA["definitions"][name])
    for choice in (*node.get("anyOf", ()), *node.get("allOf", ()), *node.get("oneOf", ())):
        yield from _children(choice)
    yield from ((f".{name}", child) for name, child in node.get("properties", {}).items())
    for entry in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
        if entry:
            yield ".NAME", entry
    if "items" in node:
        yield "[]", node["items"]
