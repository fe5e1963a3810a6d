"""Renders `.tftpl` templates as Terraform's `templatefile` does, for the syntax listed in docs/templates.md."""

from collections.abc import Mapping
from typing import Any

from gkenap.errors import Problem, Refused, nearest_name, refuse_if
from gkenap.sources import limits
from gkenap.sources.files import too_large
from gkenap.sources.template.evaluate import Evaluator
from gkenap.sources.template.parser import Parser
from gkenap.sources.template.values import TemplateError, at_line, from_python


def render(text: str, variables: Mapping[str, Any], origin: str) -> str:
    """The rendered text. Messages name variables but never quote their values, which may be secrets."""
    if len(text) > limits.MAX_FILE_BYTES:
        raise too_large(origin)
    try:
        parser = Parser(text.removeprefix("\ufeff"))
        template = parser.parse()
        # As in Terraform, a variable is needed even if it is only used in a branch that is not taken.
        unset = [(name, line) for name, line in parser.variables.items() if name not in variables]
        refuse_if(
            Problem(f"{origin}:{line}", f"the variable {name!r} is not set", _how_to_set(name, variables))
            for name, line in unset[:20]
        )
        scope = {}
        for name, line in parser.variables.items():
            with at_line(line):
                scope[name] = from_python(variables[name], name)
        return Evaluator(scope).text(template)
    except TemplateError as error:
        raise Refused(Problem(f"{origin}:{error.line}", error.rule, error.fix)) from None


def _how_to_set(name: str, variables: Mapping[str, Any]) -> str:
    fix = f"add it to the template's variables, or write $${{{name}}} to keep the text as it is"
    near = nearest_name(name, map(str, variables))
    return f"did you mean {near}? Otherwise {fix}" if near else fix
