"""What `job submit` loads: arguments, job files, remembered settings, Profiles and libraries."""

import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from gkenap.cli import main
from tests.unit.cli.jobsets import container, google, job_spec, pod
from tests.unit.cli.profiles import BASE, PROFILE

pytestmark = pytest.mark.usefixtures("small_mirror")


def test_the_programs_flags_stay_its_own_without_the_double_dash(submit):
    jobset = submit("--compute-type g2-4 python train.py --name run --cpu 1", base=BASE)
    assert (jobset["metadata"]["name"], container(jobset)["command"][2:]) == ("job", ["--name", "run", "--cpu", "1"])


def test_a_job_file_and_the_flags_that_override_it(submit, tmp_path):
    file = tmp_path / "job.yaml"
    file.write_bytes(
        b'\xef\xbb\xbfname: from-file\r\nCompute-Type: g2-4\r\nnum_nodes: "2"\r\nimage: image\r\nteam: speech\r\ncommand: [sleep, 60]\r\nenv: {A: on, B: 1e-3, C: 010}\r\n'
    )
    jobset = submit(f"--file {file} --env A=flag --compute-class cheap", base="")
    assert (jobset["metadata"]["name"], jobset["metadata"]["namespace"], job_spec(jobset)["parallelism"]) == (
        "from-file",
        "team-speech",
        2,
    )
    assert container(jobset)["command"] == ["sleep", "60"]
    assert [each["value"] for each in container(jobset)["env"][-3:]] == ["flag", "1e-3", "010"]
    file.write_text("nme: x\nrestarts: many\n")
    assert re.findall(r"did you mean name|must be a whole number", submit(f"--file {file}", status=2)) == [
        "did you mean name",
        "must be a whole number",
    ]


def test_a_flag_drops_what_cannot_go_with_it_in_the_file(submit, tmp_path):
    file = tmp_path / "job.yaml"
    file.write_text("compute-type: g2-4\ngke-nap-provisioning: reservation\ngke-nap-reservation: r\nsecret: {A: s/k}")

    def reservation(flags):
        return google(pod(submit(f"--file {file} {flags}"))["nodeSelector"]).get("reservation-name")

    assert [reservation(flags) for flags in ("--gke-nap-provisioning spot", "--compute-class cheap")] == [None, None]
    assert [reservation(flags) for flags in ("--gke-nap-provisioning Reservation", "--env A=1")] == ["r", "r"]
    file.write_text("compute-type: g2-4\ngke-nap-provisioning: spot")
    assert reservation("--gke-nap-reservation other") == "other"


def test_the_cluster_and_team_can_be_remembered(submit, tmp_path):
    for pair in (["profile", str(tmp_path / "profile.json")], ["team", "speech"]):
        assert CliRunner().invoke(main, ["job", "config", "set", *pair]).exit_code == 0
    arguments = ["job", "submit", "--dry-run", "--name=x", "--image=x", "--compute-type=g2-4", "--", "true"]
    assert "namespace: team-speech" in CliRunner().invoke(main, arguments).stdout
    CliRunner().invoke(main, ["job", "config", "clear"])
    assert "kubeconfig" in CliRunner().invoke(main, arguments).stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"vcpus": 4,', '"vcpus": "many",', "Expected `int`, got `str` - at `$.machines[...].vcpus`"),
        ('"guaranteed": {"cpu": 16000', '"guaranteed": {"cpu": null', "Expected `int`, got `null`"),
        ('"format": 1', '"format": 2', "has format 2, which is newer than this gkenap"),
        ('"limits"', '"limitz"', "is not a gkenap Profile"),
    ],
)
def test_a_damaged_or_newer_profile_is_refused(submit, tmp_path, old, new, expected):
    (tmp_path / "profile.json").write_text(json.dumps(PROFILE.to_dict()).replace(old, new))
    assert expected in submit("--compute-type g2-4", status=2)


def test_a_dry_run_loads_no_slow_library(submit, tmp_path):
    script = "import sys; from gkenap.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    flags = [
        "job",
        "submit",
        "--dry-run",
        "--profile",
        str(tmp_path / "profile.json"),
        *BASE.split(),
        "--compute-type=g2-4",
        "--command=true",
    ]
    loaded = subprocess.run(
        [sys.executable, "-c", script, *flags], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "gkenap.jobs.jobset" in loaded
    assert {"pulumi", "pydantic", "kubernetes", "rich", "urllib3"}.isdisjoint(loaded)
