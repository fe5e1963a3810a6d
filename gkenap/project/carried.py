"""The result of a blueprint's import. Each setting is taken or listed as left, so none is dropped in silence."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gkenap.project.expressions import Resolver, Unresolved

NO_EQUIVALENT = "has no equivalent"


@dataclass
class ImportResult:
    """The outcome of importing a blueprint: the config and files that came over, and what was left behind."""

    config: dict[str, Any] = field(default_factory=dict)
    """The settings, in the shape of a StackConfig but not yet validated."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The files that the config names, by their path in the project."""
    left: dict[str, str] = field(default_factory=dict)
    """Each part of the blueprint that was not carried over, and why."""
    notes: list[str] = field(default_factory=list)
    """Where the stack does something that the blueprint did not ask for."""

    def leave(self, where: str, reason: str) -> None:
        self.left[where] = reason


class Settings:
    """One mapping of a blueprint, from which keys are taken. `close` lists whatever remains, here and below."""

    def __init__(self, values: Any, where: str, resolver: Resolver, carried: ImportResult) -> None:
        self.where = where
        self.resolver = resolver
        self.carried = carried
        self._children: list[Settings] = []
        self._inherited: dict[str, str] = {}
        values = self._opened(values, where, dict) or {}
        self._values = {key: value for key, value in values.items() if value is not None}
        self._nulls = [key for key in values if key not in self._values]

    def __contains__(self, key: str) -> bool:
        return key in self._values or key in self._inherited

    def inherit(self) -> None:
        """Fill each unset input from the deployment variable of the same name, as Toolkit does."""
        names = self.resolver.variables.keys() - self._values.keys()
        self._inherited = {name: f"$(vars.{name})" for name in names}

    def take(self, key: str, default: Any = None) -> Any:
        """The resolved value. One that cannot be resolved is listed, and gives None, never the default."""
        if key not in self:
            return default
        try:
            return self.resolver.resolve(self._pop(key))
        except Unresolved as why:
            self.leave(key, str(why))
            return None

    def take_all(self, keys: Container[str]) -> dict[str, Any]:
        """The resolved values of those of the keys that are set, in the blueprint's order."""
        taken = {key: self.take(key) for key in list(self._values) if key in keys}
        return {key: value for key, value in taken.items() if value is not None}

    def take_data(self, key: str) -> dict[str, Any]:
        """A mapping whose keys are the user's own, and in which null is a value like any other."""
        section = self.section(key)
        return section.take_all(set(section._values)) | dict.fromkeys(section._nulls)

    def take_switch(self, key: str, default: bool) -> bool | None:
        """The value as a boolean. One that is not a boolean is listed as left, and gives None."""
        value = self.take(key, default)
        try:
            return None if value is None else TypeAdapter(bool).validate_python(value)
        except ValidationError:
            self.leave(key, "must be true or false")
            return None

    def section(self, key: str) -> "Settings":
        return self._child(self._pop(key), f"{self.where}.{key}")

    def entries(self, key: str) -> list["Settings"]:
        where = f"{self.where}.{key}"
        entries = self._opened(self._pop(key), where, list) or []
        return [self._child(entry, f"{where}[{index}]") for index, entry in enumerate(entries)]

    def leave(self, key: str, reason: str) -> None:
        self._pop(key)
        self.carried.leave(f"{self.where}.{key}", reason)

    def leave_whole(self, reason: str) -> None:
        """List this whole mapping as left, in place of each of its keys."""
        self._values.clear()
        self.carried.left.setdefault(self.where, reason)

    def close(self, reasons: Mapping[str, str]) -> None:
        """List every key that was not taken, here and below, with its reason from `reasons`."""
        for child in self._children:
            child.close(reasons)
        for key in list(self._values):
            self.leave(key, reasons.get(key, NO_EQUIVALENT))

    def _pop(self, key: str) -> Any:
        return self._values.pop(key, self._inherited.pop(key, None))

    def _child(self, values: Any, where: str) -> "Settings":
        self._children.append(Settings(values, where, self.resolver, self.carried))
        return self._children[-1]

    def _opened(self, value: Any, where: str, kind: type) -> Any:
        value = self.resolver.follow(value)
        try:
            if isinstance(value, str):
                value = _escaped(self.resolver.resolve(value))
        except Unresolved as why:
            self.carried.leave(where, str(why))
            return None
        if value is None or isinstance(value, kind):
            return value
        self.carried.leave(where, f"must be a {'mapping' if kind is dict else 'list'}")
        return None


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    """The mapping without its nulls and empty mappings, so that the stack file names only what was set."""
    return {key: value for key, value in values.items() if value is not None and value != {}}


def _escaped(value: Any) -> Any:
    """A resolved value, made safe to resolve again."""
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return value.replace("$(", "\\$(") if isinstance(value, str) else value
