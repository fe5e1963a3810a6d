"""`job submit --dry-run` and `plan`, through the command line."""

import json
import random
import re
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from gkenap.cli import main
from gkenap.errors import Refused
from gkenap.jobs.jobset import literal
from gkenap.jobs.preflight import preflight
from gkenap.jobs.sizing import TooLarge
from gkenap.jobs.spec import Job, spec_problems
from tests.objects import own_queues
from tests.stacks import config, limits, plan

pytestmark = pytest.mark.usefixtures("small_mirror")

PROFILE = plan(
    cluster_autoscaling=limits(
        ("a3-highgpu-8g", 32),
        ("g2-standard-4", 4),
        ("a4-highgpu-8g", 8),
        ("ct6e-standard-4t", 32),
        ("n2-standard-32", 2),
    ),
    compute_classes={
        "cheap": {
            "max_count": 2,
            "priorities": [{"machine_type": "g2-standard-8", "capacity": "spot"}, {"machine_type": "g2-standard-16"}],
        }
    },
    teams={"vision": {"share": 3}, "speech": {"borrowing_limits": {"a3-highgpu-8g": 8}}},
    nccl_gib_plugin={"install": True},
).profile
RULE = ("machine_type", "capacity", "max_run_duration")
MIXED = plan(
    cluster_autoscaling=limits(
        ("g2-standard-4", 4), ("ct5lp-hightpu-4t", 32), ("ct5p-hightpu-4t", 32), ("n2-standard-16", 2)
    ),
    compute_classes={
        name: {"max_count": count, "priorities": [dict(zip(RULE, rule, strict=False)) for rule in rules]}
        for name, count, rules in [
            ("a100", 16, [("a2-highgpu-1g", "spot"), ("a2-highgpu-8g",)]),
            ("l4", 8, [("g2-standard-8", "spot"), ("g2-standard-24",)]),
            ("any", 2, [("a2-highgpu-1g", "spot"), ("g2-standard-8",)]),
            ("flex", 2, [("g2-standard-8", "flex-start", "1h"), ("g2-standard-12", "flex-start", "150m")]),
            ("brief", 1, [("g2-standard-8", "flex-start", "10m")]),
            ("flex-first", 2, [("g2-standard-8", "flex-start", "1h"), ("g2-standard-8",)]),
        ]
    },
    node_pools={
        "warm": {"machine_type": "g2-standard-4", "nodes": 1},
        "only": {"machine_type": "a2-ultragpu-1g", "nodes": 2},
    },
    teams={"vision": {"share": 3}, "speech": {"borrowing_limits": {"g2-standard-4": 0, "ct5lp-hightpu-4t": 8}}},
)
BASE = "--name job --image image --team vision"


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "profile.json").write_text(json.dumps(PROFILE.to_dict()))

    def run(flags, *more, status=0, base=BASE + " --command true", told=False):
        arguments = [
            "job",
            "submit",
            "--dry-run",
            "--profile",
            str(tmp_path / "profile.json"),
            *f"{base} {flags}".split(),
            *more,
        ]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status:
            assert result.stdout == ""
        return result.stderr if status or told else yaml.safe_load(result.stdout)

    return run


@pytest.fixture
def mixed(submit, tmp_path):
    (tmp_path / "profile.json").write_text(json.dumps(MIXED.profile.to_dict()))
    return lambda flags, status=0: submit(flags, status=status, told=True)


def job_spec(jobset):
    return jobset["spec"]["replicatedJobs"][0]["template"]["spec"]


def pod(jobset):
    return job_spec(jobset)["template"]["spec"]


def container(jobset):
    return pod(jobset)["containers"][0]


def google(mapping):
    return {key.removeprefix("cloud.google.com/"): value for key, value in mapping.items()}


