"""What a typed `pulumi` does to a Python program. These hold with the real language host and with the stand-in."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from sandbox import tools
from sandbox.program import ROOT, Project

UP = ("up", "--yes", "--skip-preview")

REPORTS = """
import os, sys, pulumi, gkenap
from pulumi.dynamic import CreateResult, Resource, ResourceProvider
from pulumi.runtime.config import is_config_secret

class Reporter(ResourceProvider):
    def create(self, props):
        import gkenap, sys
        return CreateResult("id", {"seen": [sys.prefix, gkenap.__file__]})

class Report(Resource):
    pass

pulumi.export("provider", Report(Reporter(), sys.prefix + gkenap.__file__, {"seen": None}).seen)
pulumi.export("program", [sys.prefix, gkenap.__file__])
pulumi.export("root", pulumi.get_root_directory())
pulumi.export("config", {key: [pulumi.Config().get(key), is_config_secret(f"gkenap:{key}")] for key in ("open", "hidden")})
"""

# The host and the engine each interrupt it, and the second could cut short an `except` before it left its mark.
WAITS = """
import os, pathlib, signal, time

def mark(*arguments):
    pathlib.Path("interrupted").touch()
    if "STUBBORN" not in os.environ:
        usual(*arguments)

usual = signal.signal(signal.SIGINT, mark)
pathlib.Path("starting").write_text(f"{os.getpid()} {os.getppid()}")
os.rename("starting", "pids")
while True:
    time.sleep(0.1)
"""


@pytest.fixture
def project(tmp_path):
    """A project that needs no cluster."""
    tools.ensure()
    env = {
        "PATH": os.pathsep.join(map(str, (Path(sys.executable).parent, os.environ["PATH"], tools.BIN))),
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": f"file://{tmp_path}",
        "PULUMI_CONFIG_PASSPHRASE": "test",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
        "PULUMI_PYTHON_CMD": "no-such-python",
    }
    return Project(tmp_path / "project", env, "test", {"open": "plain"})


def write_program(project, text):
    (project.folder / "__main__.py").write_text(text)


def until(predicate):
    deadline = time.monotonic() + 60
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_two_checkouts_share_a_stack_and_each_runs_its_own_python_and_source(project, tmp_path):
    older = tmp_path / "older"
    (older / "gkenap").mkdir(parents=True)
    (older / "gkenap" / "__init__.py").touch()
    (older / "Pulumi.yaml").write_text((ROOT / "Pulumi.yaml").read_text())
    (older / "__main__.py").write_text(REPORTS)
    project.use(source=older)
    project.pulumi("config", "set", "--secret", "hidden", "word")
    project.pulumi(*UP)

    other = project.clone(tmp_path / "other")
    seen = [str(project.folder / ".venv"), str(older / "gkenap" / "__init__.py")]
    config = {"open": ["plain", False], "hidden": ["word", True]}
    assert other.outputs() == {"program": seen, "provider": seen, "root": str(project.folder), "config": config}

    other.use(source=ROOT)
    write_program(other, REPORTS)
    (other.folder / "Pulumi.yaml").write_text("name: gkenap\nruntime: python\n")
    other.pulumi(*UP, env={"PULUMI_PYTHON_CMD": sys.executable})
    outputs = project.outputs()
    assert outputs["program"] == outputs["provider"] == [sys.prefix, str(ROOT / "gkenap" / "__init__.py")]


def test_a_broken_virtualenv_is_not_passed_over(project):
    project.use(venv=project.folder)
    result = project.pulumi("preview", env={"PULUMI_PYTHON_CMD": sys.executable}, check=False)
    assert result.returncode
    assert str(project.folder / ".venv") in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("program", "reason", "code"),
    [
        ("import pulumi; raise pulumi.RunError('not so')", "error: not so", "1"),
        ("1 / 0", "ZeroDivisionError", None),
        ("import os; print('last words', flush=True); os.kill(os.getpid(), 9)", "last words", "-1"),
    ],
    ids=["refusal", "exception", "signal"],
)
def test_a_failed_program_fails_the_command(project, program, reason, code):
    write_program(project, program)
    result = project.pulumi("preview", check=False)
    assert result.returncode
    assert reason in result.stdout
    assert (result.stdout.partition("non-zero exit code: ")[2].split() or [None])[0] == code


@pytest.mark.parametrize(
    ("number", "env"),
    [(signal.SIGINT, {}), (signal.SIGKILL, {"STUBBORN": "1"})],
    ids=["ctrl-c", "killed engine and stubborn program"],
)
def test_the_program_is_interrupted_and_ends_with_the_engine(project, number, env):
    write_program(project, WAITS)
    with project.start(*UP, env=env) as engine:
        try:
            until((project.folder / "pids").exists)
        finally:
            engine.send_signal(number)
        output, _ = engine.communicate()
    program, host = (project.folder / "pids").read_text().split()
    until(lambda: not running(program))
    assert (project.folder / "interrupted").exists()
    assert ("update canceled" in output) == (number == signal.SIGINT)
    if tools.has_real_language_host(project.env["PATH"]) and running(host):
        # The real host takes five minutes to notice that its engine was killed.
        os.kill(int(host), signal.SIGINT)
    until(lambda: not running(host))
