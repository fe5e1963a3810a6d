"""The network that a job gets, what its Pods carry for it, and what `submit` says of it."""

import json
from dataclasses import replace

import pytest
import yaml
from click.testing import CliRunner

from gkenap.catalog.gpudirect_pod import gpudirect_pod
from gkenap.cli import main
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.logs.lines import is_the_jobs_own
from gkenap.jobs.network.advice import network_notes
from gkenap.kube.launcher import LAUNCH
from gkenap.kube.pods import Pod
from sandbox.program import ROOT
from tests.networks import FAST_JOBS, fast_jobset, placed, profile_of
from tests.unit.cli.jobsets import container, job_spec, pod

WITHOUT_PLUGINS = {"NCCL_NET_PLUGIN": "none", "NCCL_TUNER_PLUGIN": "none"}


def nccl(jobset):
    return {each["name"]: each.get("value") for each in container(jobset)["env"] if each["name"].startswith("NCCL_")}


def claims(jobset):
    names = [claim["name"] for claim in container(jobset)["resources"].get("claims", [])]
    assert names == [claim["name"] for claim in pod(jobset).get("resourceClaims", [])]
    return [claim["resourceClaimTemplateName"] for claim in pod(jobset).get("resourceClaims", [])]


def host_mounts(jobset):
    hosts = {each["name"]: each["hostPath"]["path"] for each in pod(jobset)["volumes"] if "hostPath" in each}
    return {
        hosts[each["name"]]: each["readOnly"] for each in container(jobset)["volumeMounts"] if each["name"] in hosts
    }


def has_no_fast_network(jobset):
    annotations = job_spec(jobset)["template"]["metadata"]["annotations"]
    installer, *sidecars = pod(jobset)["initContainers"]
    return (
        not (claims(jobset) or sidecars)
        and not any(key.startswith(("devices.", "networking.")) for key in annotations)
        and "capabilities" not in container(jobset)["securityContext"]
        and not any("set -- bash" in word or "LIBTPU" in word for word in installer["command"])
    )


def dry_run(tmp_path, stack, *flags):
    (tmp_path / "profile.json").write_text(json.dumps(profile_of(stack).to_dict()))
    common = ["job", "submit", "--dry-run", "--profile", str(tmp_path / "profile.json"), "--team", "vision"]
    result = CliRunner().invoke(main, [*common, *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.stdout)), " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("kind", "name", "version", "nics", "more_devices", "host"),
    [
        ("high", "tcpx", "v2.0.12", 4, [], {}),
        ("mega", "tcpxo", "v1.0.21", 8, ["/dev/dmabuf_import_helper"], {"/dev/aperture_devices": True}),
    ],
)
def test_a_gpudirect_pod(kind, name, version, nics, more_devices, host):
    jobset = fast_jobset(kind)
    _, sidecar = pod(jobset)["initContainers"]
    registry = {"high": "mirror.example.com/google", "mega": "us-docker.pkg.dev"}[kind]
    assert sidecar["image"] == f"{registry}/gce-ai-infra/gpudirect-{name}/tcpgpudmarxd-dev:{version}"
    assert sidecar["restartPolicy"] == "Always"
    assert not is_the_jobs_own(sidecar["name"])
    annotations = job_spec(jobset)["template"]["metadata"]["annotations"]
    devices = [each["path"] for each in yaml.safe_load(annotations[f"devices.gke.io/container.{sidecar['name']}"])]
    assert devices == [*(f"/dev/nvidia{n}" for n in range(8)), "/dev/nvidiactl", "/dev/nvidia-uvm", *more_devices]
    interfaces = json.loads(annotations["networking.gke.io/interfaces"])
    assert interfaces[0] == {"interfaceName": "eth0", "network": "default"}
    assert interfaces[-1] == {"interfaceName": f"eth{nics}", "network": f"gpudirect-{nics - 1}"}
    assert host_mounts(jobset) == {"/home/kubernetes/bin/nvidia": True} | host