@pytest.mark.parametrize(
    ("flags", "selects", "tolerates"),
    [
        ("", {}, {}),
        ("--gke-nap-provisioning on-demand", {"gke-provisioning": "standard"}, {}),
        (
            "--gke-nap-provisioning Spot",
            {"gke-provisioning": "spot", "gke-spot": "true"},
            {"gke-provisioning": "spot", "gke-spot": "true"},
        ),
        (
            "--gke-nap-provisioning reservation --gke-nap-reservation projects/p/reservations/r/reservationBlocks/b/reservationSubBlocks/s",
            {
                "reservation-name": "r",
                "reservation-affinity": "specific",
                "reservation-project": "p",
                "reservation-blocks": "b",
                "reservation-subblocks": "s",
            },
            {"reservation-name": "r"},
        ),
        (
            "--gke-nap-provisioning flex-start --time-limit 1h",
            {"gke-flex-start": "true", "gke-max-run-duration-seconds": "5400"},
            {"gke-flex-start": "true"},
        ),
    ],
)
def test_capacity_types(submit, flags, selects, tolerates):
    spec = pod(submit(f"--cluster ml --location us-central1 --compute-type H100-8 {flags}"))
    machine = {
        "node.kubernetes.io/instance-type": "a3-highgpu-8g",
        "machine-family": "a3",
        "gke-accelerator": "nvidia-h100-80gb",
    }
    assert google(spec["nodeSelector"]) == machine | {"gke-gpu-driver-version": "default"} | selects
    tolerated = google({each["key"]: each["value"] for each in spec["tolerations"]})
    assert tolerated == {"nvidia.com/gpu": "present", "gkenap/flavor": "a3-highgpu-8g"} | tolerates


