import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gkenap.errors import Refused
from gkenap.sources import limits
from gkenap.sources.template import render

VARIABLES = {
    "name": "dev",
    "token": "hunter2",
    "on": True,
    "nothing": None,
    "zones": ["a", "b"],
    "quota": {"gpu": 8, "cpu": 2.0},
    "endless": float("inf"),
}
RENDERED = {
    "values": ("${name} ${on} ${quota.cpu} ${1.50} ${1e3}", "dev true 2 1.5 1000"),
    "escapes": ('$${a} %%{b} $c 5% $$ ${"\\t\\u00e9"}', "${a} %{b} $c 5% $$ \té"),
    "if and else": ('%{ if name == "x" || !on }a%{ else }b%{ endif }', "b"),
    "a mapping in key order": ("%{ for k, v in quota }${k}=${v} %{ endfor }", "cpu=2 gpu=8 "),
    "a loop's names end with it": ("%{ for i, name in zones }${i}${name}%{ endfor }${name}", "0a1bdev"),
    "trimming after keeps the next indent": ("%{ for z in zones ~}\n  - ${z}\n%{ endfor ~}\n", "  - a\n  - b\n"),
    "trimming before takes the indent only": ("a\n  ${~ name}", "a\ndev"),
    "trimming before, in column 0": ("a \n${~ name}", "adev"),
    "equality converts nothing": ('${1 == "1"} ${1 == on} ${2 == quota.cpu} ${"9" < 10}', "false false true true"),
    "a choice takes the common type": ('${yamlencode(on ? 1 : "a")}', '"1"\n'),
    "guards": ('${nothing != null && nothing.a} ${nothing == null ? "-" : nothing.a}', "false -"),
    "yamlencode": (
        "${yamlencode(quota)}${yamlencode(zones)}${yamlencode(1)}",
        '"cpu": 2\n"gpu": 8\n- "a"\n- "b"\n1\n...\n',
    ),
    "indent and chomp": ('${indent(2, "a\\nb\\n")}|${chomp("a\\r\\n\\n")}', "a\n  b\n  |a"),
    "range and join": ('${join(",", range(3), range(5, 3), zones)}', "0,1,2,5,4,a,b"),
    "length and replace": ('${length(quota)}${length(name)}${replace("a/b", "/", "-")}', "23a-b"),
}
REFUSED = {
    "misspelt variable": ("\n${nmae}", "(?s)t:2: the variable 'nmae' is not set.*did you mean name"),
    "every missing variable, taken or not": ("%{ if !on }${a}%{ endif }\n${b}", "(?s)t:1: .*'a'.*t:2: .*'b'"),
    "misspelt key": ("\n${quota.gpus}", "(?s)t:2: the mapping has no key 'gpus'.*did you mean gpu"),
    "null": ("\n\n${nothing}", "t:3: .*got null"),
    "list as text": ("${zones}", "got a list"),
    "text as condition": ("\n%{ if token }%{ endif }", "t:2: expected true or false"),
    "text as number": ("${token > 1}", "expected a number"),
    "loop over text": ("%{ for c in token }%{ endfor }", "takes a list or a mapping"),
    "unclosed directive": ("\n%{ if on }\n\n", "t:2: this %{ if } has no"),
    "wrong ending": ("%{ if on }\n%{ endfor }", "t:2: .*on line 1 needs"),
    "stray ending": ("%{ else }", "has no %{ if }"),
    "shell expansion": ("${HOME:-/root}", r"write \$\$\{"),
    "other function": ("\n${upper(name)}", "t:2: the function 'upper' is not supported"),
    "arithmetic": ("${quota.gpu -1}", "arithmetic is not supported"),
    "index": ("${zones[0]}", "indexes.* are not supported"),
    "regular expression": ('${replace(token, "/h/", "")}', "regular expressions"),
    "arguments": ("${indent(name)}", r"indent\(spaces, text\)"),
    "infinite variable": ("\n${endless}", "t:2: a number must be finite"),
    "huge number": ("${1e999999999}", "at most 400 digits"),
    "long range": ("${range(1e30)}", "at most 1024"),
    "huge indent": ("${indent(1e15, name)}", "MiB of text"),
    "growing text": ("${" + "replace(" * 9 + "name" + f', "", "{"x" * 300}")' * 9 + "}", "MiB of text"),
    "huge output": ("%{ for i in range(1000) }" + "x" * 40_000 + "%{ endfor }", "MiB of text"),
    "deep expression": ("${" + "(" * 100_000, "nested more than"),
    "deep negation": ("${" + "!" * 100_000, "nested more than"),
    "deep strings": ('${"' * 100_000, "nested more than"),
    "deep directives": ("%{ if on }" * 10_000, "nested more than"),
}
LOOPS = "%{ for i in range(1000) }" * 4 + "%{ endfor }" * 4


