"""The Pulumi programs that are timed: `python -m bench.programs gkenap|bare|empty up|preview FOLDER`."""

import json
import sys
from pathlib import Path

import pulumi
from pulumi import automation as auto

from sandbox.program import project_stack

name, action, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])


def bare() -> None:
    """The planned objects, read ready-made and applied in three waves, with no check, gate or cloud resource."""
    import pulumi_kubernetes

    provider = pulumi_kubernetes.Provider("cluster")
    waves: list[list[pulumi.Resource]] = [[], [], []]
    bodies = json.loads((folder / "objects.json").read_text())
    controllers = [index for index, body in enumerate(bodies) if body["kind"] == "Deployment"]
    namespaces: dict[str, list[pulumi.Resource]] = {}
    for index, body in enumerate(bodies):
        wave = 1 if index in controllers else 0 if index < controllers[-1] else 2
        needs = [*(waves[wave - 1] if wave else []), *namespaces.get(body["metadata"].get("namespace"), [])]
        version = body["apiVersion"] if "/" in body["apiVersion"] else "core/v1"
        options = pulumi.ResourceOptions(provider=provider, depends_on=needs)
        waves[wave].append(pulumi.CustomResource(f"kubernetes:{version}:{body['kind']}", str(index), body, options))
        if body["kind"] == "Namespace":
            namespaces[body["metadata"]["name"]] = waves[wave][-1:]


if name == "gkenap":
    # After the first run, the copy has the passphrase's salt, as a user's stack file does.
    saved = folder / f"Pulumi.s{folder.name}.yaml"
    source = folder / "stack.yaml"
    if saved.exists():
        source.write_bytes(saved.read_bytes())
    stack = project_stack(folder, source, f"s{folder.name}")
else:
    (folder / name).mkdir(exist_ok=True)
    options = auto.LocalWorkspaceOptions(work_dir=str(folder / name))
    stack = auto.create_or_select_stack(name, name, bare if name == "bare" else lambda: None, opts=options)
getattr(stack, action)()
