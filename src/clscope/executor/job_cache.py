"""Keeps a kernel's jobs, so that a launch like an earlier one only has to patch its job."""

from collections.abc import Callable
from typing import NamedTuple

from clscope.compiler.variant import RaceMode
from clscope.executor.forms import Checks, Specialisation
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.libraries import LoadedKernel
from clscope.executor.selection import FEW_ITEMS, FILTER_IS_OFF, MANY_ITEMS, KernelForms

MakeJob = Callable[[Launch, LoadedKernel], Job]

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

    A job is for one set of buffers and sizes of local memory. With general code it is for a whole
    size class. With specialised code it is for one launch at a time, but can be given another that
    is found to need the same code.
    """

    def __init__(self, forms: KernelForms[LoadedKernel], make: MakeJob) -> None:
        self.forms = forms
        self._make = make
        self._jobs: dict[object, Job] = {}
        """By code and objects."""
        self._latest: dict[object, Job] = {}
        """By objects, and the size class, or None for specialised code."""

    def find(self, launch: Launch) -> Job | None:
        """A job that can run the launch as it is, unless it is time to specialise."""
        objects = _objects(launch)
        job = self._latest.get((None, objects))
        if job and job.fits(launch):
            return job
        job = self._latest.get((size_class(launch.items), objects))
        fits = job and job.fits(launch) and not self.forms.is_worth_specialising(launch.items)
        return job if fits else None

    def find_proven(self, launch: Launch) -> Job | None:
        """Like `find`, but also gives the last specialised job if its proofs hold."""
        last = self._latest.get((None, _objects(launch)))
        known = last.specialisation if last and last.fits_buffers() else None
        if last and known and (found := self.forms.carried_over(known, launch)):
            last.assume(launch, found)
        return self.find(launch)

    def first_for(self, launch: Launch, may_speculate: bool) -> Job:
        """The job that the launch runs first."""
        job = self.find(launch)
        if job and (may_speculate or not job.speculates):
            return job
        objects = _objects(launch)
        last = self._latest.get((None, objects))
        known = last.specialisation if last and last.fits_buffers() else None
        if found := self.forms.specialise(launch, may_speculate, known):
            job = self._latest[None, objects] = self._specialised(launch, found)
        else:
            job = self._with_code(launch, self.forms.general(launch))
            self._latest[size_class(launch.items), objects] = job
        return job

    def after(self, trial: Job, launch: Launch, mode: RaceMode) -> Job:
        """The job that runs the launch for good, after its trial."""
        found = trial.specialisation
        assert found
        checks = Checks(found.checks.uninitialized, mode)
        return self._specialised(launch, found._replace(checks=checks))

    def after_failure(self, trial: Job, launch: Launch) -> Job:
        """The same if the trial has failed: a job that checks exactly, and assumes nothing."""
        if not trial.manifest.is_tentative:
            return self.after(trial, launch, "exact")
        if found := self.forms.specialise(launch, False, None):
            exact = Checks(found.checks.uninitialized)
            return self._specialised(launch, found._replace(checks=exact))
        return self._with_code(launch, self.forms.general(launch))

    def _specialised(self, launch: Launch, found: Specialisation[LoadedKernel]) -> Job:
        job = self._with_code(launch, found.form.code(found.checks))
        job.assume(launch, found)
        return job

    def distrust_filter(self) -> None:
        """The filter has suspected a launch in vain."""
        self.forms.false_suspicions += 1
        self._latest.clear()

    def stop_assuming(self) -> None:
        self.forms.may_assume_convergence = False
        self._latest.clear()

    def stop_trials(self) -> None:
        """They have nothing more to tell."""
        self.forms.false_suspicions = FILTER_IS_OFF
        self.stop_assuming()

    def _with_code(self, launch: Launch, code: LoadedKernel) -> Job:
        key = code, _objects(launch)
        job = self._jobs.get(key)
        if not job or not job.fits_buffers():
            if len(self._jobs) >= _MOST_JOBS:
                self._jobs.clear()
                self._latest.clear()
            job = self._jobs[key] = self._make(launch, code)
        return job

    def is_current(self, job: Job) -> bool:
        """Whether its code is still the form to use, for all the time that the kernel has taken."""
        return bool(job.shape) or not self.forms.is_worth_specialising(job.items)


class StartedJob(NamedTuple):
    """A job that is running already, or has ended, on a thread outside the executor."""

    job: Job
    since: float
    """In `time.monotonic`."""
    join: Callable[[], int]
    """Waits for it to end, and returns its `layout.Status`."""


def _objects(launch: Launch) -> tuple[object, ...]:
    return (launch.indirect, *[each for each in launch.arguments if type(each) is not bytes])
