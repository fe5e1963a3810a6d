"""The documents in a file of YAML or JSON."""

import json
from typing import Any

from gkenap.sources.files import decode
from gkenap.sources.json_reader import read_json
from gkenap.sources.scalars import KUBECTL
from gkenap.sources.yaml_reader import read_yaml, too_deep


def read_documents(data: bytes, origin: str) -> list[Any]:
    """The value of each document that is not empty, as kubectl reads it."""
    content = decode(data, origin)
    try:
        return [json.loads(content)]
    except RecursionError:
        raise too_deep(origin) from None
    except ValueError:
        pass
    try:
        # Several commands' JSON, one after the other.
        return [parsed.value for parsed in read_json(content, origin)]
    except ValueError:
        return [parsed.value for parsed in read_yaml(content, origin, KUBECTL)]
