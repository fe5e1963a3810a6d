"""Every cause, in the order in which they outrank each other."""

from types import ModuleType

from gkenap.diagnosis.cause import Cause
from gkenap.diagnosis.rules import (
    admission,
    checkup,
    classes,
    compute,
    controllers,
    drift,
    endings,
    kueue,
    nap,
    notes,
    progress,
    sizes,
    startup,
)


def _causes(*modules: ModuleType) -> tuple[Cause, ...]:
    return tuple(value for module in modules for value in vars(module).values() if isinstance(value, Cause))


# The layers that a job passes through, with what is true now (classes, nap, sizes) ahead of what happened (compute).
VERDICTS = _causes(endings, controllers, kueue, admission, startup, classes, nap, sizes, compute, progress)
NOTES = _causes(notes)
CHECKS = _causes(controllers, checkup, drift)
CAUSES = {cause.name: cause for cause in (*VERDICTS, *NOTES, *CHECKS)}
