"""The stack file's JSON Schema and the config reference, both of which are made from the model."""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft7Validator

from gkenap.cli import main
from gkenap.config.load import load_stack
from gkenap.config.reference import with_tables
from gkenap.config.schema import stack_schema
from gkenap.errors import Refused
from gkenap.install.planning import plan_stack
from gkenap.sources import limits
from gkenap.sources.settings_yaml import load_settings

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/config.md").read_text(encoding="utf-8")
VALIDATOR = Draft7Validator(stack_schema())
STALE = "run `python -m gkenap.config.reference`"

ACCEPTED = {
    "another provider's key": "gcp:region: us-central1",
    "a bare key": "teams: {a: {share: 2}}",
    "a quoted integer": "gkenap:kueue: {gang_retries: '3'}",
    "a quoted fraction": "gkenap:budget_usd_hour: '12.5'",
    "a quoted boolean": "gkenap:kueue: {install: 'False'}",
    "a choice in capitals": "gkenap:cluster_autoscaling: {autoprovisioning_disk_type: PD-SSD}",
    "an empty section": "gkenap:kueue:",
    "an empty team": "gkenap:teams: {a: }",
    "an empty value": "gkenap:cluster_autoscaling: {oauth_scopes: }",
    "a number as text": "gkenap:apply_manifests: [{source: a.yaml, name: 7}]",
    "secret content": "gkenap:apply_manifests: [{content: {secure: abc}}]",
    "a secret variable": "gkenap:kueue: {config_template_vars: {token: {secure: abc}}}",
}
REFUSED = {
    "a misspelt section": "gkenap:team: {}",
    "a key that lost its indentation": "\ngkenap:budget_usd_hour: 5",
    "a bare key that lost its indentation": "\nteams: {}",
    "a misspelt bare section": "team: {}",
    "a misspelt key": "gkenap:kueue: {instal: true}",
    "a misspelt key in a bare section": "kueue: {instal: true}",
    "a misspelt key in a list": "gkenap:apply_manifests: [{sorce: a.yaml}]",
    "a misspelt choice": "gkenap:cluster_autoscaling: {autoprovisioning_disk_type: pd-sdd}",
    "a missing key": "gkenap:cluster_autoscaling: {limits: [{autoprovisioning_machine_type: g2-standard-4}]}",
    "a number out of range": "gkenap:cluster_autoscaling: {autoprovisioning_disk_size_gb: 5}",
    "a word for a number": "gkenap:kueue: {gang_retries: many}",
    "a version read as a number": "gkenap:kueue: {version: 0.10}",
    "a secret that the plan would show": "gkenap:cluster_autoscaling: {service_account_email: {secure: abc}}",
}


def stack_with(tmp_path, line):
    path = tmp_path / "Pulumi.dev.yaml"
    path.write_text(f"config:\n  gkenap:cluster: {{name: ml}}\n  {line}\nencryptionsalt: abc\n")
    return path


def test_the_committed_schema_is_what_the_command_prints():
    printed = CliRunner().invoke(main, ["schema"]).stdout
    Draft7Validator.check_schema(json.loads(printed))
    assert printed == (ROOT / "stack.schema.json").read_text(encoding="utf-8"), STALE


@pytest.mark.parametrize("stack", ["dev", "prod", "sandbox"])
def test_the_example_stacks_are_valid(stack):
    VALIDATOR.validate(load_settings(ROOT / f"Pulumi.{stack}.yaml"))


@pytest.mark.parametrize("line", ACCEPTED.values(), ids=ACCEPTED)
def test_the_schema_and_the_loader_both_accept(tmp_path, line):
    path = stack_with(tmp_path, line)
    load_stack(path)
    VALIDATOR.validate(load_settings(path))


@pytest.mark.parametrize("line", REFUSED.values(), ids=REFUSED)
def test_the_schema_and_the_loader_both_refuse(tmp_path, line):
    path = stack_with(tmp_path, line)
    with pytest.raises(Refused):
        load_stack(path)
    assert not VALIDATOR.is_valid(load_settings(path))


@pytest.mark.parametrize("prefix", ["gkenp", "GKENAP", "gke-nap"])
def test_a_misspelt_prefix_is_refused(tmp_path, prefix):
    with pytest.raises(Refused, match="did you mean gkenap:budget_usd_hour"):
        load_stack(stack_with(tmp_path, f"{prefix}:budget_usd_hour: 5"))


def test_a_refused_value_is_shown_as_typed_but_for_what_cannot_be_seen(tmp_path):
    with pytest.raises(Refused, match=r'"zoë\\u200b" must be'):
        load_stack(stack_with(tmp_path, r'gkenap:teams: {a: {namespace: "zo\xeb\u200b"}}'))


def test_the_schema_requires_a_cluster():
    assert not VALIDATOR.is_valid({"config": {"gcp:project": "acme"}})


def test_the_reference_is_current():
    assert with_tables(REFERENCE) == REFERENCE, STALE


def test_the_reference_gives_the_real_limits():
    for text in (
        f"| {limits.MAX_FILE_BYTES // limits.MIB} MiB |",
        f"| {limits.MAX_VALUES:,}, of which YAML aliases may add {limits.MAX_ALIASED_VALUES:,} |",
        f"| {limits.MAX_DEPTH} levels |",
        f"| {limits.MAX_DOWNLOAD_SECONDS:g} s, and {limits.MAX_SILENCE_SECONDS:g} s of silence |",
        f"| {limits.MAX_CONTEXT_BYTES // 2**30} GiB and {limits.MAX_CONTEXT_ENTRIES:,} entries |",
    ):
        assert text in REFERENCE


def test_the_examples_in_the_reference_plan(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)
    assert examples
    for example in examples:
        VALIDATOR.validate(yaml.safe_load(example))
        (tmp_path / "Pulumi.dev.yaml").write_text(example)
        plan_stack(load_stack(tmp_path / "Pulumi.dev.yaml"))