def test_a_class_job_selects_only_its_class_and_fits_every_priority(submit):
    jobset = submit("--compute-class cheap")
    assert pod(jobset)["nodeSelector"] == {"cloud.google.com/compute-class": "cheap"}
    assert container(jobset)["resources"]["requests"]["cpu"] == "6910m"
    assert jobset["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "cheap"


@pytest.mark.parametrize(
    ("flags", "topology", "hosts", "slices"),
    [
        ("--compute-type v6e-4", "2x2", 1, 1),
        ("--compute-type v6e-8", "2x4", 2, 1),
        ("--compute-type v6e-16 --num-slices 2", "4x4", 4, 2),
        ("--compute-type ct6e-standard-4t --num-nodes 8", "4x8", 8, 1),
        ("--compute-type ct6e-standard-4t --topology 4X4", "4x4", 4, 1),
    ],
)
def test_tpu_slices(submit, flags, topology, hosts, slices):
    jobset = submit(flags)
    assert pod(jobset)["nodeSelector"]["cloud.google.com/gke-tpu-topology"] == topology
    assert (job_spec(jobset)["parallelism"], jobset["spec"]["replicatedJobs"][0]["replicas"]) == (hosts, slices)
    assert ("alpha.jobset.sigs.k8s.io/exclusive-topology" in jobset["metadata"]["annotations"]) == (hosts > 1)


@pytest.mark.parametrize(
    ("flags", "machine", "cpu"),
    [
        ("--compute-type g2-4 --cpu 1.5", "g2-standard-4", "1500m"),
        ("--compute-type n2-standard-32 --cpu 5 --memory 1Gi", "n2-standard-32", "7812m"),
        ("--compute-type n2-highmem-32 --cpu 2", "n2-highmem-4", "3320m"),
        ("--compute-type n2-highmem-16 --cpu 2 --gke-nap-reservation r", "n2-highmem-16", "15290m"),
        ("--cpu 1", "e2-standard-2", "1330m"),
        ("--cpu 33", "n2-standard-48", "47210m"),
    ],
)
def test_jobs_smaller_than_a_node(submit, flags, machine, cpu):
    jobset = submit(flags)
    assert pod(jobset)["nodeSelector"]["node.kubernetes.io/instance-type"] == machine
    assert container(jobset)["resources"]["requests"]["cpu"] == cpu


def test_a_class_pod_never_strands_a_larger_machines_accelerators(submit, tmp_path):
    rules = [{"machine_type": "g2-standard-16", "capacity": "spot"}, {"machine_type": "g2-standard-24"}]
    mixed = plan(compute_classes={"mixed": {"max_count": 8, "priorities": rules}}, teams={"vision": {}})
    (tmp_path / "profile.json").write_text(json.dumps(mixed.profile.to_dict()))
    assert "use --cpu 11435m, or" in submit("--compute-class mixed --cpu 14", status=2)
    assert container(submit("--compute-class mixed --compute-type g2-16"))["resources"]["requests"]["cpu"] == "11435m"
    whole = container(submit("--compute-class mixed --compute-type g2-24 --cpu 14"))["resources"]["requests"]
    assert (whole["cpu"], whole["nvidia.com/gpu"]) == ("14", "2")


def test_filling_the_disk_is_a_crash_and_not_a_free_restart(submit):
    found = [container(submit(f"--compute-type {name}"))["resources"] for name in ("g2-4", "h100-8")]
    assert [each["limits"]["ephemeral-storage"] for each in found] == ["43Gi", "4989Gi"]
    assert found[0]["requests"]["ephemeral-storage"] == "0"


def test_the_programs_flags_stay_its_own_without_the_double_dash(submit):
    jobset = submit("--compute-type g2-4 python train.py --name run --cpu 1", base=BASE)
    assert (jobset["metadata"]["name"], container(jobset)["command"][2:]) == ("job", ["--name", "run", "--cpu", "1"])


def test_a_training_pod_is_wired_and_unprivileged(submit):
    jobset = submit(
        "--compute-type b200-8 --gke-nap-provisioning spot --mount gs://data/set:/data --mount scratch:/scratch:RW --env MASTER_PORT=1"
    )
    env = {each["name"]: each.get("value") for each in container(jobset)["env"]}
    assert (
        env.items()
        >= {
            "PET_NPROC_PER_NODE": "8",
            "MASTER_ADDR": "job-main-0-0.job",
            "MASTER_PORT": "1",
            "PET_MASTER_PORT": "1",
        }.items()
    )
    mounts = {each["mountPath"]: each["readOnly"] for each in container(jobset)["volumeMounts"]}
    assert mounts == {
        "/dev/shm": False,
        "/data": True,
        "/scratch": False,
        "/usr/local/gib": True,
        "/usr/local/nvidia": True,
    }
    assert pod(jobset)["volumes"][1]["csi"]["volumeAttributes"] == {
        "bucketName": "data",
        "mountOptions": "implicit-dirs,only-dir=set",
    }
    assert container(jobset)["securityContext"] == {"privileged": False, "allowPrivilegeEscalation": False}
    assert len(container(submit("--compute-type h100-8"))["volumeMounts"]) == 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--compute-type h100-8 --num-nodes 64",
            "64 x 8 nvidia.com/gpu = 512 nvidia.com/gpu, but the cluster can have 32",
        ),
        ("--compute-type h100-8 --num-nodes 64 --team speech", "fix: use --num-nodes 2,"),
        (
            "--compute-type h100-8 --num-nodes 3 --team speech",
            "8 nvidia.com/gpu of its own + 8 nvidia.com/gpu borrowed",
        ),
        ("--compute-type v6e-64", "use --compute-type ct6e-standard-4t --topology 4x8"),
        ("--compute-type v6e-16 --num-nodes 3", "a 4x4 slice has 4 hosts"),
        ("--compute-type ct6e-standard-4t --topology 3x3", "3x3 is not a slice"),
        ("--compute-type a100-40gb-1", "no limit for nvidia-tesla-a100"),
        ("--compute-type g2-standard-8", "add --compute-class cheap"),
        ("--compute-type h100", "did you mean h100-"),
        ("--compute-type b200-8", "not sold as on-demand\n  fix: use spot or reservation or flex-start"),
        ("--compute-type g2-4 --cpu 4", "use --cpu 2920m, or"),
        ("--compute-type g2-4 --memory 16", "give a unit"),
        ("--compute-type n2-standard-128", "the allowance for CPU-only jobs is"),
        ("--compute-class cheap --gke-nap-provisioning spot", "the class decides"),
        ("--compute-type g2-4 --num-nodes -1", "is -1"),
        ("--compute-type g2-4 --gke-nap-provisioning reservation", "--gke-nap-reservation: goes with"),
        (
            "--compute-type g2-4 --gke-nap-reservation projects/p/zones/us-east1-b/reservations/r",
            "only in us-central1-a",
        ),
        ("--cpu 4 --gke-nap-reservation r", "--compute-type: is required with a reservation"),
        ("--compute-type g2-4 --gke-nap-reservation r/reservationBlocks/-b-", "is not a reservation"),
        ("--compute-type g2-4 --gke-nap-reservation projects/example.com:ml/reservations/r", "selector cannot hold"),
        (f"--compute-type g2-4 --placement-policy {'p' * 64}", "at most 63"),
        ("--compute-type g2-4 --mount my_claim:/d", "names my_claim"),
        ("--compute-type g2-4 --mount secret://a_b:/e", "names a_b"),
        ("--compute-type g2-4 --service-account a..b", "hyphens or dots between them"),
        ("--compute-type g2-4 --secret A=hub/..", "must refer to a Kubernetes Secret"),
        ("--compute-type g2-4 --time-limit 7", "give a unit"),
        ("--compute-type g2-4 --priority urgent", "use one of: high, low, normal"),
        ("--compute-type g2-4 --team vison", "did you mean vision?"),
        ("--compute-type g2-4 --cluster other", "the Profile is for ml"),
        ("--compute-type g2-4 --mount /etc:/etc", "is not a mount"),
        ("--compute-type g2-4 --name My_Job", "use my-job"),
        ("--compute-type g2-4 stray", "put the whole command in quotes"),
    ],
)
def test_refusals(submit, flags, expected):
    assert expected in submit(flags, status=2)