@pytest.mark.parametrize("kind", ["high", "mega"])
def test_the_sidecar_takes_nothing_from_the_job(kind):
    mounts = ["secret://hub:/hub", "scratch:/scratch:rw"]
    jobset = fast_jobset(kind, env={"LD_PRELOAD": "/run/tcpx/own.so"}, mount=mounts)
    sidecar = pod(jobset)["initContainers"][1]
    assert sidecar == pod(fast_jobset(kind))["initContainers"][1]
    paths = [each["mountPath"] for each in container(jobset)["volumeMounts"]]
    assert len(paths) == len(set(paths))
    its_volumes = {each["name"] for each in sidecar["volumeMounts"]}
    shared = [each for each in container(fast_jobset(kind))["volumeMounts"] if each["name"] in its_volumes]
    assert shared and all(each["readOnly"] for each in shared)


def test_the_sidecar_follows_the_plugins_version_and_registry():
    machine = profile_of("gpudirect").all_machines["a3-megagpu-8g"]
    images = [gpudirect_pod(machine, {"gpudirect_tcpxo": version}).sidecar["image"] for version in ("v1.0.14", "")]
    assert [image.rpartition(":")[2] for image in images] == ["v1.0.20", "v1.0.21"]
    assert gpudirect_pod(machine, {}, "mirror/x").sidecar["image"].startswith("mirror/x/gce-ai-infra/")


@pytest.mark.parametrize("kind", FAST_JOBS)
def test_a_fast_network_changes_neither_the_request_nor_the_command(kind):
    stack, options = FAST_JOBS[kind]
    jobset = fast_jobset(kind)
    assert Pod(spec=pod(jobset)).requests == placed(stack, **options).hardware.request
    assert container(jobset)["command"] == [*LAUNCH, "train"]
    assert not has_no_fast_network(jobset)
    assert not nccl(jobset).keys() & WITHOUT_PLUGINS


@pytest.mark.parametrize(
    ("kind", "templates", "folders"),
    [
        ("ultra", ["rdma-8"], ["gib", "nvidia"]),
        ("b200", ["rdma-8"], ["gib", "nvidia"]),
        ("gb200", ["rdma-4", "nvlink-job"], ["gib", "nvidia"]),
        ("gb300", ["rdma-8", "nvlink-job"], []),
        ("v6e", ["netdev-2"], []),
    ],
)
def test_claims(kind, templates, folders):
    jobset = fast_jobset(kind)
    assert claims(jobset) == templates
    assert host_mounts(jobset) == {f"/home/kubernetes/bin/{folder}": True for folder in folders}


def test_the_jobs_own_settings_win():
    assert nccl(fast_jobset("high"))["NCCL_ALGO"] == "Ring"
    own = fast_jobset("high", env={"NCCL_ALGO": "Tree"})
    assert [each["value"] for each in container(own)["env"] if each["name"] == "NCCL_ALGO"] == ["Tree"]


@pytest.mark.parametrize("kind", [kind for kind in FAST_JOBS if kind != "v6e"])
def test_one_machine_or_part_of_each_takes_no_nics_and_loads_no_plugin(kind):
    for jobset in (fast_jobset(kind, num_nodes=1), fast_jobset(kind, gpus=2)):
        assert has_no_fast_network(jobset)
        assert nccl(jobset) == WITHOUT_PLUGINS


def test_one_slice_takes_no_nics():
    assert has_no_fast_network(fast_jobset("v6e", num_slices=1))


def test_one_machine_gets_its_nics_if_nccl_is_told_to_use_nothing_else():
    assert claims(fast_jobset("gb200", num_nodes=1, env={"NCCL_NET": "gIB"})) == ["rdma-4"]


@pytest.mark.parametrize(
    ("stack", "machine", "settings"),
    [("dranet", "b200-8", WITHOUT_PLUGINS), ("dranet", "h100-8", {}), ("gpudirect", "g2-4", {})],
)
def test_plugins_are_switched_off_only_where_they_may_be_found(stack, machine, settings):
    placement = placed(stack, compute_type=machine, num_nodes=2, gke_nap_provisioning="spot")
    jobset = build_jobset(placement, profile_of(stack), "image")
    assert has_no_fast_network(jobset)
    assert nccl(jobset) == settings


