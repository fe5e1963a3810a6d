import hashlib
import os

import pytest

from gkenap.errors import Refused
from gkenap.sources.download import Downloads
from gkenap.sources.source import load_source

TEXT = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${name}"}}\n'
DEV = {"name": "dev"}


@pytest.fixture
def load(tmp_path):
    def load(source, files=(), variables=DEV, sha256=None):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(files[name] if isinstance(files, dict) else TEXT)
        downloads = Downloads(tmp_path / "lock")
        found = load_source(
            source, base=tmp_path, template_vars=variables, sha256=sha256, downloads=downloads, where="field"
        )
        return [(document.origin, document.body["metadata"]["name"]) for document in found]

    return load


def test_a_directory_is_sorted_flat_and_renders_only_templates(load):
    files = ["d/c.json", "d/b.YML", "d/a.yaml", "d/e.yaml.TFTPL", "d/.f.yaml", "d/g.md", "d/h.yaml/i.yaml"]
    plain = [(f"d/{name}:1", "${name}") for name in ("a.yaml", "b.YML", "c.json")]
    assert load("./d/", files) == [*plain, ("d/e.yaml.TFTPL:1", "dev")]


@pytest.mark.parametrize(("variables", "name"), [(DEV, "dev"), ({}, "${name}")])
def test_a_named_file_or_url_is_rendered_if_there_are_variables(load, server, tmp_path, variables, name):
    server.pages["/a.yaml"] = TEXT.encode()
    assert load(str(tmp_path / "a.txt"), ["a.txt"], variables) == [("a.txt:1", name)]
    assert load(f"{server.url}/a.yaml", (), variables) == [(f"{server.url}/a.yaml:1", name)]


def test_a_remote_template_is_known_by_its_path(load, server):
    server.pages["/a.tftpl?key=1"] = TEXT.encode()
    with pytest.raises(Refused, match=r"/a.tftpl\?\.\.\.:1: the variable 'name' is not set"):
        load(f"{server.url}/a.tftpl?key=1", variables={})


def test_origins_say_when_lines_have_moved(load):
    template = "%{ for name in range(2) ~}\n" + TEXT + "%{ endfor ~}\n"
    assert load("a.tftpl", {"a.tftpl": template}) == [("a.tftpl (rendered):1", "0"), ("a.tftpl (rendered):2", "1")]


def test_a_pin_covers_the_bytes_before_rendering(load, server):
    server.pages["/a"] = TEXT.encode()
    for source in ("a.tftpl", f"{server.url}/a"):
        assert load(source, ["a.tftpl"], sha256=hashlib.sha256(TEXT.encode()).hexdigest())[0][1] == "dev"
        with pytest.raises(Refused, match=r"field: .* is pinned to 0000"):
            load(source, sha256="0" * 64)


def test_a_directorys_problems_come_together(load, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/link.yaml").symlink_to("absent")
    os.mkfifo(tmp_path / "d/pipe.yaml")
    with pytest.raises(Refused) as caught:
        load("d", {"d/a.yaml": "a: [", "d/b.yaml": TEXT, "d/c.tftpl": "${x}"})
    assert [problem.where for problem in caught.value.problems] == [
        "d/a.yaml:2",
        "d/c.tftpl:1",
        "d/link.yaml",
        "d/pipe.yaml",
    ]


REFUSED = {
    "misspelt": ("d/queue.yml", ["d/queue.yaml"], None, "(?s)no file or directory d/queue.yml.*mean d/queue.yaml"),
    "missing folder": ("x/y", [], None, "a relative one starts at"),
    "no manifests": ("d", ["d/README.md", "d/.git/a.json"], None, "d has no manifests"),
    "only subfolders": ("d", ["d/e/f/a.yaml"], None, "(?s)only in subfolders.*d/e/f"),
    "pinned directory": ("d", ["d/a.yaml"], "0" * 64, "sha256 pins one file"),
    "bucket": ("gs://b/a.yaml", [], None, "gs:// sources are not supported"),
    "blank": ("", ["a.yaml"], None, "is not a path"),
    "content in place of a path": ("x" * 5000, [], None, "cannot be read"),
}


@pytest.mark.parametrize(("source", "files", "sha256", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(load, source, files, sha256, message):
    with pytest.raises(Refused, match=message) as caught:
        load(source, files, sha256=sha256)
    assert caught.value.problems[0].where == "field"