@pytest.mark.parametrize(("template", "expected"), RENDERED.values(), ids=RENDERED)
def test_rendered(template, expected):
    assert render(template, VARIABLES, "t") == expected


@pytest.mark.parametrize(("template", "message"), REFUSED.values(), ids=REFUSED)
def test_refused_without_quoting_values(template, message):
    with pytest.raises(Refused, match=message) as caught:
        render(template, VARIABLES, "t")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("limit", "template"),
    [
        ("MAX_TEMPLATE_STEPS", LOOPS),
        ("MAX_TEMPLATE_STEPS", f'${{on ? name : "{LOOPS}"}}'),
        ("MAX_TEMPLATE_TOKENS", "${name}" * 2000),
    ],
    ids=["loops", "loops in the other branch", "tokens"],
)
def test_runaways(monkeypatch, limit, template):
    monkeypatch.setattr(limits, limit, 5000)
    with pytest.raises(Refused, match=r"t:1: .*more than 5,000"):
        render(template, VARIABLES, "t")


def test_the_deepest_input_allowed_fits_the_stack():
    value = []
    for _ in range(limits.MAX_DEPTH - 1):
        value = [value]
    depth = limits.MAX_TEMPLATE_DEPTH - 2
    template = '${true && true == "x' * depth + "${yamlencode(v)}" + '" ? 1 : 2}' * depth
    assert render(template, {"v": value}, "t") == "2"
    with pytest.raises(Refused, match="'v' is nested more than"):
        render("${v}", {"v": [value]}, "t")


def test_a_long_chain_is_not_deep():
    assert render("${" + "false || " * 2000 + "true}", {}, "t") == "true"


ATOMS = st.sampled_from([*VARIABLES, "quota.gpu", "0", "-1", "2.5", "1e300", '""', '"1"', '"\\n"', "range(2)"])
FORMS = [f"{{}} {symbol} {{}}" for symbol in ("==", "<", "&&", "||")] + [
    "!{}",
    "({}).gpu",
    "on ? {} : {}",
    '"a${{{}}}"',
]
FORMS += ["chomp({})", "indent({}, {})", "join({}, {})", "length({})", "range({}, {})", "yamlencode({})"]
FORMS += ["replace({0}, {1}, {0})"]
EXPRESSIONS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=4
)
PARTS = ["${", "%{", "~}", "if ", "else", "endif", "for a in ", "endfor", "/*", "\\u", "\ud800", *'$%~}"\\\n#(),.?:']


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(EXPRESSIONS, st.lists(st.sampled_from(PARTS) | ATOMS | st.characters(), max_size=8), st.integers(0, 60))
def test_only_refusals_escape(expression, noise, position):
    sound = f"%{{ for z in zones }}${{{expression}}}%{{ endfor }}"
    for template in (sound, "".join(noise), sound[:position] + "".join(noise) + sound[position:]):
        try:
            render(template, VARIABLES, "t").encode()
        except Refused as error:
            assert 1 <= int(error.problems[0].where.removeprefix("t:")) <= template.count("\n") + 1