@pytest.mark.parametrize("team", ["vision", "speech"])
@pytest.mark.parametrize(
    "hardware",
    ["--compute-type h100-8", "--compute-type g2-4", "--compute-class cheap", "--compute-type e2-standard-8"],
)
def test_the_nearest_request_runs_and_is_the_largest_that_does(submit, team, hardware):
    nodes = int(re.search(r"use --num-nodes (\d+)", submit(f"{hardware} --team {team} --num-nodes 999", status=2))[1])
    assert job_spec(submit(f"{hardware} --team {team} --num-nodes {nodes}"))["parallelism"] == nodes
    submit(f"{hardware} --team {team} --num-nodes {nodes + 1}", status=2)


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        ("--cpu 64", "--cpu 63170m"),
        ("--memory 240Gi", "--memory 244594Mi"),
        ("--cpu 1e30 --memory 2Ti --num-nodes 2", "--cpu 63170m --memory 244594Mi --num-nodes 1"),
        ("--compute-type g2-4 --num-nodes 5", "--num-nodes 4"),
        ("--compute-type n2-standard-16-4", "--compute-type n2-standard-16 --num-nodes 2"),
        ("--compute-type v5e-16 --num-slices 3", "--num-slices 2"),
        ("--compute-type v5e-64 --num-slices 2", "--compute-type ct5lp-hightpu-4t --topology 4x8 --num-slices 1"),
        ("--compute-type ct5lp-hightpu-4t --num-nodes 16", "--topology 4x8 --num-nodes 8"),
        ("--compute-class flex --time-limit 12h", "--time-limit 2h"),
        ("--compute-type g2-4 --gke-nap-provisioning flex-start --time-limit 7d", "--time-limit 6d23h30m"),
    ],
)
def test_the_fix_is_the_nearest_request(mixed, flags, fix):
    assert f"fix: use {fix}, or" in mixed(flags, status=2)
    mixed(f"{flags} {fix}")


