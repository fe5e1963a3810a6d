"""`up` and previews with the real Pulumi engine, and how they grow with the stack."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from bench.measure import Cost, Row, cost, interleaved
from bench.startup import GKENAP
from sandbox import Sandbox
from sandbox.program import ROOT

_SKIP = {"PULUMI_SKIP_CHECKPOINTS": "true"}


def _run(program: str, action: str, folder: Path, box: Sandbox, env: dict[str, str] | None = None) -> Cost:
    """In a process of its own, so that Python's imports count, as they do under `pulumi`."""
    return cost([sys.executable, "-m", "bench.programs", program, action, folder], box.env | (env or {}), ROOT)


def _project(folder: Path, teams: int = 0, objects: int = 0) -> Path:
    folder.mkdir(parents=True)
    config = yaml.safe_load((ROOT / "Pulumi.sandbox.yaml").read_text())["config"]
    config["gkenap:teams"] = {f"t{n}": {"members": [f"group:t{n}@example.com"]} for n in range(teams)}
    if objects:
        (folder / "objects.yaml").write_text(
            yaml.safe_dump_all(body for n in range(objects // 4) for body in _app(f"app{n}"))
        )
        config["gkenap:apply_manifests"] = [{"source": "objects.yaml"}]
    (folder / "stack.yaml").write_text(yaml.safe_dump({"config": config}))
    return folder


def _app(name: str) -> list[dict[str, Any]]:
    metadata = {"name": name, "namespace": name}
    container = {"name": "app", "image": "app", "envFrom": [{"configMapRef": {"name": name}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    selector = {"app": name}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "value"}},
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata,
            "spec": {"selector": selector, "ports": [{"port": 80}]},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": {"selector": {"matchLabels": selector}, "template": template},
        },
    ]


def _by_hand(box: Sandbox, project: Path) -> float:
    """The same objects, ordered as a careful operator would: controllers, a wait, and then the rest."""
    box.seed_cluster("sandbox", "us-central1-a", {"cpu": 64, "memory": 256})
    planned = subprocess.check_output([GKENAP, "plan", project / "stack.yaml", "--manifests"], env=os.environ | box.env)
    bodies = list(yaml.load_all(planned, yaml.CSafeLoader))
    (project / "objects.json").write_text(json.dumps(bodies))
    is_release = [body["metadata"]["labels"]["gkenap/source"] in ("kueue", "jobset") for body in bodies]
    first, rest = (
        yaml.dump_all(
            (body for body, release in zip(bodies, is_release, strict=True) if release == wanted),
            Dumper=yaml.CSafeDumper,
        )
        for wanted in (True, False)
    )
    started = time.monotonic()
    box.kubectl("apply", "--server-side", "-f", "-", input=first)
    box.kubectl("wait", "--for=condition=Established", "crds", "--all")
    box.kubectl("wait", "--for=condition=Available", "deployments", "--all", "--all-namespaces", "--timeout=300s")
    box.until(lambda: box.kubectl("apply", "--server-side", "-f", "-", input=rest))
    return time.monotonic() - started


def install(folder: Path) -> Iterator[Row]:
    rounds = []
    for attempt in range(3):
        project = _project(folder / f"project{attempt}")
        with Sandbox(folder / f"hand{attempt}") as box:
            times = [_by_hand(box, project)]
        for program in ("gkenap", "bare"):
            with Sandbox(folder / f"{program}{attempt}") as box:
                if program == "bare":
                    box.seed_cluster("sandbox", "us-central1-a", {})
                times += [_run(program, action, project, box).wall for action in ("up", "preview")]
                _run("empty", "preview", project, box)
                empty = _run("empty", "preview", project, box).wall
        rounds.append([*times, empty])
    by_hand, up, preview, bare_up, bare_preview, empty = map(median, zip(*rounds, strict=True))
    yield Row("up, against kubectl", up, by_hand, "s", 2)
    yield Row("its floor: the same objects in a bare Pulumi program", bare_up, by_hand, "s", 2)
    yield Row("preview with no changes, against an empty program", preview, empty, "s", 5)
    yield Row("its floor: the same objects in a bare Pulumi program", bare_preview, empty, "s", 5)


def scale(folder: Path) -> Iterator[Row]:
    large, middling, small = (_project(folder / str(teams), teams, teams * 10) for teams in (200, 60, 20))
    with Sandbox(folder / "box") as box:
        plan = (partial(cost, [GKENAP, "plan", each / "stack.yaml"], box.env) for each in (large, small))
        plans = interleaved(3, *plan)
        previews = [_run("gkenap", "preview", each, box, _SKIP) for each in (large, small)]
        plain = [_run("gkenap", "preview", each, box).wall for each in (middling, small)]
    for work, (more, less) in (("plan", plans), ("first preview without checkpoints", previews)):
        yield Row(f"{work}, 200 teams and 2,000 objects, against a tenth", more.wall, less.wall, "s", 12)
        yield Row("the same, in memory", more.peak_mb, less.peak_mb, "MB", 12)
    yield Row("first preview with checkpoints, 60 teams and 600 objects, against a third", plain[0], plain[1], "s", 3.6)
