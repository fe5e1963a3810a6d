"""Whose credentials are used, and what happens when they are missing or run out."""

import sys

import pytest

from gkenap.change.identity import choose_login
from gkenap.change.record import Place
from gkenap.cluster.api import ApiError, NoLogin
from gkenap.cluster.google import Google, google_login
from gkenap.profile import ClusterInfo
from tests.stacks import refusal
from tests.unit.change.builders import World

pytestmark = pytest.mark.usefixtures("google")
ML = ClusterInfo("ml", "us-central1", "acme")


@pytest.mark.parametrize(
    ("working", "impersonate", "chosen"),
    [
        ("adc,gcloud", "", ["--use_application_default_credentials"]),
        ("gcloud", "", []),
        ("adc,gcloud,deployer", "deployer", ["--impersonate_service_account=deployer"]),
    ],
)
def test_a_deployment_logs_in_as_pulumis_google_provider_does(monkeypatch, working, impersonate, chosen):
    monkeypatch.setenv("LOGINS", working)
    assert list(choose_login(Place("new", ML), impersonate)) == chosen


def test_a_deployment_with_no_login_or_no_plugin_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("LOGINS", "")
    assert "neither application-default credentials nor gcloud" in refusal(choose_login, Place("new", ML), "")
    (tmp_path / "gke-gcloud-auth-plugin").unlink()
    assert "gcloud components install" in refusal(choose_login, Place("new", ML), "")
    assert not choose_login(Place("kubeconfig", ML), "")


def test_the_helper_falls_back_to_application_default_credentials_only_where_it_looks_like_ci(monkeypatch, tmp_path):
    assert google_login(ML).token().startswith("gcloud ")
    monkeypatch.setenv("LOGINS", "adc")
    assert google_login(ML).token().startswith("adc ")
    (tmp_path / "gcloud").touch(0o755)
    with pytest.raises(NoLogin, match=r"run `gcloud auth login` \(.*no gcloud credentials"):
        google_login(ML)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert google_login(ML).token().startswith("adc ")


def test_an_expired_login_in_a_terminal_ends_with_the_advice(monkeypatch, capfd):
    monkeypatch.setenv("LOGINS", "")
    monkeypatch.setattr(sys, "stdin", sys.__stdin__)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(NoLogin, match=r"your login may have expired: run `gcloud auth login`$"):
        google_login(ML)
    assert "no gcloud credentials" in capfd.readouterr().err


def test_googles_token_is_renewed_when_it_has_expired_and_then_kept(google, serve):
    serve(World())
    client = Google.through(google_login(ML))
    client.describe_cluster()
    google.expired.add(google.tokens[0])
    assert client.describe_cluster() == client.describe_cluster()
    first, _, renewed, _ = google.tokens
    assert google.tokens == [first, first, renewed, renewed]


def test_a_new_token_that_google_refuses_too_is_an_error(google):
    google.expired = {"old", "new"}
    with pytest.raises(ApiError, match="answered 401"):
        Google(ML, "old", lambda: "new").describe_cluster()
    assert google.tokens == ["old", "new"]
