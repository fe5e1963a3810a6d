"""What `Environment` hands to Pulumi, and what it makes of Pulumi's errors."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from pulumi import automation as auto

from gkenap.change.record import dumps
from gkenap.components.automation import Environment
from gkenap.errors import Blocked, Failed, Problem
from tests.program.mocked import as_keys
from tests.stacks import config, refusal
from tests.unit.change.builders import World

PROBLEMS = (
    Problem("removing the namespace team-speech", "would delete JobSet team-speech/train", "set `existing: true`"),
    Problem("https://gke.invalid:443", "now holds another stack: test"),
    Problem("gkenap changed nothing", "to accept these losses, run again with GKENAP_DELETE_JOBS=true"),
)


class Engine:
    """In place of Pulumi's stack: it has `resources` in its state, and fails with `errors` if there are any."""

    def __init__(self):
        self.resources, self.errors, self.destroyed = [], [], False

    def select(self, _stack, _project, _program, opts):
        self.env = opts.env_vars
        return self

    def export_stack(self):
        return auto.Deployment(3, {"resources": self.resources})

    def destroy(self, on_event, **_):
        for name in ("first", "second"):
            step = SimpleNamespace(op=auto.OpType.DELETE, type="type", urn=f"urn:pulumi:dev::gkenap::type::{name}")
            on_event(auto.EngineEvent(0, 0, resource_pre_event=SimpleNamespace(metadata=step)))
        for message in self.errors:
            diagnostic = auto.DiagnosticEvent(message, "never", "error", urn="urn:pulumi:dev::gkenap::type::gkenap")
            on_event(auto.EngineEvent(0, 0, diagnostic_event=diagnostic))
        if self.errors:
            raise auto.CommandError(SimpleNamespace())
        self.destroyed = True


@pytest.fixture
def engine(tmp_path, monkeypatch):
    engine = Engine()
    (tmp_path / "pulumi").touch(0o755)
    (tmp_path / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": as_keys(config())}))
    monkeypatch.setattr(auto, "create_or_select_stack", engine.select)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path))
    for name in ("PULUMI_BACKEND_URL", "PULUMI_CREDENTIALS_PATH"):
        monkeypatch.delenv(name, raising=False)
    return engine


@pytest.mark.parametrize(
    ("variable", "in_project", "logged_in", "used"),
    [
        ("", "file://.", "", "file://{folder}"),
        ("", "file://./state?no_tmp_dir=true", "", "file://{folder}/state?no_tmp_dir=true"),
        ("", "", "file://../state", "file://{folder.parent}/state"),
        ("file://first", "file://second", "file://third", "file://{folder}/first"),
        ("", "file://second", "file://third", "file://{folder}/second"),
        ("", "gs://state", "file://third", None),
        ("", "file:///state", "", None),
        ("", "", "file://~", None),
        ("", "", "", None),
    ],
)
def test_a_relative_backend_starts_at_the_projects_folder(engine, tmp_path, monkeypatch, variable, in_project, logged_in, used):  # fmt: skip
    project = {"name": "own"} | ({"backend": {"url": in_project}} if in_project else {})
    (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump(project))
    if logged_in:
        (tmp_path / "credentials.json").write_text(json.dumps({"current": logged_in}))
    monkeypatch.setenv("PULUMI_BACKEND_URL", variable)
    Environment.from_file(tmp_path / "Pulumi.dev.yaml").destroy()
    assert engine.env.get("PULUMI_BACKEND_URL") == (used and used.format(folder=tmp_path))


def test_a_relative_backend_that_is_passed_in_starts_there_too(engine, tmp_path):
    Environment("dev", config(), folder=tmp_path, env={"PULUMI_BACKEND_URL": "file://state"}).destroy()
    assert engine.env["PULUMI_BACKEND_URL"] == f"file://{tmp_path}/state"


@pytest.mark.parametrize("confirmed", [False, True])
def test_only_delete_jobs_confirms(engine, confirmed):
    Environment("dev", config()).destroy(delete_jobs=confirmed)
    assert engine.env.get("GKENAP_DELETE_JOBS") == ("true" if confirmed else None)


@pytest.mark.parametrize(
    "start",
    [
        "pulumi-python:dynamic/gkenap:ChangeCheck resource 'gkenap' has a problem: \n",
        "Exception calling application: gkenap.errors.Blocked: ",
    ],
    ids=["the check", "the Guard"],
)
def test_a_live_refusal_comes_back_with_its_problems(engine, start):
    engine.errors = [f"{start}{Blocked(*PROBLEMS)}\n", "update failed"]
    with pytest.raises(Blocked) as refused:
        Environment("dev", config()).destroy()
    confirming = Problem("gkenap changed nothing", "to accept these losses, run again with delete_jobs=True")
    assert refused.value.problems == (*PROBLEMS[:-1], confirming)


def test_any_other_error_is_a_failure_and_is_said_once(engine):
    engine.errors = ["googleapi: Error 403: no quota"] * 2
    with pytest.raises(Failed, match=r"^gkenap: googleapi: Error 403: no quota$") as failed:
        Environment("dev", config()).destroy()
    assert not isinstance(failed.value, Blocked)


def test_an_error_in_on_progress_is_raised_once_the_run_has_ended(engine):
    told = []

    def broken(step):
        told.append(step.name)
        raise KeyError("mine")

    environment = Environment("dev", config(), on_progress=broken)
    with pytest.raises(KeyError, match=r"(?s)mine.*The run of stack dev succeeded"):
        environment.destroy()
    assert (engine.destroyed, told) == (True, ["first"])
    engine.errors = ["no quota"]
    with pytest.raises(Failed, match="no quota"):
        environment.destroy()
    assert told == ["first", "first"]


@pytest.mark.parametrize("old", [False, True], ids=["format 2", "format 1"])
def test_a_strangers_stack_of_the_same_name_is_not_destroyed(engine, small_mirror, old):
    kind, inputs = "ChangeCheck", {"origin": "their folder", "format": 2, "record": dumps(World().record)}
    if old:
        stored = Path(__file__).parents[2] / "program/stored/format-1/inputs-new-cluster.json"
        kind, inputs = "Survey", json.loads(stored.read_text())["pulumi-python:dynamic/gkenap:Survey"]
    engine.resources = [{"type": f"pulumi-python:dynamic/gkenap:{kind}", "inputs": inputs}]
    assert "belongs to the cluster ml" in refusal(Environment("dev", config(cluster={"name": "scratch"})).destroy)
    assert not engine.destroyed
    Environment("dev", config()).destroy()
    assert engine.destroyed
