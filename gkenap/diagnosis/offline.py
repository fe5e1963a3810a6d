"""Judges saved evidence, with no cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gkenap.diagnosis.judge import Checkup, Diagnosis, check_cluster, diagnose
from gkenap.diagnosis.saved import find_subject, load_evidence
from gkenap.errors import Problem, Refused


def inspect_files(
    paths: Sequence[str | Path], name: str | None = None, *, pod: str | None = None, namespace: str | None = None
) -> Diagnosis:
    with refusing_odd_shapes():
        evidence = load_evidence(paths)
        return diagnose(evidence, find_subject(evidence, name, pod, namespace))


def check_files(paths: Sequence[str | Path]) -> Checkup:
    with refusing_odd_shapes():
        return check_cluster(load_evidence(paths))


@contextmanager
def refusing_odd_shapes() -> Iterator[None]:
    """The code that reads a JobSet's state and a Profile relies on shapes that an edited file may not have."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        rule = f"an object is not as the cluster writes it ({type(error).__name__}: {error})"
        raise Refused(
            Problem("--from", rule, "save it again with `kubectl get -o yaml`, and leave it whole")
        ) from error
