"""Ships local code as a base image plus one layer. crane talks to the registries, so no Docker daemon is needed."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gkenap.errors import Failed, Problem, Refused
from gkenap.jobs.context import Contents, select
from gkenap.jobs.layer import WORKDIR, pack
from gkenap.jobs.registry_login import crane_environment
from gkenap.kube.names import IMAGE_PART

_SETTING = "GCLUSTER_IMAGE_REPO"
_IMAGE_NAME = "gkenap-job"
_HOST = r"(?:localhost|[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9-]+(?=:))(?::[0-9]+)?"
_NOT_FOUND = re.compile(r"MANIFEST_UNKNOWN|NAME_UNKNOWN|404 Not Found")
_DENIED = re.compile(r"UNAUTHORIZED|DENIED|401 Unauthorized|403 Forbidden|error getting credentials")


@dataclass(frozen=True)
class Published:
    """An image that was pushed, and what went into its layer."""

    reference: str
    """`repository@sha256:...`"""
    contents: Contents

    def __str__(self) -> str:
        return "\n".join([f"Pushed {self.contents.describe()} as {self.reference}", *self.contents.omissions()])


def repository(setting: str, project: str, region: str, of_team: str = "") -> str:
    """Where job images go. The setting is the name of an Artifact Registry repository, or a full `host/path`.

    With no setting, they go to the team's own repository.
    """
    name = setting.strip().rstrip("/")
    if of_team and not name:
        return f"{of_team}/{_IMAGE_NAME}"
    if not name:
        fix = f"have the stack give your team `registry: true`, or set {_SETTING} to a repository that you may push to"
        raise Refused(Problem("--build-context", "needs a registry for its image, and your team has none", fix))
    if re.fullmatch(IMAGE_PART, name):
        # Artifact Registry spells the project `example.com:ml` as `example.com/ml`.
        return f"{region}-docker.pkg.dev/{project.replace(':', '/')}/{name}/{_IMAGE_NAME}"
    if re.fullmatch(rf"[a-z0-9-]+-docker\.pkg\.dev/{IMAGE_PART}/{IMAGE_PART}", name):
        return f"{name}/{_IMAGE_NAME}"  # This names a repository, and images go one level below it.
    if re.fullmatch(rf"{_HOST}(?:/{IMAGE_PART})+", name):
        return name
    fix = "set it to an Artifact Registry repository's name, or to HOST/PATH in lower case with no scheme and no tag"
    raise Refused(Problem(_SETTING, f"{setting!r} is not an image repository", fix))


def publish(base_image: str, context: Path, repository: str, arch: str, token: str = "") -> Published:
    """Push the base image with the context in /workspace. The same inputs give the same digest.

    `token` is the user's Google token, for a repository in Artifact Registry.
    """
    if not shutil.which("crane"):
        raise Failed(
            "--base-image needs the program crane, which is not on PATH\n"
            "  fix: install it with `brew install crane`, `conda install -c conda-forge crane`"
            " or `go install github.com/google/go-containerregistry/cmd/crane@latest`"
        )
    platform, contents = f"linux/{arch}", select(context)
    with crane_environment(repository, token) as env, tempfile.TemporaryDirectory(prefix="gkenap-") as scratch:
        base = _resolve(base_image, platform, env)
        layer = Path(scratch, "layer.tar")
        pack(contents, layer)
        options = ["--platform", platform, "--workdir", WORKDIR, "--repo", repository]
        try:
            pushed = _crane(env, "mutate", *options, "--append", str(layer), "--", base)
        except _CraneError as error:
            fix = _login_fix(error, repository) or "check that the repository exists and can be reached"
            raise Failed(f"cannot push to {repository}: {error}\n  fix: {fix}") from None
    return Published(f"{repository}@{pushed.rpartition('@')[2]}", contents)


def _resolve(base_image: str, platform: str, env: Mapping[str, str]) -> str:
    """The base image by digest, so that the image that was checked is the one that is used."""
    try:
        pinned = f"{base_image.partition('@')[0]}@{_crane(env, 'digest', '--', base_image)}"
        manifest = json.loads(_crane(env, "manifest", "--", pinned))
        # crane's --platform chooses within an index, but takes a lone image whatever it was built for.
        if "manifests" in manifest:
            builds = [entry.get("platform", {}) for entry in manifest["manifests"]]
        else:
            builds = [json.loads(_crane(env, "config", "--", pinned))]
    except _CraneError as error:
        if "parsing reference" in str(error) or "parse reference" in str(error):
            rule = f"{base_image!r} is not an image reference"
            raise Refused(Problem("--base-image", rule, "write NAME:TAG or NAME@DIGEST, in lower case")) from None
        if _NOT_FOUND.search(str(error)):
            raise Refused(Problem("--base-image", f"{base_image} does not exist", "check its name and tag")) from None
        fix = _login_fix(error, base_image) or "check the image's name and the network"
        raise Failed(f"cannot read the base image {base_image}: {error}\n  fix: {fix}") from None
    except json.JSONDecodeError:
        raise Refused(Problem("--base-image", f"{base_image} is not a container image")) from None
    platforms = {f"{build.get('os', 'unknown')}/{build.get('architecture', 'unknown')}" for build in builds}
    if platform not in platforms:
        has = ", ".join(sorted(platforms - {"unknown/unknown"})) or "no known platform"
        rule = f"{base_image} is built for {has}, but the job's machines are {platform}"
        raise Refused(Problem("--base-image", rule, f"choose an image that has a {platform} build"))
    return pinned


class _CraneError(Exception):
    pass


def _crane(env: Mapping[str, str], *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["crane", *arguments], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise Failed(f"cannot run crane: {error.strerror}") from None
    if done.returncode:
        # Progress lines come before the error.
        reason = " ".join(done.stderr.rpartition("Error: ")[2].split())
        raise _CraneError(reason or f"crane ended with status {done.returncode}")
    return done.stdout.strip()


def _login_fix(error: _CraneError, reference: str) -> str:
    if not _DENIED.search(str(error)):
        return ""
    host = reference.partition("/")[0]
    if "/" not in reference or not re.fullmatch(_HOST, host):
        host = "index.docker.io"
    on_google = host.endswith((".pkg.dev", "gcr.io"))
    login = f"gcloud auth configure-docker {host}" if on_google else f"crane auth login {host}"
    return f"check the name and your access to it, and log in with `{login}`"
