"""Works out the value of a template's syntax tree."""

import operator
from decimal import Decimal

from gkenap.errors import suggest
from gkenap.sources.template import nodes
from gkenap.sources.template.functions import FUNCTIONS
from gkenap.sources.template.values import (
    Budget,
    Runaway,
    TemplateError,
    Value,
    at_line,
    equal,
    normalize,
    to_bool,
    to_number,
    to_text,
    type_name,
    unify,
)

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class _NoAttribute(TemplateError):
    """A key that a mapping lacks. Its fix is found only when shown, since an untaken branch may raise it often."""

    def __init__(self, name: str, mapping: dict[str, Value]) -> None:
        super().__init__(f"the mapping has no key {name!r}")
        self.name, self.mapping = name, mapping


class Evaluator:
    """One rendering of a template, with its variables and its budget of work."""

    def __init__(self, variables: dict[str, Value]) -> None:
        self.scope = variables
        self.budget = Budget()

    def text(self, template: nodes.Template) -> str:
        try:
            with at_line(template.line):
                return to_text(self.value(template))
        except _NoAttribute as error:
            error.fix = suggest(error.name, error.mapping)
            raise

    def value(self, node: nodes.Node) -> Value:
        try:
            self.budget.spend()
            match node:
                case nodes.Literal():
                    return node.value
                case nodes.Variable():
                    return self.scope[node.name]
                case nodes.Template() | nodes.If() | nodes.For():
                    output = _Output(self.budget)
                    self.write(node, output)
                    return normalize("".join(output.pieces))
                case nodes.Attributes():
                    return self.attributes(node)
                case nodes.Call():
                    return self.call(node)
                case nodes.Not():
                    return not to_bool(self.value(node.operand))
                case nodes.Operations():
                    return self.operations(node)
                case _:
                    assert isinstance(node, nodes.Choice)
                    return self.choice(node)
        except TemplateError as error:
            error.line = error.line or node.line
            raise

    def write(self, node: nodes.Node, output: "_Output") -> None:
        try:
            match node:
                case nodes.Template():
                    self.budget.spend()
                    for part in node.parts:
                        self.write(part, output)
                case nodes.If():
                    self.write(node.then if to_bool(self.value(node.condition)) else node.otherwise, output)
                case nodes.For():
                    self.loop(node, output)
                case _:
                    output.add(to_text(self.value(node)))
        except TemplateError as error:
            error.line = error.line or node.line
            raise

    def loop(self, node: nodes.For, output: "_Output") -> None:
        collection = self.value(node.collection)
        if not isinstance(collection, dict | list | tuple):
            raise TemplateError(f"`for` takes a list or a mapping, not {type_name(collection)}")
        outer = self.scope
        self.budget.spend(len(outer) // 100)
        self.scope = dict(outer)
        try:
            for key, item in collection.items() if isinstance(collection, dict) else enumerate(collection):
                if node.key:
                    self.scope[node.key] = key if isinstance(key, str) else Decimal(key)
                self.scope[node.item] = item
                self.write(node.body, output)
        finally:
            self.scope = outer

    def attributes(self, node: nodes.Attributes) -> Value:
        value = self.value(node.of)
        for name in node.names:
            self.budget.spend()
            if not isinstance(value, dict):
                raise TemplateError(f".{name} needs a mapping, not {type_name(value)}")
            if name not in value:
                raise _NoAttribute(name, value)
            value = value[name]
        return value

    def call(self, node: nodes.Call) -> Value:
        arguments = []
        for argument in node.arguments:
            arguments.append(value := self.value(argument))
            if isinstance(value, str):
                self.budget.reserve(len(value))
        result = FUNCTIONS[node.name].run(self.budget, *arguments)
        return normalize(result) if isinstance(result, str) else result

    def operations(self, node: nodes.Operations) -> Value:
        result = self.value(node.first)
        for symbol, operand in node.rest:
            if symbol in ("&&", "||"):
                decisive = symbol == "||"  # True settles `||`, and false settles `&&`.
                if to_bool(result) == decisive:
                    return decisive
                result = to_bool(self.value(operand))
            elif symbol in ("==", "!="):
                same = equal(result, self.value(operand), self.budget)
                result = same if symbol == "==" else not same
            else:
                result = _COMPARISONS[symbol](to_number(result), to_number(self.value(operand)))
        return result

    def choice(self, node: nodes.Choice) -> Value:
        taken, skipped = node.then, node.otherwise
        if not to_bool(self.value(node.condition)):
            taken, skipped = skipped, taken
        chosen = self.value(taken)
        # The other branch has a say in the result's type, unless it fails.
        try:
            other = self.value(skipped)
        except Runaway:
            raise
        except TemplateError:
            return chosen
        return unify(chosen, other)


class _Output:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.pieces: list[str] = []
        self.size = 0

    def add(self, text: str) -> None:
        self.budget.reserve(len(text), so_far=self.size)
        self.size += len(text)
        self.pieces.append(text)
