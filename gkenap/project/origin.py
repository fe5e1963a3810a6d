"""Where this copy of gkenap came from, so that a new project installs the same one.

gkenap is not on PyPI. A requirement by bare name would install whatever a stranger publishes under that name.
"""

import json
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gkenap.errors import Problem, Refused


def own_requirement() -> str:
    """The line for requirements.txt that installs gkenap from where this copy came from."""
    # In a checkout, the build's egg-info is found before the installed distribution, and has no such record.
    for distribution in distributions(name="gkenap"):
        if record := distribution.read_text("direct_url.json"):
            return requirement(json.loads(record))
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "pyproject.toml").is_file() and (checkout / "Pulumi.yaml").is_file():
        return requirement({"url": checkout.as_uri()})
    rule = "cannot be written: this gkenap was installed by name, so nothing records where it came from"
    raise Refused(
        Problem("requirements.txt", rule, "install gkenap again from its git URL, a wheel's path or a folder")
    )


def requirement(direct_url: Mapping[str, Any]) -> str:
    """The line for requirements.txt, from the record that pip keeps of an install from a URL or a path."""
    url = _without_credentials(direct_url["url"])
    fragment = []
    if vcs := direct_url.get("vcs_info"):
        # Older versions of pip refuse a repository's URL that has no host.
        url = url.replace("file:///", "file://localhost/")
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if sha256 := direct_url.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragment.append(f"sha256={sha256}")
    if folder := direct_url.get("subdirectory"):
        fragment.append(f"subdirectory={folder}")
    return f"gkenap[pulumi] @ {url}" + ("#" + "&".join(fragment) if fragment else "")


def _without_credentials(url: str) -> str:
    """The URL without its login and query, which can hold a token. SSH's user, as in `git@`, is only a name."""
    parts = urlsplit(url)
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