def test_every_suggested_request_is_accepted():
    rng, profile, suggested = random.Random(0), MIXED.profile, 0
    types = ["g2-4", "nvidia-l4", "n2-standard-16", "n2-standard-16-4", "n2-highmem-64", "a100-80gb-1"]
    slices = ["v5e-8", "v5e-64", "v5p-128", "ct5lp-hightpu-4t", "ct5p-hightpu-4t"]
    hardware = [
        *({"compute_type": name} for name in [None, *types]),
        *({"compute_type": name, "num_slices": count} for name in slices for count in (1, 3)),
        *({"compute_class": name} for name in ("a100", "l4", "flex")),
        {"compute_class": "a100", "compute_type": "a100-8"},
        {"node_pool": "warm"},
    ]
    extras = {
        "cpu": ["2", "14", "70", "900"],
        "memory": ["1Gi", "60Gi", "300Gi"],
        "num_nodes": [2, 4, 16, 32],
        "gke_nap_provisioning": ["spot"],
        "time_limit": ["12h"],
    }
    for _ in range(400):
        asked = rng.choice(hardware) | {name: rng.choice(extras[name]) for name in extras if rng.random() < 0.35}
        job, team = Job(name="job", image="image", command="true", **asked), rng.choice(list(profile.teams.values()))
        try:
            preflight(job, profile, team)
        except Refused as refused:
            fixes = [re.match(r"use (--[^,]*), or", each.fix) for each in refused.problems]
            if all(isinstance(each, TooLarge) for each in refused.problems) and all(fixes):
                pairs = [pair for fix in fixes for pair in re.findall(r"--(\S+) (\S+)", fix[1])]
                changes = {name.replace("-", "_"): int(text) if "num" in name else text for name, text in pairs}
                preflight(replace(job, **changes), profile, team)
                suggested += 1
    assert suggested > 100


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a100", "--compute-type a100-8 --num-nodes 2"),
        ("a100", "--num-nodes 16"),
        ("l4", "--compute-type l4-2 --num-nodes 4"),
        ("any", "--num-nodes 2"),
    ],
)
def test_a_job_can_fill_a_class_and_costs_the_plans_worst_case(mixed, name, flags):
    (demand,) = [each.demand for each in MIXED.classes if each.name == name]
    assert f"about {demand.usd_hour * demand.steps:.2f} USD" in mixed(f"--compute-class {name} {flags}")


def test_a_class_jobs_pods_share_a_machines_price(mixed):
    price = MIXED.profile.machines["a2-highgpu-8g"].usd_hour
    assert f"about {price:.2f} USD" in mixed("--compute-class a100 --num-nodes 5")


def test_a_machine_type_goes_where_the_team_has_most_room(mixed):
    assert "NAP creates its nodes. The static pool warm" in mixed("--compute-type g2-4")
    assert ", pool warm," in mixed("--compute-type g2-4 --team speech")
    assert ", pool only," in mixed("--compute-type a100-80gb-1")
    assert "--placement-policy has no effect" in mixed("--compute-type a100-80gb-1 --placement-policy near")


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        ("--compute-class flex", 7200),
        ("--compute-class brief", 450),
        ("--compute-type g2-4 --gke-nap-provisioning flex-start", 7 * 86400 - 1800),
        ("--compute-class flex --time-limit 1h", 3600),
        ("--compute-class flex --time-limit None", None),
        ("--compute-class flex-first", None),
        ("--compute-class flex-first --time-limit 12h", 43200),
        ("--compute-type g2-4 --gke-nap-provisioning spot", None),
    ],
)
def test_a_job_cannot_outlive_its_nodes_for_ever_unless_it_asks_to(mixed, submit, flags, seconds):
    assert job_spec(submit(flags)).get("activeDeadlineSeconds") == seconds


def test_a_time_limit_that_was_not_asked_for_is_told(mixed):
    assert "nodes last 2h30m at most, so its time limit is 2h." in mixed("--compute-class flex")
    assert "nodes last" not in mixed("--compute-class flex --time-limit none")


def test_images_are_read_as_the_kubelet_reads_them():
    def accepted(image):
        return not list(spec_problems(Job(name="job", image=image, command="true")))

    digest = "@sha256:" + "0f" * 32
    good = ["x", "my_org/a__b--c.d:V1_0-rc.1", "localhost:5000/a", "Reg.Example/a/b", "[::1]:5000/a", "a" + digest]
    assert all(map(accepted, [*good, "us-docker.pkg.dev/example.com/p/r/i:1" + digest, "a:" + "t" * 128]))
    bad = ["Ubuntu:22.04", "gcr.io/p/img:", "gcr.io/P/i", "a//b", "a/", "a-", "a:b:c", "a:-b", "a:1+2", "a:é"]
    assert not any(map(accepted, [*bad, "https://a/b", "a@sha256:0f", "a:" + "t" * 129, "a" * 256]))


