"""What an unquoted YAML scalar means to the two Go libraries that matter here.

kubectl reads YAML with go-yaml v2 and Pulumi with v3. Both then pass the data on as JSON. PyYAML agrees with neither:
it reads `1e3` as text, `1:30` as 90 and `2024-01-01` as a date.
"""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

Scalar = str | int | float | bool | None

_NUMBER_STARTS = frozenset("+-.0123456789")
_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0[oO]?([0-7]+)|(0|[1-9][0-9]{0,19}))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]++(?:_[0-9]++)*+(?:[eE][-+]?[0-9]++(?:_[0-9]++)*+)?")


def _spellings(value: Scalar, *words: str) -> dict[str, Scalar]:
    return {spelling: value for word in words for spelling in (word, word.title(), word.upper())}


_CORE_WORDS = {
    **_spellings(None, "", "~", "null"),
    **_spellings(True, "true"),
    **_spellings(False, "false"),
    **_spellings(math.inf, ".inf", "+.inf"),
    **_spellings(-math.inf, "-.inf"),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}


@dataclass(frozen=True)
class Dialect:
    words: Mapping[str, Scalar]
    merge_overrides: bool
    """Whether `<<` replaces the keys written above it."""
    short_float_keys: bool
    """Whether a float that is used as a key is rounded to 32 bits."""
    inner_sign: re.Pattern[str]
    """Go takes a sign after some base prefixes too, as in `0b-1`."""
    number_starts: frozenset[str] = _NUMBER_STARTS

    def resolve(self, text: str) -> Scalar:
        if text in self.words:
            return self.words[text]
        return _number(text, self.inner_sign) if text[0] in self.number_starts else text

    def key(self, value: str | int | float) -> str:
        """JSON keys are text, so other scalars are spelled as Go prints them."""
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, float):
            return _float_key(value, self.short_float_keys)
        return str(value)


PULUMI = Dialect(_CORE_WORDS, merge_overrides=False, short_float_keys=False, inner_sign=re.compile(r"^(0[bo])([-+])"))
# For job files: a variable or an argument such as `010` or `1e-3` must reach the job as it was typed.
AS_TYPED = replace(PULUMI, words={"": None, "~": None, "null": None}, number_starts=frozenset())
KUBECTL = Dialect(
    {**_CORE_WORDS, **_spellings(True, "y", "yes", "on"), **_spellings(False, "n", "no", "off")},
    merge_overrides=True,
    short_float_keys=True,
    inner_sign=re.compile(r"^(0b)([-+])"),
)


def through_json(number: int | float) -> int | float:
    """A finite number after a trip through Go's JSON: an integer if it is whole and fits 64 bits, else a float."""
    if isinstance(number, float) and number.is_integer():
        whole = int(Decimal(repr(number)))
        return whole if -(2**63) <= whole < 2**63 else number
    return number if -(2**63) <= number < 2**63 else float(number)


def _number(text: str, inner_sign: re.Pattern[str]) -> Scalar:
    if len(text) < 19 and text[0] != "0" and text.isascii() and text.isdigit():
        return int(text)
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(inner_sign.sub(r"\2\1", digits)):
        sign, *forms = match.groups()
        size = next(int(form, base) for form, base in zip(forms, (16, 2, 8, 10), strict=True) if form)
        value = -size if sign == "-" else size
        if -(2**63) <= value < (2**63 if sign else 2**64):
            return value
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        return real
    return text


def _float_key(value: float, short: bool) -> str:
    shortest = repr(value)
    if short and abs(value) < 3.4e38:
        bits = struct.pack("f", value)
        (rounded,) = struct.unpack("f", bits)
        attempts = (f"{rounded:.{places}e}" for places in range(9))
        shortest = next(attempt for attempt in attempts if struct.pack("f", float(attempt)) == bits)
    number = Decimal(shortest).normalize()
    exponent = number.adjusted()
    if -4 <= exponent < 6:
        return f"{number:f}"
    return f"{number.scaleb(-exponent):f}e{exponent:+03d}"
