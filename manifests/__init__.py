"""The YAML that gkenap ships: its own Kubernetes objects, and the add-ons' pins and values."""

from pathlib import Path
from typing import Any

import yaml


def shipped(name: str) -> list[dict[str, Any]]:
    """The documents of the file NAME.yaml in this folder, read anew, so that the caller may edit them."""
    return list(yaml.load_all(Path(__file__).with_name(f"{name}.yaml").read_bytes(), yaml.CSafeLoader))
