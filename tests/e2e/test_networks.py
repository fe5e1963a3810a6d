"""The Pods of each fast network, against the real API server."""

import json

from tests.networks import FAST_JOBS, fast_jobset


def test_the_api_server_accepts_every_jobset_and_the_jobs_that_it_would_make(cluster, tmp_path):
    items = []
    for kind in FAST_JOBS:
        jobset = fast_jobset(kind, name=kind, mount=["gs://data:/data"], env={"NCCL_DEBUG": "INFO"})
        # Only a Job's Pod template is checked in full.
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": kind, "namespace": "team-vision"}}
        items += [jobset, job | jobset["spec"]["replicatedJobs"][0]["template"]]
    (file := tmp_path / "jobs.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    said = cluster.box.kubectl(
        "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", str(file)
    )
    assert said.stdout.count("created (server dry run)") == len(items)
