"""The functions that a template may call."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

import yaml

from gkenap.sources import limits
from gkenap.sources.template.values import Budget, TemplateError, Value, to_text, to_whole, type_name


@dataclass(frozen=True)
class Function:
    """A function that templates may call, with the numbers of arguments that it takes."""

    run: Callable[..., Value]
    """Takes the budget, then the arguments."""
    arguments: range
    usage: str


def _chomp(budget: Budget, text: Value) -> str:
    return to_text(text).rstrip("\r\n")


def _indent(budget: Budget, spaces: Value, value: Value) -> str:
    width, text = to_whole(spaces), to_text(value)
    if width < 0:
        raise TemplateError("cannot indent by a negative number of spaces")
    budget.reserve(len(text) + width * max(1, text.count("\n")))
    return text.replace("\n", "\n" + " " * width)


def _join(budget: Budget, separator: Value, *lists: Value) -> str:
    glue = to_text(separator)
    items: list[str] = []
    for value in lists:
        if not isinstance(value, list | tuple):
            raise TemplateError(f"join takes a list, not {type_name(value)}")
        budget.spend(len(value))
        items += map(to_text, value)
    budget.reserve(sum(map(len, items)) + len(glue) * len(items))
    return glue.join(items)


def _length(budget: Budget, value: Value) -> Decimal:
    if isinstance(value, list | tuple | dict):
        return Decimal(len(value))
    if not isinstance(value, str):
        raise TemplateError(f"length takes text, a list or a mapping, not {type_name(value)}")
    # Terraform counts what a reader sees as one character, so an accent adds nothing to its letter.
    marks = 0
    if not value.isascii():
        budget.spend(len(value) // 10)
        marks = sum(unicodedata.category(character).startswith("M") for character in value[1:])
    return Decimal(len(value) - value.count("\r\n") - marks)


def _range(budget: Budget, *arguments: Value) -> tuple[Value, ...]:
    numbers = [to_whole(argument) for argument in arguments]
    start, end = numbers[:2] if len(numbers) > 1 else (0, numbers[0])
    direction = -1 if end < start else 1
    step = numbers[2] if len(numbers) > 2 else direction
    if step == 0 or (end - start) * step < 0:
        raise TemplateError("the step of range must lead from its start to its end")
    if abs(end - start) > abs(step) * limits.MAX_RANGE:
        raise TemplateError(f"range may give at most {limits.MAX_RANGE} numbers")
    result = tuple(map(Decimal, range(start, end, step)))
    budget.spend(len(result) // 4)
    return result


def _replace(budget: Budget, value: Value, search: Value, replacement: Value) -> str:
    text, old, new = to_text(value), to_text(search), to_text(replacement)
    if len(old) > 1 and old[0] == old[-1] == "/":
        raise TemplateError("replace does not support /regular expressions/", "replace plain text")
    budget.reserve(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _yamlencode(budget: Budget, value: Value) -> str:
    # Terraform's encoder is a port of libyaml, so the same events give the same layout and line folding.
    def stream() -> Iterator[yaml.Event]:
        yield from (yaml.StreamStartEvent(), yaml.DocumentStartEvent(explicit=False))
        yield from _events(value, budget, 0)
        # Ending the stream would add a `...` after some block scalars, which Terraform does not write.
        yield yaml.DocumentEndEvent(explicit=False)

    text: str = yaml.emit(stream(), Dumper=yaml.CDumper, allow_unicode=True, width=80)
    return text + "...\n" if value is None or isinstance(value, bool | Decimal) else text


def _events(value: Value, budget: Budget, depth: int) -> Iterator[yaml.Event]:
    budget.spend(2 + depth // 4)
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=False)
        for key, item in value.items():
            yield from _events(key, budget, depth + 1)
            yield from _events(item, budget, depth + 1)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list | tuple):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=False)
        for item in value:
            yield from _events(item, budget, depth + 1)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        budget.reserve(len(value) + 2 * depth * (value.count("\n") + value.count(" ")))
        yield yaml.ScalarEvent(None, None, (True, True), value, style="|" if "\n" in value else '"')
    else:
        yield yaml.ScalarEvent(None, None, (True, True), "null" if value is None else to_text(value))


FUNCTIONS = {
    "chomp": Function(_chomp, range(1, 2), "chomp(text)"),
    "indent": Function(_indent, range(2, 3), "indent(spaces, text)"),
    "join": Function(_join, range(2, limits.MAX_TEMPLATE_TOKENS), "join(separator, list)"),
    "length": Function(_length, range(1, 2), "length(value)"),
    "range": Function(_range, range(1, 4), "range(end), range(start, end) or range(start, end, step)"),
    "replace": Function(_replace, range(3, 4), "replace(text, old, new)"),
    "yamlencode": Function(_yamlencode, range(1, 2), "yamlencode(value)"),
}
