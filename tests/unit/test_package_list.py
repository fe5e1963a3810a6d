"""pyproject.toml lists the packages by hand, so a new folder or kind of data file could be left out of the wheel."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]


def shipped_files():
    """Each file under the package's folders, with the name of the package that it lies in."""
    for package, folder in SETUPTOOLS["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            parts = path.relative_to(ROOT / folder).parts
            is_link = f"{package}.{parts[0]}" in SETUPTOOLS["package-dir"]
            if path.is_file() and not is_link and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield ".".join([package, *parts[:-1]]), path


def test_every_folder_is_a_listed_package():
    assert set(SETUPTOOLS["packages"]) == {package for package, _ in shipped_files()}


def test_every_data_file_matches_a_pattern():
    patterns = ["*.py", *SETUPTOOLS["package-data"]["*"]]
    assert [path for _, path in shipped_files() if not any(map(path.match, patterns))] == []
