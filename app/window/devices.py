"""The providers that this machine offers, found in the background."""

from collections.abc import Sequence

from ...runtime.results import Chip, ProviderStatus
from ..events import Event
from ..jobs import tasks
from ..jobs.job import Job
from ..jobs.tasks import Survey
from .controller import Controller


class Devices:
    def __init__(self, controller: Controller) -> None:
        self.statuses: list[ProviderStatus] = []
        """Empty until the first survey has ended."""
        self.default = ""
        self.chips: Sequence[Chip] = ()
        self.changed: Event[[]] = Event()
        self._controller = controller
        self._job: Job[Survey] | None = None

    def status(self, provider: str) -> ProviderStatus | None:
        return next((status for status in self.statuses if status.id == provider), None)

    def survey(self) -> Job[Survey]:
        """The survey that is under way, or else a new one."""
        return self._job if self._job and not self._job.is_over else self.refresh()

    def refresh(self, asks_others: bool = False) -> Job[Survey]:
        """Look again, as after a runtime was added. Other machines are asked again only with `asks_others`."""
        if self._job:
            self._job.abandon()
        job = Job("Looking for devices", tasks.survey_machine, asks_others)
        self._job = self._controller.start(job, outlives_file=True)
        self._job.succeeded.connect(self.show)
        return self._job

    def show(self, survey: Survey) -> None:
        self.statuses, self.default, self.chips = Survey(*survey)
        self.changed.emit()
