"""What a job says of its sweep and of the jobs that it follows, and how it is held until its turn.

A held job is in a queue that does not exist, so no Kueue can start it, whatever its version or feature gates. The
recorder moves it to its own queue. Members write these marks, so any text must be readable.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.kube.objects import KubeObject

MOST_POINTS = 1000
MOST_PARENTS = 20
MOST_POINT_TEXT = 1000
# The name goes into a label selector, which the API server would refuse with a dot or a dash at either end.
_PARENT = re.compile(r"([a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?)(?:@([0-9a-f-]{36})|\*([0-9]{1,6}))")


@dataclass(frozen=True)
class Parent:
    """A job, or a sweep, that must succeed first."""

    name: str
    uid: str = ""
    """Empty for a sweep."""
    points: int = 0

    @property
    def reference(self) -> str:
        """A job's UID, or a sweep's name."""
        return self.uid or self.name

    def __str__(self) -> str:
        return f"{self.name}@{self.uid}" if self.uid else f"{self.name}*{self.points}"


def parents_of(job: KubeObject) -> list[Parent]:
    """Those that the job still waits for. One that cannot be read is a sweep that no job is in, and never succeeds."""
    words = job.annotation(labels.AFTER).split(maxsplit=MOST_PARENTS)
    return [
        Parent(found[1], found[2] or "", int(found[3] or 0))
        if (found := _PARENT.fullmatch(word))
        else Parent("unknown")
        for word in words
    ]


def by_reference(jobsets: Iterable[JobSet]) -> dict[str, list[JobSet]]:
    """The JobSets that each `Parent.reference` stands for."""
    found = defaultdict(list)
    for jobset in jobsets:
        for reference in filter(None, (jobset.uid, jobset.label(labels.SWEEP))):
            found[reference].append(jobset)
    return dict(found)


def parents_mark(parents: Iterable[Parent]) -> str:
    """The annotation that names these parents."""
    return " ".join(map(str, parents))


def count_of(job: KubeObject, annotation: str) -> int:
    """The number in an annotation; 0 if it has none."""
    return int(found[0]) if (found := re.fullmatch("[0-9]{1,9}", job.annotation(annotation))) else 0


def data_of(job: KubeObject, annotation: str) -> Json:
    """The JSON object in an annotation; empty if it has none."""
    try:
        data = json.loads(job.annotation(annotation))
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def point_of(job: KubeObject) -> dict[str, str]:
    """The variables that tell the job from the other points of its sweep."""
    return {name: value for name, value in data_of(job, labels.POINT).items() if isinstance(value, str)}


def hold(manifest: Json, parents: Iterable[Parent]) -> None:
    """Makes a JobSet that is about to be created wait for the recorder."""
    about = manifest["metadata"]
    marks = {labels.OWN_QUEUE: about["labels"].get(labels.QUEUE), labels.AFTER: parents_mark(parents)}
    about["annotations"] |= {key: value for key, value in marks.items() if value}
    about["labels"][labels.QUEUE] = labels.HELD_QUEUE
    manifest["spec"]["suspend"] = True
