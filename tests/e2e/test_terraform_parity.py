"""Renders generated templates with the real `terraform console` and with ours, and compares every byte."""

import base64
import json
import os
import random
import subprocess

import pytest

from gkenap.errors import Refused
from gkenap.sources.template import render

TEXT = ["a", "key: v", "- ", " ", "  ", "\t", "\n", "\n", "\n", "\r\n", "$x", "$ ", "% ", "$\n", "$${x}", "%%{x}"]
TEXT += ["$$${x}", "$${~ x}", "$$ ", "%$ ", "}", "~", '"', "\\n", "# c", "é", "e\u0301", "\xa0", "\x1f"]
WORDS = ["a", "word", "on", "1", "x" * 30, " ", " ", "  ", "\n", "\n", "\t", "\r\n", '"', "\\", "#", ": ", "- ", "é"]
WORDS += ["日本", "😀", "\x7f", "\x85", "\xa0", "\u2028", "a\ufeff", "---", "${x}"]
NUMBERS = [0, 1, -1, 8, 2.0, 1.5, -0.25, 0.1, 1e-7, 1e21, 1.25e30, 2**63 + 1, 123456.789]
VARIABLES = {
    "name": "dev",
    "blank": "",
    "lines": "a\n  b\r\n\n",
    "accent": "e\u0301x\u0301",
    "digits": "12",
    "flag": "false",
    "with-dash": "dash",
    "count": 3,
    "ratio": 2.50,
    "yes": True,
    "no": False,
    "nothing": None,
    "zones": ["a", "b", "c"],
    "mixed": [1, "two", True, 4.0],
    "none": [],
    "labels": {"b": "2", "a": 1, "B": True, "10": "x", "9": "y"},
    "team": {"name": "vision", "quota": {"gpu": 8}, "lead": None},
}


