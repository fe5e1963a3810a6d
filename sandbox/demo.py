"""`make demo`: the sandbox stack from `pulumi up` to `pulumi destroy`, with a job in between."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pulumi import automation as auto
from rich.console import Console

from sandbox import Sandbox
from sandbox.program import ROOT, project_stack

console = Console(markup=False, highlight=False, soft_wrap=True)
COMMAND = 'sleep 3; echo "hello from rank $RANK of $WORLD_SIZE, with $NPROC_PER_NODE GPUs"'


def show(*command: str, folder: Path, status: int = 0) -> str:
    console.print(f"\n$ {shlex.join(command)}", style="bold")
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    console.print(result.stdout, end="")
    if result.returncode != status:
        sys.exit(f"The demo stopped: that command exited with {result.returncode}.")
    return result.stdout


def progress(event: auto.EngineEvent) -> None:
    step = event.res_outputs_event
    if step and step.metadata.type.endswith(("cluster:Cluster", ":NodePool", ":Deployment", ":WebhookGate", "Queue")):
        kind, name = step.metadata.type.rpartition(":")[2], step.metadata.urn.rpartition("::")[2]
        console.print(f"  {step.metadata.op.value}d {kind} {name.rpartition('/')[2]}")


def summary(result: auto.UpResult | auto.DestroyResult) -> str:
    return ", ".join(
        f"{count} resources {action}d" for action, count in (result.summary.resource_changes or {}).items()
    )


def demo(work_dir: Path, *, keep: bool) -> None:
    console.print("Starting the sandbox: etcd, the Kubernetes control plane, and stand-ins for Google ...")
    with Sandbox(work_dir) as box:
        os.environ.update(box.env)
        folder = work_dir / "project"
        stack = project_stack(folder, ROOT / "Pulumi.sandbox.yaml", "sandbox")
        show("gkenap", "plan", "sandbox", folder=folder)
        console.print("\n$ pulumi up --stack sandbox", style="bold")
        console.print(summary(stack.up(on_event=progress)))
        show("gkenap", "job", "config", "set", "stack", "sandbox", folder=folder)
        submit = ["gkenap", "job", "submit", "--compute-type", "h100-8", "--image", "python:3.12"]
        console.print("\nThe stand-in for Google is out of H100s for a moment, so that there is something to explain.")
        box.nap.fail("stockout")
        box.nap.idle_seconds = 60
        show(*submit, "--name", "hello", "--num-nodes", "2", "--command", COMMAND, folder=folder)
        failures = ("events", "--all-namespaces", "--field-selector=reason=FailedScaleUp")
        box.until(lambda: box.get(*failures)["items"], what="NAP to try")
        show("gkenap", "job", "list", folder=folder)
        show("gkenap", "job", "inspect", "hello", folder=folder)
        box.nap.restore()
        show("gkenap", "job", "wait", "hello", folder=folder)
        show("kubectl", "get", "nodes", "-L", "node.kubernetes.io/instance-type", folder=folder)
        output = show("gkenap", "job", "logs", "hello", folder=folder)
        show(*submit, "--name", "huge", "--num-nodes", "64", "--command", "true", folder=folder, status=2)
        if keep:
            console.print("\nThis shell has gkenap, kubectl and the sandbox. `exit` stops it all.", style="bold")
            subprocess.run([os.environ.get("SHELL", "sh")], cwd=folder, check=False)
            return
        console.print("\n$ pulumi destroy --stack sandbox", style="bold")
        console.print(summary(stack.destroy(on_event=progress)))
    console.print("\nAll is gone again. The job printed:", style="bold")
    console.print(output, end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="gkenap-demo-") as scratch, suppress(KeyboardInterrupt):
        try:
            demo(Path(scratch), keep="--keep" in sys.argv)
        except auto.CommandError as error:
            sys.exit(f"Pulumi failed:\n{error}")