def test_the_dry_run_prints_the_compute_domain_first(tmp_path):
    flags = ["--name", "job", "--image", "image", "--command", "true", "--node-pool", "gb200", "--num-nodes", "3"]
    (domain, jobset), _ = dry_run(tmp_path, "dranet", *flags)
    assert (domain["kind"], domain["metadata"]["namespace"]) == ("ComputeDomain", "team-vision")
    assert domain["spec"] == {"numNodes": 3, "channel": {"resourceClaimTemplate": {"name": claims(jobset)[1]}}}


def test_a_cluster_without_the_dra_driver_gets_no_compute_domain():
    placement, profile = placed("dranet", **FAST_JOBS["gb200"][1]), profile_of("dranet")
    older = replace(profile, addons={name: each for name, each in profile.addons.items() if "dra" not in name})
    assert claims(build_jobset(placement, older, "image")) == ["rdma-4"]
    assert network_notes(placement.job, placement.hardware, older, placement.team) == [
        "Network: RDMA. For NVLink between machines, have nvidia_dra_driver installed."
    ]


SPOT = {"gke_nap_provisioning": "spot"}
PLAIN = "the ordinary Pod network"


@pytest.mark.parametrize(
    ("stack", "options", "said"),
    [
        (*FAST_JOBS["high"], "GPUDirect-TCPX."),
        (*FAST_JOBS["mega"], "GPUDirect-TCPXO."),
        (*FAST_JOBS["b200"], "RDMA."),
        (*FAST_JOBS["gb200"], "NVLink within a domain of 18 machines, and RDMA between domains."),
        (
            *FAST_JOBS["gb300"],
            "NVLink within a domain of 18 machines, and RDMA (if the image has gIB) between domains.",
        ),
        (*FAST_JOBS["v6e"], "2 dedicated NICs between slices."),
        ("dranet", {"compute_class": "v6e"}, "the slice's own interconnect."),
        ("dranet", {"compute_class": "b200"}, None),
        (
            "gpudirect",
            {"node_pool": "mega", "num_nodes": 2, "gpus": 4},
            f"{PLAIN}. A fast one takes all of each machine's GPUs: leave out --gpus.",
        ),
        ("gpudirect", {"compute_type": "g2-4", "num_nodes": 2}, f"{PLAIN}."),
        ("gpudirect", {"compute_type": "h100-4", "num_nodes": 2, **SPOT}, f"{PLAIN}."),
        (
            "gpudirect",
            {"compute_type": "h100-mega-8", "num_nodes": 2, **SPOT},
            f"{PLAIN}. For GPUDirect-TCPXO, use --node-pool mega.",
        ),
        (
            "gpudirect",
            {"compute_type": "h100-mega-8", "num_nodes": 5, **SPOT},
            f"{PLAIN}. The pool mega has GPUDirect-TCPXO, but team vision cannot have this much of it.",
        ),
        ("dranet", {"compute_type": "b200-8", "num_nodes": 2, **SPOT}, f"{PLAIN}. For RDMA, use --compute-class b200."),
        (
            "dranet",
            {"compute_type": "h100-8", "num_nodes": 2},
            f"{PLAIN}. For GPUDirect-TCPX, have a pool of a3-highgpu-8g added with `gpudirect: true`.",
        ),
        (
            "dranet",
            {"compute_type": "v6e-16", "num_slices": 2},
            f"{PLAIN} between slices. For 2 dedicated NICs, use --compute-class v6e.",
        ),
        (
            "dranet",
            {"compute_type": "v6e-8", "num_slices": 2},
            f"{PLAIN} between slices. For 2 dedicated NICs, have a class or a pool of ct6e-standard-4t added with `rdma: true`.",
        ),
    ],
)
def test_submit_names_the_network_and_the_way_to_a_faster_one(stack, options, said):
    notes = [note for note in placed(stack, **options).notes if note.startswith("Network")]
    assert notes == ([f"Network: {said}"] if said else [])


def test_the_bandwidth_example_is_accepted_and_its_program_arrives_whole(tmp_path):
    file = ROOT / "examples/nccl_bandwidth.yaml"
    (jobset,), told = dry_run(tmp_path, "gpudirect", "--file", str(file), "--node-pool", "mega")
    assert "Network: GPUDirect-TCPXO." in told
    assert container(jobset)["command"][-1] == yaml.safe_load(file.read_text())["command"][-1]
    compile(container(jobset)["command"][-1], file.name, "exec")