def terraform(folder, cases):
    """What `templatefile` gives for each (template, variables), or None where it fails."""
    for number, (template, _) in enumerate(cases):
        (folder / f"{number}.tftpl").write_bytes(template.encode())
    (folder / "variables.json").write_text(json.dumps([variables for _, variables in cases]))
    (folder / "empty.tfrc").touch()
    each = 'try(tostring(templatefile("${i}.tftpl", v)), null)'
    done = subprocess.run(
        ["terraform", "console"],
        input=f'base64encode(jsonencode([for i, v in jsondecode(file("variables.json")) : {each}]))',
        cwd=folder,
        env={**os.environ, "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": str(folder / "empty.tfrc")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(base64.b64decode(json.loads(done.stdout)))


def ours(template, variables):
    try:
        return render(template, variables, "t")
    except Refused:
        return None


def compare(folder, cases):
    expected = terraform(folder, cases)
    results = [(case[0], theirs, ours(*case)) for case, theirs in zip(cases, expected, strict=True)]
    assert sorted((row for row in results if row[1] != row[2]), key=lambda row: len(row[0]))[:5] == []
    return expected


class Templates:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def one_of(self, depth, leaves, branches):
        form = self.pick(leaves if depth <= 0 or self.random.random() < 0.4 else branches)
        kinds = {"<text>": self.text, "<number>": self.number, "<bool>": self.boolean, "<list>": self.sequence}
        return " ".join(kinds[word](depth - 1) if word in kinds else word for word in form.split(" "))

    def text(self, depth):
        leaves = ["name", "blank", "lines", "accent", "digits", "with-dash", "team.name", '""', '"a"', '"/"']
        leaves += [r'"\n\t\"\\\u00e9"', '"$${x}%%{y}$"', '"<${count}>"', '"%{if yes~} a %{~else}b%{endif}"']
        branches = ["chomp( <text> )", "indent( 2, <text> )", "join( <text> , <list> )", 'join("-", <list> , <list> ,)']
        branches += ['replace( <text> , "a", <text> )', "replace( <text> , blank, count)", "yamlencode( <list> )"]
        branches += ["indent(count, chomp(yamlencode(team)))", "( <bool> ? <text> : <number> )", '" ${~ <text> ~} x"']
        branches += ["( <bool> ? <bool> : <text> )", "( <bool> ? <text> : <text> )", "yamlencode( <number> )"]
        return self.one_of(depth, leaves, branches)

    def number(self, depth):
        leaves = ["count", "ratio", "team.quota.gpu", "0", "2", "-1", "1.50", "1e3", "2.0", "007", "12e-5"]
        branches = ["length( <list> )", "length( <text> )", "length(labels)", "( <bool> ? <number> : <number> )"]
        return self.one_of(depth, leaves, [*branches, '"${count}"'])

    def boolean(self, depth):
        leaves = ["yes", "no", "true", "false", "nothing == null", "team.lead != null", "digits > 2", "labels != team"]
        branches = [f"<number> {symbol} <number>" for symbol in ("<", "<=", ">", ">=", "==", "!=")]
        branches += ["<text> == <text>", "<text> != <number>", "<list> == <list>", "!( <bool> )", "flag || <bool>"]
        return self.one_of(depth, leaves, [*branches, "<bool> && <bool>", "<bool> || <bool>", "( <bool> ) == yes"])

    def sequence(self, depth):
        leaves = ["zones", "mixed", "none", "range(count)", "range(0)", "range(1, 3)", "range(2, -1)", "range(0, 5, 2)"]
        return self.pick(leaves)

    def tag(self, sigil, content):
        gaps = ["", " ", " ", "\n  ", " /* } */ "]
        return f"{sigil}{{{self.pick(['', '~'])}{self.pick(gaps)}{content}{self.pick(gaps)}{self.pick(['', '~'])}}}"

    def template(self, depth, names=()):
        return "".join(self.part(depth, names) for _ in range(self.random.randint(0, 7)))

    def part(self, depth, names):
        roll = self.random.random()
        if roll < 0.62:
            return self.pick(TEXT)
        if roll < 0.82 or not depth:
            return self.tag("$", self.pick([self.text(2), self.number(2), self.boolean(2), *names]))
        if roll < 0.91:
            otherwise = self.pick(["", self.tag("%", "else") + self.template(depth - 1, names)])
            body = self.template(depth - 1, names) + otherwise
            return self.tag("%", f"if {self.boolean(2)}") + body + self.tag("%", "endif")
        bound = self.pick([("v",), ("k", "v"), ("i", "item")])
        head = f"for {', '.join(bound)} in {self.pick([self.sequence(0), 'labels'])}"
        return self.tag("%", head) + self.template(depth - 1, names + bound) + self.tag("%", "endfor")

    def words(self):
        choices = self.pick([WORDS, WORDS[:8], WORDS[:10]])
        return "".join(self.random.choices(choices, k=self.pick([0, 1, 2, 4, 8, 40])))

    def data(self, depth):
        roll = self.random.random()
        if depth and roll < 0.3:
            return {self.words(): self.data(depth - 1) for _ in range(self.random.randint(0, 3))}
        if depth and roll < 0.55:
            return [self.data(depth - 1) for _ in range(self.random.randint(0, 3))]
        return self.words() if roll < 0.85 else self.pick([*NUMBERS, True, False, None])


def test_generated_templates(tmp_path):
    generator = Templates(1)
    expected = compare(tmp_path, [(generator.template(2), VARIABLES) for _ in range(3000)])
    assert expected.count(None) < 30


def test_yamlencode(tmp_path):
    generator = Templates(2)
    expected = compare(tmp_path, [("${yamlencode(v)}", {"v": generator.data(3)}) for _ in range(2000)])
    assert None not in expected


def test_numbers(tmp_path):
    assert None not in compare(tmp_path, [("=${v}", {"v": number}) for number in NUMBERS])


MISTAKES = [
    *("${missing}", "%{ if no }${missing}%{ endif }", "%{ for v in zones }%{ endfor }${v}", "${team.missing}"),
    *("a${nothing}", "a${zones}", "a${team}", "${name.x}", "${nothing.x}", "${}", "${name", "${name name}"),
    *("%{ if name }%{ endif }", "%{ if count }%{ endif }", "%{ if nothing }%{ endif }", "%{ if yes }", "%{ endif }"),
    *("%{ for v in name }%{ endfor }", "%{ for v in nothing }%{ endfor }", "%{ for v in zones }%{ endif }"),
    *("%{ if yes }%{ else }%{ else }%{ endif }", "%{ elif yes }", '${"a\nb"}', r'${"\q"}', r'${"\ud800"}', "${'a'}"),
    *("${name > 1}", "${yes > 1}", "${yes ? 1 : true}", "${yes ? name : zones}", "${!name}", "${yes && count}"),
    *("${length(count)}", "${length(nothing)}", "${length()}", "${chomp(zones)}", "${indent(-1, name)}"),
    *("${indent(1.5, name)}", '${join(",", name)}', '${join(",")}', '${replace(name, "a")}', "${HOME:-x}"),
    *("${length(range(1025))}", "${length(range(1, 3, 0))}", "${length(range(1, 3, -1))}"),
]
EDGES = [
    *("", "$", "a%", "$$", "${length(range(1024))}", "${length(range(-3))}", '${indent("2", lines)}', "\ufeffa"),
    *('${team.lead != null ? team.lead.name : "-"}', '${team.lead != null && team.lead.name == "x"}'),
    *("%{ for name in zones }${name}%{ endfor }${name}", "${name # note\n}", '%{ if "1" }a%{ endif }'),
    *('${yes ? no ? "a" : "b" : "c"}', '${join("", yes ? zones : none)}', "${yamlencode(no ? 1 : null)}"),
]


@pytest.mark.parametrize(("templates", "fails"), [(MISTAKES, True), (EDGES, False)], ids=["mistakes", "edges"])
def test_written_cases(tmp_path, templates, fails):
    expected = compare(tmp_path, [(template, VARIABLES) for template in templates])
    assert [template for template, text in zip(templates, expected, strict=True) if (text is None) != fails] == []
