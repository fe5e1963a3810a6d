import json
import re
from pathlib import Path

import pytest

from gkenap.diagnosis.offline import check_files, inspect_files
from gkenap.diagnosis.registry import CAUSES
from gkenap.diagnosis.saved import save_evidence
from tests.unit.diagnosis import cluster_cases, job_cases, node_cases
from tests.unit.diagnosis.builders import cluster_findings, job_findings, judged, words

JOB_CASES = job_cases.CASES | node_cases.CASES
CASES = JOB_CASES | cluster_cases.CASES


def column(index):
    return [
        pytest.param(cause, evidence, id=f"{cause}-{number}")
        for cause, case in CASES.items()
        for number, evidence in enumerate(case[index] if isinstance(case[index], list) else [case[index]])
    ]


def findings(cause, evidence):
    return (job_findings if cause in JOB_CASES else cluster_findings)(evidence)


def test_every_cause_has_a_case():
    assert sorted(CASES) == sorted(CAUSES)


@pytest.mark.parametrize(("cause", "evidence"), column(1))
def test_the_cause_is_found(cause, evidence):
    found = findings(cause, evidence)
    assert cause in found
    assert CASES[cause][0] in words(found[cause])
    assert found[cause].fix or found[cause].kind != "fault"


@pytest.mark.parametrize(("cause", "evidence"), column(2))
def test_a_near_miss_is_not(cause, evidence):
    assert cause not in findings(cause, evidence)


@pytest.mark.parametrize(("cause", "evidence"), column(1))
def test_saved_evidence_gives_the_same_findings(cause, evidence, tmp_path):
    file = tmp_path / "evidence.json"
    if cause in JOB_CASES:
        save_evidence(judged(evidence).evidence, file)
        assert json.dumps(inspect_files([file]).to_dict()) == json.dumps(judged(evidence).to_dict())
    else:
        save_evidence(evidence, file)
        assert check_files([file]).findings == list(cluster_findings(evidence).values())


def test_the_docs_list_every_cause_in_order():
    page = (Path(__file__).parents[3] / "docs" / "troubleshooting.md").read_text()
    rows = [f"| `{one.name}` | {one.layer} | {one.kind} | {one.who} | {one.meaning} |" for one in CAUSES.values()]
    assert re.findall(r"^\| `[a-z-]+` \|.*", page, re.MULTILINE) == rows
