"""Turns a template's text into its syntax tree."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gkenap.sources import limits
from gkenap.sources.template import nodes
from gkenap.sources.template.functions import FUNCTIONS
from gkenap.sources.template.values import TemplateError, Value, at_line, normalize, to_number

# `~` trims one piece of text only, so the pieces end exactly where Terraform's do: at a line's end, `$` and `%`.
_PIECE = re.compile(r"(?:\$\$|%%)\{~?|[$%](?!\{)(?:[ \t\n](?=\r?\n))?|[^$%\n]++\n?|\n")
_QUOTED_PIECE = re.compile(r'(?:\$\$|%%)\{~?|[$%](?!\{)|(?:[^$%"\\\r\n]++|\\[^\r\n])++')
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_TAG = re.compile(r"[$%]\{~?")
_GAP = re.compile(r"(?:[ \t\r\n]++|(?:#|//)[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_NAME = re.compile(r"[^\W\d][\w-]*")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NAME.pattern}|{_NUMBER.pattern}|[=!<>]=|&&|\|\||~\}}|<<|.|", re.DOTALL)
# Go's white space, which unlike Python's leaves out the separators U+001C to U+001F.
_SPACES = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_UNSUPPORTED = {
    **dict.fromkeys("+-*/%", "arithmetic is"),
    "[": "indexes, list literals and for-expressions are",
    "{": "mapping literals are",
    "<<": "heredocs are",
}
_ESCAPE_HINT = "if this is meant for a shell or another program, write $${ for ${ and %%{ for %{"


class Parser:
    """A recursive-descent parser of one template, which also collects the variables that it needs."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0
        self.line = 1
        self.variables: dict[str, int] = {}
        """The variables that the template needs, each with the line of its first use."""
        self.loop_names: list[str | None] = []
        self.depth = 0
        self.tokens = 0
        self.trim_next = False

    def parse(self) -> nodes.Template:
        return self.whole(quoted=False)

    def error(self, rule: str, fix: str = "") -> TemplateError:
        return TemplateError(rule, fix, self.line)

    def advance(self, text: str) -> str:
        self.tokens += 1
        if self.tokens > limits.MAX_TEMPLATE_TOKENS:
            raise self.error(f"the template has more than {limits.MAX_TEMPLATE_TOKENS:,} tokens", "split it up")
        self.position += len(text)
        self.line += text.count("\n")
        return text

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.MAX_TEMPLATE_DEPTH:
            raise self.error(f"the template is nested more than {limits.MAX_TEMPLATE_DEPTH} levels deep")
        yield
        self.depth -= 1

    # Text and directives

    def whole(self, quoted: bool) -> nodes.Template:
        template, ending = self.block(quoted)
        if ending:
            raise self.error(f"%{{ {ending} }} has no %{{ {'for' if ending == 'endfor' else 'if'} }} before it")
        return template

    def block(self, quoted: bool) -> tuple[nodes.Template, str]:
        """The parts up to `else`, `endif`, `endfor` or the end of the text, and which of them it was."""
        template = nodes.Template(self.line, [])
        while True:
            line, pieces = self.line, self.pieces(quoted)
            tag = _TAG.match(self.source, self.position)
            if pieces:
                if tag and tag[0].endswith("~"):
                    pieces[-1] = pieces[-1].rstrip(_SPACES)
                with at_line(line):
                    template.parts.append(nodes.Literal(line, normalize("".join(pieces))))
            if not tag:
                return template, ""
            line = self.line
            if self.advance(tag[0]).startswith("$"):
                template.parts.append(self.expression())
                self.close_tag()
            elif self.accept("if"):
                template.parts.append(self.if_directive(line, quoted))
            elif self.accept("for"):
                template.parts.append(self.for_directive(line, quoted))
            elif ending := self.accept("else", "endif", "endfor"):
                self.close_tag()
                return template, ending
            else:
                raise self.error("%{ must be followed by if, else, endif, for or endfor", _ESCAPE_HINT)

    def pieces(self, quoted: bool) -> list[str]:
        pieces = []
        while match := (_QUOTED_PIECE if quoted else _PIECE).match(self.source, self.position):
            piece = self.advance(match[0])
            if piece.startswith(("$${", "%%{")):
                piece = piece[1:]
            elif quoted:
                piece = _ESCAPE.sub(self.unescape, piece)
            pieces.append(piece)
        if pieces and self.trim_next:
            pieces[0] = pieces[0].lstrip(_SPACES)
        self.trim_next = False
        return pieces

    def unescape(self, match: re.Match[str]) -> str:
        code = match[1]
        if code in _ESCAPES:
            return _ESCAPES[code]
        if len(code) > 1 and (point := int(code[1:], 16)) <= 0x10FFFF:
            return chr(point)
        raise self.error("a quoted string has an unknown escape", r"use \n, \r, \t, \", \\, \uNNNN or \UNNNNNNNN")

    def close_tag(self) -> None:
        if not (brace := self.accept("}", "~}")):
            raise self.unexpected("`}`")
        self.trim_next = brace == "~}"

    def if_directive(self, line: int, quoted: bool) -> nodes.If:
        condition = self.expression()
        self.close_tag()
        otherwise = nodes.Template(line, [])
        with self.nested():
            then, ending = self.block(quoted)
            if ending == "else":
                otherwise, ending = self.block(quoted)
        self.check_ending("if", line, ending)
        return nodes.If(line, condition, then, otherwise)

    def for_directive(self, line: int, quoted: bool) -> nodes.For:
        key, item = None, self.name()
        if self.accept(","):
            key, item = item, self.name()
        self.expect("in")
        collection = self.expression()
        self.close_tag()
        self.loop_names += (key, item)
        with self.nested():
            body, ending = self.block(quoted)
        del self.loop_names[-2:]
        self.check_ending("for", line, ending)
        return nodes.For(line, key, item, collection, body)

    def check_ending(self, directive: str, line: int, ending: str) -> None:
        if not ending:
            raise TemplateError(f"this %{{ {directive} }} has no %{{ end{directive} }}", line=line)
        if ending != f"end{directive}":
            raise self.error(f"the %{{ {directive} }} on line {line} needs %{{ end{directive} }}, not %{{ {ending} }}")

    # Tokens inside a tag

    def peek(self) -> str:
        if (gap := _GAP.match(self.source, self.position)) and gap[0]:
            self.advance(gap[0])
        token = _TOKEN.match(self.source, self.position)
        return token[0] if token else ""

    def accept(self, *tokens: str) -> str:
        return self.advance(token) if (token := self.peek()) in tokens else ""

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def name(self) -> str:
        if not _NAME.fullmatch(token := self.peek()):
            raise self.unexpected("a name")
        return self.advance(token)

    def unexpected(self, wanted: str) -> TemplateError:
        token = self.peek()
        if not token:
            return self.error(f"expected {wanted}, but the template ends", _ESCAPE_HINT)
        if feature := _UNSUPPORTED.get(token) or _UNSUPPORTED.get(token[0]):
            return self.error(f"{feature} not supported in templates", f"pass the result as a variable; {_ESCAPE_HINT}")
        found = "a name" if _NAME.fullmatch(token) else "a number" if _NUMBER.fullmatch(token) else repr(token)
        return self.error(f"expected {wanted}, but found {found}", _ESCAPE_HINT)

    # Expressions

    def expression(self) -> nodes.Node:
        with self.nested():
            condition = self.operations(0)
            if not self.accept("?"):
                return condition
            then = self.expression()
            self.expect(":")
            return nodes.Choice(condition.line, condition, then, self.expression())

    def operations(self, level: int) -> nodes.Node:
        if level == len(_PRECEDENCE):
            return self.operand()
        first = self.operations(level + 1)
        rest = []
        while operator := self.accept(*_PRECEDENCE[level]):
            rest.append((operator, self.operations(level + 1)))
        return nodes.Operations(first.line, first, rest) if rest else first

    def operand(self) -> nodes.Node:
        if self.accept("!"):
            with self.nested():
                return nodes.Not(self.line, self.operand())
        term = self.term()
        names = []
        while self.accept("."):
            names.append(self.name())
        return nodes.Attributes(term.line, term, names) if names else term

    def term(self) -> nodes.Node:
        token = self.peek()
        line = self.line
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept('"'):
            return self.quoted_string()
        if _NUMBER.fullmatch(token):
            with at_line(line):
                return nodes.Literal(line, to_number(self.advance(token)))
        if not _NAME.fullmatch(token):
            raise self.unexpected("a value")
        name = self.advance(token)
        if self.accept("("):
            return self.call(name, line)
        if name in _CONSTANTS:
            return nodes.Literal(line, _CONSTANTS[name])
        if name not in self.loop_names:
            self.variables.setdefault(name, line)
        return nodes.Variable(line, name)

    def quoted_string(self) -> nodes.Node:
        template = self.whole(quoted=True)
        if not self.source.startswith('"', self.position):
            raise self.error("a quoted string must end on the line where it starts", r"write \n for a line break")
        self.advance('"')
        # "${x}" alone is x itself, whatever its type.
        return template.parts[0] if len(template.parts) == 1 else template

    def call(self, name: str, line: int) -> nodes.Call:
        if name not in FUNCTIONS:
            raise self.error(f"the function {name!r} is not supported", f"use one of: {', '.join(FUNCTIONS)}")
        arguments = []
        while not self.accept(")"):
            arguments.append(self.expression())
            if not self.accept(",") and self.peek() != ")":
                raise self.unexpected("`,` or `)`")
        if len(arguments) not in FUNCTIONS[name].arguments:
            raise TemplateError(f"wrong number of arguments for {name}", f"write {FUNCTIONS[name].usage}", line)
        return nodes.Call(line, name, arguments)
