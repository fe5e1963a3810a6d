"""`make demo`: the sandbox stack from `pulumi up` to `pulumi destroy`, with a job in between."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from sandbox import Sandbox
from sandbox.program import ROOT, Project

console = Console(markup=False, highlight=False, soft_wrap=True)
COMMAND = 'sleep 3; echo "hello from rank $RANK of $WORLD_SIZE, with $NPROC_PER_NODE GPUs"'
# Of Pulumi's hundreds of lines: the main resources as each is done, and the totals.
WORTH_SHOWING = re.compile(
    r" [-+]  \S+(:Cluster|:NodePool|:Deployment|:WebhookGate|Queue) \S+ (created|deleted) |    [-+] \d+ \w+$"
)


def show(*command: str, folder: Path, status: int = 0) -> str:
    console.print(f"\n$ {shlex.join(command)}", style="bold")
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    console.print(result.stdout, end="")
    if result.returncode != status:
        sys.exit(f"The demo stopped: that command exited with {result.returncode}.")
    return result.stdout


def show_pulumi(project: Project, action: str) -> None:
    args = (action, "--yes", "--skip-preview", "--suppress-outputs")
    console.print(f"\n$ pulumi {shlex.join(args)}    # abridged", style="bold")
    lines = []
    with project.start(*args, "--color=never", stderr=subprocess.STDOUT) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                if WORTH_SHOWING.match(line):
                    console.print(re.sub(r"\S+:(\w+) (\S*/)?", r"\1 ", line.rstrip(), count=1))
        finally:
            # After Ctrl-C, Pulumi needs the sandbox until it has stopped its plugins.
            process.communicate()
    if process.returncode:
        sys.exit(f"{''.join(lines)}The demo stopped: that command exited with {process.returncode}.")


def demo(work_dir: Path, *, keep: bool) -> None:
    console.print("Starting the sandbox: etcd, the Kubernetes control plane, and stand-ins for Google ...")
    with Sandbox(work_dir) as box:
        folder = work_dir / "project"
        project = Project(folder, box.env, "sandbox", ROOT / "Pulumi.sandbox.yaml")
        os.environ.update(project.env)
        show("gkenap", "plan", "sandbox", folder=folder)
        show_pulumi(project, "up")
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
            console.print("\nThis shell has pulumi, gkenap, kubectl and the sandbox.", style="bold")
            console.print(f"Edit {project.stack_file.name} and type `pulumi up`. `exit` stops it all.", style="bold")
            subprocess.run([os.environ.get("SHELL", "sh")], cwd=folder, check=False)
            return
        show_pulumi(project, "destroy")
    console.print("\nAll is gone again. The job printed:", style="bold")
    console.print(output, end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="gkenap-demo-") as scratch, suppress(KeyboardInterrupt):
        demo(Path(scratch), keep="--keep" in sys.argv)
