"""The documents in a text of YAML or JSON, as kubectl reads them."""

import re
from typing import Any

from gkenap.sources import limits
from gkenap.sources.files import decode, too_large, too_many_values
from gkenap.sources.json_reader import read_json
from gkenap.sources.scalars import KUBECTL
from gkenap.sources.yaml_reader import Parsed, read_yaml

# YAML may open with a brace too, so a text counts as JSON only if it has nothing but JSON's tokens. JSON cannot be left
# to the YAML reader, which knows no surrogate pairs and needs `---` between documents.
_JSON = re.compile(
    r"""
    (?= \s*+ [{\[] )
    (?: [ \t\r\n]*+
        (?: " [^"\\\x00-\x1f]*+ (?: \\["\\/bfnrtu] [^"\\\x00-\x1f]*+ )*+ "
          | [:,] (?! \s*+ [,}\]] )      # Only YAML may leave a value out.
          | [{}\[\]]
          | (?: -?(?:0|[1-9][0-9]*+) (?:\.[0-9]++)? (?:[eE][-+]?[0-9]++)? | true | false | null | NaN | -?Infinity )
            (?= \s*+ [,}\]] )           # Otherwise it is a key, or the start of unquoted text.
        )
    )++
    (?<= [}\]] ) [ \t\r\n]*+
    """,
    re.VERBOSE,
)


def read_documents(data: bytes, origin: str) -> list[Any]:
    """The value of each document that is not empty. JSON is limited by size alone, as a cluster's listing is long."""
    return [parsed.value for parsed in parse_documents(decode(data, origin), origin, count_json_values=False)]


def parse_documents(text: str, origin: str, *, count_json_values: bool = True) -> list[Parsed]:
    """Each document that is not empty, with its line."""
    if len(text) > limits.MAX_FILE_BYTES:
        raise too_large(origin)
    text = text.removeprefix("\ufeff")
    if not _JSON.fullmatch(text):
        # kubectl ends every line that it reads, which gives a block scalar at the end of the file its newline.
        return read_yaml(text if text.endswith("\n") else text + "\n", origin, KUBECTL)
    # The decoder cannot be stopped midway, so estimate from the punctuation what it would build.
    if count_json_values and sum(map(text.count, ",:[{")) > limits.MAX_VALUES:
        raise too_many_values(origin)
    return read_json(text, origin)
