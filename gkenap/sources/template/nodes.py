"""The syntax tree of a template. Chains are lists and not nested pairs, so their length never adds depth."""

from dataclasses import dataclass

from gkenap.sources.template.values import Value


@dataclass(slots=True)
class Node:
    line: int


@dataclass(slots=True)
class Literal(Node):
    value: Value


@dataclass(slots=True)
class Variable(Node):
    name: str


@dataclass(slots=True)
class Attributes(Node):
    of: Node
    names: list[str]


@dataclass(slots=True)
class Call(Node):
    name: str
    arguments: list[Node]


@dataclass(slots=True)
class Not(Node):
    operand: Node


@dataclass(slots=True)
class Operations(Node):
    """Operators of one precedence, applied from left to right."""

    first: Node
    rest: list[tuple[str, Node]]


@dataclass(slots=True)
class Choice(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(slots=True)
class Template(Node):
    parts: list[Node]


@dataclass(slots=True)
class If(Node):
    condition: Node
    then: Template
    otherwise: Template


@dataclass(slots=True)
class For(Node):
    key: str | None
    item: str
    collection: Node
    body: Template
