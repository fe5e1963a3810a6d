"""The demo, the example scripts and the installed package, run as their users run them."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from functools import partial
from pathlib import Path

from sandbox.program import ROOT
from sandbox.tools import BIN, ensure, write_script

# pip needs the package index, and so the usual certificates, not the sandbox's.
OUTSIDE = dict(os.environ)


def run(*command, cwd, env=None):
    result = subprocess.run(
        [*map(str, command)], cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def install_afresh(folder, *requirements, cwd):
    """Makes a virtual environment with only these, and returns its programs' folder."""
    venv.create(folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin" / "python")
    run(*pip, "install", "--quiet", "--no-compile", *requirements, cwd=cwd, env=OUTSIDE)
    return folder / "bin"


def install_pulumi(home):
    """Lays the pinned builds out as Pulumi's installer and `pulumi plugin install` do. Returns the plugin's mark."""
    ensure()
    (home / "bin").mkdir()
    for name in ("pulumi", "pulumi-language-python", "pulumi-language-python-exec", "pulumi-resource-pulumi-python"):
        # Only where the tests run on an installed Pulumi is there no build of it.
        own = Path(shutil.which("pulumi") or BIN / "pulumi").resolve().with_name(name)
        shutil.copy(own if own.exists() else BIN / name, home / "bin")
    plugin = home / "plugins/resource-kubernetes-v4.25.0/pulumi-resource-kubernetes"
    write_script(plugin, f'#!/bin/sh\ntouch "{home}/ran"\nexec "{BIN}/kubernetes-provider" "$@"\n')
    return home / "ran"


def test_the_demo_shows_two_days_with_the_users_own_pulumi(tmp_path):
    plugin_ran = install_pulumi(tmp_path)
    env = os.environ | {"PULUMI_HOME": str(tmp_path), "PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}"}
    output = run(sys.executable, "-m", "sandbox.demo", cwd=ROOT, env=env)
    assert re.match(f"Using your Pulumi .*, in {tmp_path}/bin.\nUsing your Kubernetes plugin 4.25.0, ", output)
    assert plugin_ran.exists()
    assert {each.name for each in tmp_path.iterdir()} == {"bin", "plugins", "ran"}

    def answers(command):
        """What each command that begins so printed, without the demo's own commentary."""
        return re.findall(rf"^\$ {re.escape(command)}[^\n]*\n(.*?)\n+(?=^[$#])", output, re.MULTILINE | re.DOTALL)

    (up, refused_up), (destroy,) = answers("pulumi up"), answers("GKENAP_DELETE_JOBS=true pulumi destroy")
    for typed, done in ((up, "created"), (destroy, "deleted")):
        assert f"ClusterQueue vision {done}" in typed
        assert typed.endswith(done), "the totals come last"
        assert len(typed.splitlines()) < 20

    (waiting,), (busy, idle) = answers("gkenap job inspect hello"), answers("kubectl get nodes")
    assert "Pending" in waiting and "Verdict (stockout)" in waiting
    assert answers("gkenap job wait hello")[0].endswith("hello: Succeeded")
    assert busy.count("a3-highgpu-8g") == 2
    assert answers("gkenap job logs hello") == [
        "[0] hello from rank 0 of 2, with 8 GPUs\n[1] hello from rank 1 of 2, with 8 GPUs"
    ]
    assert "refused: --num-nodes" in answers("gkenap job submit")[1]

    (resumed,), (listed,) = answers("gkenap job logs train"), answers("gkenap job list")
    assert re.fullmatch(
        r"epoch 1: .*\n--- Attempt 2, .* lost its node ---\nresuming: rank 0 has done epoch 1\nepoch 2: .*", resumed
    )
    explained = answers("gkenap job inspect train")[0]
    assert "lost its node; restarted, for free" in explained and "2 x g2-standard-4, spot" in explained
    assert re.search(r"^train .* Succeeded .* spot .* 0 \(\+1 free\)", listed, re.MULTILINE)

    (crash,) = answers("gkenap job inspect wider")
    assert [line.split()[1] for line in idle.splitlines()] == ["MACHINE", "e2-standard-4"]
    assert answers("kubectl get pods") == ["No resources found in team-vision namespace."]
    assert "The first to fail: rank 2 exited with 1" in crash and "IndexError" in crash

    assert "would delete volume team-vision/work" in refused_up and "gkenap changed nothing" in refused_up
    assert " Bound " in answers("kubectl get pvc")[0]
    assert answers("cat") == ["rank 0 has done epoch 2"]


def test_create_a_cluster_run_a_job_and_tear_it_down(rig):
    output = run(sys.executable, ROOT / "examples/one_job.py", "sandbox", cwd=rig.folder)
    assert output.count("running with 1 GPU\n") == 1 and "\nSucceeded\n" in output
    assert rig.box.cloud_resources() == []


def test_several_environments_from_one_script(rig):
    # The sandbox has one API server, so its clusters come one after the other.
    script = (sys.executable, ROOT / "examples/environments.py", "sandbox")
    assert "'nvidia-l4': 2}" in run(*script, "up", "dev", cwd=rig.folder)
    run(*script, "destroy", "dev", cwd=rig.folder)
    kept = ("crds,namespaces", "--selector=gkenap/stack=dev")
    rig.box.kubectl("delete", *kept, "--wait=false")
    rig.box.until(lambda: not rig.box.get(*kept)["items"], what="the first cluster's objects to go")
    assert "'nvidia-l4': 8}" in run(*script, "up", "staging", cwd=rig.folder)
    assert [each["inputs"]["name"] for each in rig.box.cloud_resources() if each["type"].endswith(":Cluster")] == [
        "ml-staging"
    ]


def test_the_helper_installs_from_git_without_pulumi(tmp_path):
    tools = install_afresh(tmp_path / "venv", f"git+file://localhost{ROOT}", cwd=tmp_path)
    packages = [folder.name for folder in tmp_path.glob("venv/lib/*/site-packages/*.dist-info")]
    assert packages and [name for name in packages if "pulumi" in name] == []
    (tmp_path / "profile.json").write_text(
        run(tools / "gkenap", "plan", ROOT / "Pulumi.prod.yaml", "--json", cwd=tmp_path)
    )
    submit = ("job", "submit", "--dry-run", "--profile", "profile.json", "--file", ROOT / "examples/job.yaml")
    assert "kind: JobSet" in run(tools / "gkenap", *submit, cwd=tmp_path)
    run(tools / "gkenap", "init", "project", "--project", "acme", cwd=tmp_path)
    requirements = (tmp_path / "project" / "requirements.txt").read_text()
    assert "file:" not in requirements and "\npulumi-gcp==" in requirements


def test_the_wheel_starts_a_project_that_runs_a_job_and_records_it(rig, tmp_path):
    run("git", "clone", "--quiet", ROOT, "source", cwd=tmp_path)
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source", cwd=tmp_path, env=OUTSIDE)
    (wheel,) = tmp_path.glob("gkenap-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"gkenap"}
    assert {"gkenap/py.typed", "gkenap/components/platform.py", "gkenap/manifests/addons.yaml"} <= set(names)

    # Beside the packages in use here, whose versions it pins and the sandbox has plugins for.
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel, cwd=tmp_path, env=OUTSIDE)  # fmt: skip
    flags = ("--project", "sandbox", "--cluster", "own", "--location", "us-central1-a")
    run(sys.executable, site / "bin/gkenap", "init", "first", *flags, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})  # fmt: skip
    # As on another machine: the project is elsewhere, and nothing that it came from is left.
    (tmp_path / "first").rename(tmp_path / "own")
    wheel.unlink()
    for folder in (site, tmp_path / "source"):
        shutil.rmtree(folder)
    tools = install_afresh(tmp_path / "venv", "-r", "requirements.txt", cwd=tmp_path / "own")
    assert (
        (tmp_path / "own" / "__main__.py").read_text().endswith((ROOT / "__main__.py").read_text().partition("\n")[2])
    )
    up = "from gkenap.components.automation import Environment; print(Environment.from_file('dev').up().cluster.name)"
    # No part of the run may fall back on this checkout's Python.
    env = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "PULUMI_PYTHON_CMD": str(tools / "python")}
    own = partial(run, cwd=tmp_path / "own", env=env)
    assert own(tools / "python", "-c", up).endswith("own\n")

    job = ("--name", "hello", "--compute-type", "g2-standard-4", "--image", "busybox", "--wait")
    own(tools / "gkenap", "job", "submit", *job, "--command", 'echo "rank $RANK ran"')
    rig.box.until(lambda: rig.box.get("jobrecords", "-A", "-l=!gkenap/open")["items"], what="the job's record")
    rig.box.kubectl("delete", "jobsets", "--all", "--all-namespaces", "--cascade=foreground")
    (recorded,) = json.loads(own(tools / "gkenap", "job", "list", "--json"))
    assert (recorded["name"], recorded["state"], recorded["exit_code"]) == ("hello", "Succeeded", 0)
    assert "rank 0 ran" in own(tools / "gkenap", "job", "logs", "hello")
