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

# Each runs in a process of its own, so that Python's imports count, as they do under `pulumi`.
_OPEN = "import sys; from pathlib import Path; from pulumi import automation as auto; folder = Path(sys.argv[1])\n"
_OURS = (
    _OPEN + "from sandbox.program import project_stack; stack = project_stack(folder, folder / 'stack.yaml', 'bench')\n"
)
_EMPTY = _OPEN + "stack = auto.create_or_select_stack('empty', 'empty', lambda: None)\n"
_CRDS_ALONE = (
    _OPEN
    + """
import json, pulumi, pulumi_kubernetes
def program():
    provider = pulumi.ResourceOptions(provider=pulumi_kubernetes.Provider("cluster"))
    for crd in json.loads((folder / "crds.json").read_text()):
        kind = "kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition"
        pulumi.CustomResource(kind, crd["metadata"]["name"], crd, provider)
stack = auto.create_or_select_stack("floor", "floor", program)
"""
)


def _run(program: str, call: str, folder: Path, box: Sandbox) -> Cost:
    return cost([sys.executable, "-c", program + call, folder], box.env, ROOT)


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
    crds = [body for body in bodies if body["kind"] == "CustomResourceDefinition"]
    (project / "crds.json").write_text(json.dumps(crds))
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


def _up_and_preview(program: str, project: Path, folder: Path) -> tuple[float, float, float]:
    """Seconds for `up` in a fresh sandbox, for a preview after it, and for an empty program's preview."""
    with Sandbox(folder) as box:
        up = _run(program, "stack.up()", project, box)
        preview, empty = interleaved(
            1,
            partial(_run, program, "stack.preview(expect_no_changes=True)", project, box),
            partial(_run, _EMPTY, "stack.preview()", project, box),
        )
    return up.wall, preview.wall, empty.wall


def install(folder: Path) -> Iterator[Row]:
    rounds = []
    for attempt in range(3):
        project = _project(folder / f"project{attempt}")
        with Sandbox(folder / f"hand{attempt}") as box:
            by_hand = _by_hand(box, project)
        ours = _up_and_preview(_OURS, project, folder / f"ours{attempt}")
        floor = _up_and_preview(_CRDS_ALONE, project, folder / f"floor{attempt}")
        rounds.append((by_hand, *ours, *floor[:2]))
    by_hand, up, preview, empty, floor_up, floor_preview = map(median, zip(*rounds, strict=True))
    yield Row("up, against kubectl", up, by_hand, "s", 2)
    yield Row("its floor: Pulumi with the 12 CRDs alone", floor_up, by_hand, "s", 2)
    yield Row("preview with no changes, against an empty program", preview, empty, "s", 5)
    yield Row("its floor: Pulumi with the 12 CRDs alone", floor_preview, empty, "s", 5)


def scale(folder: Path) -> Iterator[Row]:
    sizes = [_project(folder / "large", 200, 2000), _project(folder / "small", 20, 200)]
    with Sandbox(folder / "box") as box:
        plans = interleaved(3, *(partial(cost, [GKENAP, "plan", each / "stack.yaml"], box.env) for each in sizes))
        previews = interleaved(1, *(partial(_run, _OURS, "stack.preview()", each, box) for each in sizes))
    for work, (large, small) in (("plan", plans), ("first preview", previews)):
        yield Row(f"{work} of 200 teams and 2,000 objects, against a tenth", large.wall, small.wall, "s", 12)
        yield Row(f"{work}, the same", large.peak_mb, small.peak_mb, "MB", 12)
