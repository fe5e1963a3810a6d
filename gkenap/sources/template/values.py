"""Terraform's values and the conversions between them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from typing import Any

from gkenap.sources import limits

# A Python tuple is the result of `range`. To Terraform it has another type than a variable's list, and never equals it.
Value = None | bool | Decimal | str | list["Value"] | tuple["Value", ...] | dict[str, "Value"]

_NUMERIC = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DIGITS = 400
_CHARACTERS_PER_STEP = 100


class TemplateError(Exception):
    """A fault in a template. A line of 0 is filled in by the nearest node that knows its own."""

    def __init__(self, rule: str, fix: str = "", line: int = 0) -> None:
        super().__init__(rule)
        self.rule, self.fix, self.line = rule, fix, line


class Runaway(TemplateError):
    """The error for a limit that was reached. Unlike others, it also counts in a branch that is not taken."""


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """A context that gives its line to any TemplateError that has none yet."""
    try:
        yield
    except TemplateError as error:
        error.line = error.line or line
        raise


class Budget:
    """The work that one template may cause."""

    def __init__(self) -> None:
        self.left = limits.MAX_TEMPLATE_STEPS

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            rule = f"the template takes more than {limits.MAX_TEMPLATE_STEPS:,} steps to render"
            raise Runaway(rule, "look for loops inside loops")

    def reserve(self, characters: int, so_far: int = 0) -> None:
        """Count text against the limits, before it is built."""
        if so_far + characters > limits.MAX_FILE_BYTES:
            raise Runaway(f"the template makes more than {limits.MAX_FILE_BYTES // limits.MIB} MiB of text")
        self.spend(characters // _CHARACTERS_PER_STEP)


def normalize(text: str) -> str:
    """The text in Unicode's composed form, in which Terraform keeps all text."""
    if text.isascii():
        return text
    if _SURROGATE.search(text):
        raise TemplateError("the text is not valid Unicode")
    return unicodedata.normalize("NFC", text)


def from_python(value: Any, name: str, depth: int = 0) -> Value:
    """The variable `name` as Terraform holds it: with decimal numbers, composed text and sorted keys."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return normalize(value)
    if isinstance(value, int | float):
        return _bounded(Decimal(repr(value) if isinstance(value, float) else value))
    if depth >= limits.MAX_DEPTH:
        raise TemplateError(f"the variable {name!r} is nested more than {limits.MAX_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [from_python(item, name, depth + 1) for item in value]
    if isinstance(value, Mapping):
        items = {normalize(str(key)): from_python(item, name, depth + 1) for key, item in value.items()}
        return {key: items[key] for key in sorted(items)}
    raise TemplateError(f"the variable {name!r} holds a {type(value).__name__}, which is not a YAML value")


def type_name(value: Value) -> str:
    """The value's type, as messages name it."""
    names = {bool: "a boolean", Decimal: "a number", str: "text", list: "a list", tuple: "a list", dict: "a mapping"}
    return names.get(type(value), "null")


def to_text(value: Value) -> str:
    """The value as a template prints it. Null, a list or a mapping is an error."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    fix = "test it first, with `!= null`" if value is None else "use yamlencode, join or a `for` directive"
    raise TemplateError(f"expected text, a number or a boolean, but got {type_name(value)}", fix)


def to_bool(value: Value) -> bool:
    """The value as a condition: a boolean, or text that spells one."""
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in ("true", "1", "false", "0"):
        return value in ("true", "1")
    raise TemplateError(f"expected true or false, but got {type_name(value)}", 'compare it, as in `name != ""`')


def to_number(value: Value) -> Decimal:
    """The value as a number, which it must be or spell."""
    if isinstance(value, Decimal):
        return value
    if isinstance(value, str) and len(value) <= _MAX_DIGITS and _NUMERIC.fullmatch(value):
        try:
            return _bounded(Decimal(value))
        except InvalidOperation:
            pass
    raise TemplateError(f"expected a number, but got {type_name(value)}")


def to_whole(value: Value) -> int:
    """The value as an integer. A fraction is an error."""
    number = to_number(value)
    if number != int(number):
        raise TemplateError("expected a whole number, but got a fraction")
    return int(number)


def _bounded(number: Decimal) -> Decimal:
    if not number.is_finite() or abs(number.adjusted()) > _MAX_DIGITS:
        raise TemplateError(f"a number must be finite, with at most {_MAX_DIGITS} digits")
    return number


def equal(left: Value, right: Value, budget: Budget) -> bool:
    """Whether two values are equal with no conversion: `1` is neither `"1"` nor `true`."""
    budget.spend()
    if type(left) is not type(right):
        return False
    if isinstance(left, dict) and isinstance(right, dict):
        return len(left) == len(right) and all(key in right and equal(left[key], right[key], budget) for key in left)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(equal(a, b, budget) for a, b in zip(left, right, strict=True))
    if isinstance(left, str):
        budget.reserve(len(left))
    return left == right


def unify(chosen: Value, other: Value) -> Value:
    """The result of `? :`, which takes a type that suits both of its branches."""
    kinds = {type_name(chosen), type_name(other)}
    if len(kinds) == 1 or "null" in kinds:
        return chosen
    if kinds in ({"text", "a number"}, {"text", "a boolean"}):
        return to_text(chosen)
    raise TemplateError(f"the two results of `? :` must be of one type, not {' and '.join(sorted(kinds))}")
