"""The syntax tree of a template. Chains are lists and not nested pairs, so their length never adds depth."""

from dataclasses import dataclass

from gkenap.sources.template.values import Value


@dataclass(slots=True)
class Node:
    """A part of a template, with the line where it starts."""

    line: int


@dataclass(slots=True)
class Literal(Node):
    """A constant, or a run of plain text."""

    value: Value


@dataclass(slots=True)
class Variable(Node):
    """A variable's name."""

    name: str


@dataclass(slots=True)
class Attributes(Node):
    """A chain of keys, as in `team.quota.gpu`."""

    of: Node
    names: list[str]


@dataclass(slots=True)
class Call(Node):
    """A call of a function."""

    name: str
    arguments: list[Node]


@dataclass(slots=True)
class Not(Node):
    """The negation `!operand`."""

    operand: Node


@dataclass(slots=True)
class Operations(Node):
    """Operators of one precedence, applied from left to right."""

    first: Node
    rest: list[tuple[str, Node]]


@dataclass(slots=True)
class Choice(Node):
    """The conditional `condition ? then : otherwise`."""

    condition: Node
    then: Node
    otherwise: Node


@dataclass(slots=True)
class Template(Node):
    """A run of text, interpolations and directives."""

    parts: list[Node]


@dataclass(slots=True)
class If(Node):
    """An `%{ if }` directive with its two branches."""

    condition: Node
    then: Template
    otherwise: Template


@dataclass(slots=True)
class For(Node):
    """A `%{ for }` directive with its body."""

    key: str | None
    item: str
    collection: Node
    body: Template
