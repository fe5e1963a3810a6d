"""Reads a stack file, a job file or a blueprint into the values that Pulumi would give the program."""

from pathlib import Path
from typing import Any

from gkenap.errors import Problem, Refused
from gkenap.sources.files import decode, read_bytes
from gkenap.sources.scalars import PULUMI, Dialect
from gkenap.sources.yaml_reader import read_yaml


def load_settings(path: Path, dialect: Dialect = PULUMI) -> dict[str, Any]:
    """The file's one mapping. A whole float such as `2.0` is an integer, because Pulumi hands values over as JSON."""
    origin = str(path)
    documents = read_yaml(decode(read_bytes(path, origin), origin), origin, dialect)
    if not documents:
        return {}
    if len(documents) > 1:
        rule = "a second YAML document starts here, and the file may have only one"
        raise Refused(Problem(f"{origin}:{documents[1].line}", rule, "remove the `---` above this line"))
    settings = documents[0].value
    if not isinstance(settings, dict):
        rule = f"the file must hold a mapping, not {'a list' if isinstance(settings, list) else 'a single value'}"
        raise Refused(Problem(f"{origin}:{documents[0].line}", rule, "write `key: value` lines"))
    return settings
