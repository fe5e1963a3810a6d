"""`--help` and a dry run, against xpk."""

import subprocess
import sys
import venv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import Row, cost, interleaved
from sandbox.program import ROOT
from sandbox.tools import CACHE

GKENAP = Path(sys.executable).with_name("gkenap")
_XPK = "xpk==1.16.0"
_NO_NETWORK = ["unshare", "--net", "--map-root-user"]


def startup(folder: Path) -> Iterator[Row]:
    xpk = CACHE / "xpk" / "bin" / "xpk"
    if not xpk.exists():
        venv.create(CACHE / "xpk", with_pip=True)
        subprocess.run([xpk.with_name("pip"), "install", "--quiet", _XPK], check=True)
    profile = folder / "profile.json"
    profile.write_bytes(subprocess.check_output([GKENAP, "plan", ROOT / "Pulumi.prod.yaml", "--json"]))
    env = {
        "HOME": str(folder),
        # pip compiled xpk. The warm-up run must be free to do the same for our checkout.
        "PYTHONDONTWRITEBYTECODE": "",
        "TELEMETRY_ENABLED": "false",
        # xpk's stand-in for a NAP cluster with 32 H100s.
        "DRY_RUN_RESOURCES_CONFIG_MAP": "map[nvidia-h100-80gb:AUTOPROVISION maximum_chips:32 h100-80gb-8:4]",
    }
    ours = f"job submit --dry-run --profile={profile} --team=vision --name=w --compute-type=h100-8 --num-nodes=2"
    ours += " --gke-nap-provisioning=spot --image=image --command=true"
    theirs = "workload create --dry-run --cluster=c --project=p --zone=us-central1-a --workload=w"
    theirs += " --device-type=h100-80gb-8 --num-nodes=2 --spot --docker-image=image --command=true"
    commands: list[list[str | Path]] = [
        [GKENAP, "--help"],
        [xpk, "--help"],
        [GKENAP, *ours.split()],
        [xpk, *theirs.split()],
    ]
    our_help, their_help, our_run, their_run = interleaved(
        15, *(partial(cost, [*_NO_NETWORK, *command], env, folder) for command in commands)
    )
    yield Row("--help, against xpk", our_help.cpu, their_help.cpu, "CPU s", 0.15)
    yield Row("submit --dry-run, against xpk", our_run.cpu, their_run.cpu, "CPU s", 0.25)
    yield Row("submit --dry-run, against 60 MB", our_run.peak_mb, 60, "MB", 1)
