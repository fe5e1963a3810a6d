"""`gkenap init` without a blueprint, and shell completion."""

import ast
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from gkenap.cli import main
from gkenap.errors import Refused
from gkenap.project import origin
from gkenap.project.scaffold import PULUMI_YAML, write_project

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gkenap(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def tree():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_it_writes_a_pulumi_project():
    assert gkenap("init", "infra/ml").exit_code == 0
    files = {path.name: path.read_text() for path in Path("infra/ml").iterdir()}
    assert files.pop("Pulumi.yaml") == PULUMI_YAML == (ROOT / "Pulumi.yaml").read_text()
    assert files.pop("Pulumi.dev.yaml").startswith("# yaml-language-server: $schema=stack.schema.json\n")
    assert files.pop("stack.schema.json") == gkenap("schema").stdout
    assert files.pop("requirements.txt").startswith("gkenap[pulumi] @ ")
    assert ".venv/" in files.pop(".gitignore")
    program = ast.parse(files.pop("__main__.py"))
    assert ast.get_docstring(program)
    assert [ast.unparse(line) for line in program.body[1:]] == ["from gkenap.components.program import run", "run()"]
    assert not files


PLANS = {
    "no flags": ("", "dev", ("my-project", "ml", "us-central1-a"), True),
    "every flag": (
        "--stack prod.eu --project acme --cluster train --location europe-west4",
        "prod.eu",
        ("acme", "train", "europe-west4"),
        False,
    ),
    "names that YAML could misread": (
        "--project null --cluster true --location us-central1",
        "dev",
        ("null", "true", "us-central1"),
        False,
    ),
}


@pytest.mark.parametrize(("flags", "stack", "expected", "placeholders"), PLANS.values(), ids=PLANS)
def test_the_stack_plans(flags, stack, expected, placeholders):
    output = gkenap("init", "new project", *flags.split()).stdout
    assert f"cd 'new project'\n  gkenap plan {stack}\n" in output
    assert ("placeholders" in output) == placeholders
    cluster = json.loads(gkenap("plan", f"new project/Pulumi.{stack}.yaml", "--json").stdout)["cluster"]
    assert (cluster["project"], cluster["name"], cluster["location"]) == expected


REFUSALS = {
    "a file that exists": ("used", "requirements.txt: already exists"),
    "a link to nowhere": ("linked", ".gitignore: already exists"),
    "a file for a folder": ("used/requirements.txt", "is not a folder"),
    "a name that is too long": ("new/" + "x" * 300, "cannot be written"),
    "a path as the stack": ("new --stack ../dev", "--stack"),
    "a bad project": ("new --project a_b", "--project"),
    "a bad cluster": ("new --cluster 1st", "--cluster"),
    "a bad location": ("new --location iowa", "--location"),
    "a variable without a blueprint": ("new --var a=b", "there is no blueprint"),
    "a variable without a value": ("new --blueprint b.yaml --var a", "NAME=VALUE"),
    "a missing blueprint": ("new --blueprint b.yaml", "no such file"),
}


@pytest.mark.parametrize(("arguments", "message"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_changes_nothing(arguments, message):
    Path("used").mkdir()
    Path("used/requirements.txt").write_text("mine")
    Path("linked").mkdir()
    Path("linked/.gitignore").symlink_to("../elsewhere")
    before = tree()
    result = gkenap("init", *arguments.split())
    assert (result.exit_code, tree()) == (2, before)
    assert message in result.stderr


def test_a_write_that_fails_half_way_is_undone():
    with pytest.raises(Refused):
        write_project(Path("a/b"), {"first": b"", "first/second": b""})
    assert not tree()


COMMIT = {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}
ORIGINS = {
    "git": ({"url": "https://example.com/g.git", "vcs_info": COMMIT}, "git+https://example.com/g.git@abc123"),
    "local git": ({"url": "file:///src/g", "vcs_info": COMMIT}, "git+file://localhost/src/g@abc123"),
    "ssh": ({"url": "ssh://git:pw@example.com/g", "vcs_info": COMMIT}, "git+ssh://git@example.com/g@abc123"),
    "a token as user": ({"url": "https://t@example.com:8/g", "vcs_info": COMMIT}, "git+https://example.com:8/g@abc123"),
    "a signed URL": ({"url": "https://u:pw@example.com/g.whl?sig=t", "archive_info": {}}, "https://example.com/g.whl"),
    "a wheel": ({"url": "file:///g.whl", "archive_info": {"hashes": {"sha256": "ff"}}}, "file:///g.whl#sha256=ff"),
    "a folder": ({"url": "file:///my%20src", "dir_info": {"editable": True}}, "file:///my%20src"),
    "a subfolder": (
        {"url": "https://example.com/g", "vcs_info": COMMIT, "subdirectory": "ml"},
        "git+https://example.com/g@abc123#subdirectory=ml",
    ),
}


def installed_from(monkeypatch, *records):
    found = [SimpleNamespace(read_text=lambda _, record=record: record and json.dumps(record)) for record in records]
    monkeypatch.setattr(origin, "distributions", lambda name: found)


@pytest.mark.parametrize(("record", "url"), ORIGINS.values(), ids=ORIGINS)
def test_the_requirement_names_where_this_copy_came_from(monkeypatch, record, url):
    installed_from(monkeypatch, None, record)
    assert origin.own_requirement() == f"gkenap[pulumi] @ {url}"


def test_a_copy_of_unknown_origin_is_refused_rather_than_required_by_name(monkeypatch, tmp_path):
    installed_from(monkeypatch, None)
    monkeypatch.setattr(origin, "__file__", str(tmp_path / "site-packages/gkenap/project/origin.py"))
    result = gkenap("init", "new")
    assert (result.exit_code, tree()) == (2, {})
    assert "installed by name" in result.stderr


COMPLETIONS = {
    "a command": ("gkenap sch", "schema"),
    "a subcommand": ("gkenap job sub", "submit"),
    "a flag": ("gkenap init --blue", "--blueprint"),
}


@pytest.mark.parametrize(("typed", "completed"), COMPLETIONS.values(), ids=COMPLETIONS)
def test_the_shell_completes(typed, completed):
    shell = {"_GKENAP_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert CliRunner().invoke(main, prog_name="gkenap", env=shell).stdout == f"plain,{completed}\n"
