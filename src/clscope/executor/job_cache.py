"""Keeps a kernel's jobs, so that a launch like an earlier one only has to patch its job."""

from collections.abc import Callable
from typing import NamedTuple

from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.selection import FEW_ITEMS, MANY_ITEMS, KernelForms

_MOST_JOBS = 256
_SIZE_CLASSES = (
    range(1, FEW_ITEMS + 1),
    range(FEW_ITEMS + 1, MANY_ITEMS),
    range(MANY_ITEMS, 1 << 63),
)


def size_class(items: int) -> range:
    """The counts of work-items that get the same general code as this one."""
    return _SIZE_CLASSES[(items > FEW_ITEMS) + (items >= MANY_ITEMS)]


class JobCache:
    """The compiled forms of one kernel, and the jobs that were made for them.

    A job is for one set of buffers and sizes of local memory. With specialised code it is for one
    set of launch sizes too, and with general code for a whole size class.
    """

    def __init__(self, forms: KernelForms) -> None:
        self.forms = forms
        self._jobs: dict[object, Job] = {}

    def find(self, launch: Launch) -> Job | None:
        """A job that can run the launch, unless it is time to specialise."""
        objects = _objects(launch)
        job = self._jobs.get((launch.sizes, objects))
        if job and job.fits(launch):
            return job
        job = self._jobs.get((size_class(launch.items), objects))
        return job if job and job.fits(launch) and self.is_current(job) else None

    def is_current(self, job: Job) -> bool:
        """Whether its code is still the form to use, for all the time that the kernel has taken."""
        return bool(job.shape) or not self.forms.is_worth_specialising(job.items)

    def add(self, launch: Launch, job: Job) -> None:
        if len(self._jobs) >= _MOST_JOBS:
            self._jobs.clear()
        self._jobs[launch.sizes if job.shape else size_class(job.items), _objects(launch)] = job


class StartedJob(NamedTuple):
    """A job that is running already, or has ended, on a thread outside the executor."""

    job: Job
    since: float
    """In `time.monotonic`."""
    join: Callable[[], int]
    """Waits for it to end, and returns its `layout.Status`."""


def _objects(launch: Launch) -> tuple[object, ...]:
    return (launch.indirect, *[each for each in launch.arguments if type(each) is not bytes])