def test_all_problems_come_at_once_and_secrets_and_control_codes_are_not_echoed(submit):
    message = submit(
        "--compute-type h100-8 --num-nodes 9 --secret TOKEN=hunter2",
        "--name",
        "\x1b[2Jx",
        status=2,
        base="--team vision",
    )
    assert re.findall(r"refused: (\S+):", message) == ["--name", "--image", "--command", "--secret", "--num-nodes"]
    assert "hunter2" not in message
    assert "\x1b" not in message


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["$", "(", ")", "$(", "RANK", "lr", "x", " "]), max_size=10).map("".join))
def test_the_kubelets_expansion_gives_back_what_was_typed(text):
    variables = {"RANK": "0", "lr": "1"}

    def expand(match):
        return "$" if match[0] == "$$" else variables.get(match[1], match[0])

    assert re.sub(r"\$\$|\$\(([^)]*)\)", expand, literal(text, variables)) == text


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
        ('"vcpus": 4,', '"vcpus": NaN,', "vcpus of a Machine cannot be 'NaN'"),
        ('"guaranteed": {"cpu": 16000', '"guaranteed": {"cpu": null', "guaranteed of a Quota"),
        ('"format": 1', '"format": 2', "has format 2, and this gkenap reads up to 1"),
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


def write_stack(folder, **keys):
    named = {"gcp:project" if key == "project" else f"gkenap:{key}": value for key, value in config(**keys).items()}
    (folder / "Pulumi.x.yaml").write_text(yaml.safe_dump({"config": named}))
    return str(folder / "Pulumi.x.yaml")


def test_plan_in_its_three_forms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_stack(
        tmp_path, cluster_autoscaling=limits(("a4-highgpu-8g", 16)), apply_manifests=[{"content": {"secure": "v1:x"}}]
    )
    text = CliRunner().invoke(main, ["plan", "x"]).stdout
    assert "3 x 4 (system pool) + 2 x 224 (a4-highgpu-8g) + 97 (CPU-only jobs)" in text
    assert re.search(r"2 x a4-highgpu-8g +unknown", text)
    kinds = [each["kind"] for each in yaml.safe_load_all(CliRunner().invoke(main, ["plan", "x", "--manifests"]).stdout)]
    assert kinds.index("CustomResourceDefinition") < kinds.index("Deployment") < kinds.index("ClusterQueue")
    monkeypatch.setenv("GKENAP_MIRROR", "/nowhere")
    assert json.loads(CliRunner().invoke(main, ["plan", "x", "--json"]).stdout)["limits"]["nvidia-b200"] == 16
    assert CliRunner().invoke(main, ["plan", "y"]).exit_code == 2


def test_plan_reads_the_projects_defaults_as_pulumi_does(tmp_path):
    defaults = {"teams": {"value": {"shared": {}}}, "gkenap:cluster": {"default": {"name": "unused"}}}
    (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "gkenap", "config": defaults}))
    profile = json.loads(CliRunner().invoke(main, ["plan", write_stack(tmp_path), "--json"]).stdout)
    assert (list(profile["teams"]), profile["cluster"]["name"]) == (["shared"], "ml")


def test_the_users_own_queues_are_compared_with_the_limits_and_take_jobs(submit, tmp_path):
    (tmp_path / "queues.yaml").write_text(yaml.safe_dump_all(own_queues(gpus=8)))
    stack = write_stack(
        tmp_path,
        cluster_autoscaling=limits(("g2-standard-4", 4), ("a3-highgpu-8g", 8)),
        kueue={"config_path": "queues.yaml"},
    )
    assert "promise 8 nvidia-l4, more than the NAP limit of 4" in CliRunner().invoke(main, ["plan", stack]).stdout
    (tmp_path / "profile.json").write_text(CliRunner().invoke(main, ["plan", stack, "--json"]).stdout)
    jobset = submit("--team research --compute-type g2-4")
    assert (jobset["metadata"]["namespace"], jobset["metadata"]["labels"]["kueue.x-k8s.io/queue-name"]) == (
        "research",
        "gpus",
    )
    assert container(jobset)["resources"]["requests"] == {"nvidia.com/gpu": "1"}
    assert "the cluster can have 4" in submit("--team research --compute-type g2-4 --num-nodes 5", status=2)
    assert "the flavors that suit a3-highgpu-8g have at most 0" in submit(
        "--team research --compute-type h100-8", status=2
    )
