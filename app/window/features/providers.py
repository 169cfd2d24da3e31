"""The Providers dialog: what this machine has, and getting more."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ....report.sections.environment import cleared, removed
from ....runtime.results import ProviderStatus, RuntimeStatus
from ....widgets.dialogs import Question
from ...jobs import tasks
from ...jobs.job import Job, JobFailure
from ..main_window import MainWindow
from .provider_choice import use_provider

T = TypeVar("T")


def install(window: MainWindow) -> None:
    providers = cache(lambda: Providers(window))

    def show() -> None:
        providers().show()

    window.hooks.views["providers"] = show
    window.hooks.get_provider = lambda status: providers().get(status)
    window.commands.add(
        "&Providers…", show, menu="Model", order=110, icon="chip", tip="This machine's providers, and how to get more"
    )


class Providers:
    """Changes go on when the dialog is closed, and then end in a notice."""

    def __init__(self, window: MainWindow) -> None:
        from ....widgets.providers_dialog import ProvidersDialog

        self._window = window
        self._change: Job[Any] | None = None
        self._looks: dict[str, Job[Any]] = {}
        self._is_current: set[str] = set()
        self._unadded: tuple[str, ...] = ()
        """What was typed for a machine that could not be added, which is offered again."""
        self.dialog = dialog = ProvidersDialog(window)
        dialog.use_requested.connect(self._use)
        dialog.install_requested.connect(self._install)
        dialog.adopt_requested.connect(self._adopt)
        dialog.add_machine_requested.connect(self._add_machine)
        dialog.clear_cache_requested.connect(self._clear_cache)
        dialog.remove_runtime_requested.connect(self._remove_runtime)
        dialog.add_plugin_requested.connect(self._add_plugin)
        dialog.remove_plugin_requested.connect(self._remove_plugin)
        dialog.download_requested.connect(self._download)
        dialog.refresh_requested.connect(lambda: self._look_again(asks_others=True))
        dialog.tabs.currentChanged.connect(lambda _: self._fill_tab())
        dialog.progress.cancel_clicked.connect(self._cancel)
        window.devices.changed.connect(lambda: dialog.show_providers(window.devices.statuses))

    def show(self) -> None:
        devices = self._window.devices
        self.dialog.show_providers(devices.statuses)
        if not devices.statuses:
            self._watch("providers", devices.survey())
        self.dialog.show()
        self.dialog.raise_()
        self._fill_tab()

    def get(self, status: ProviderStatus) -> None:
        self.show()
        if status.can_download:
            self._download(status.id)
        elif self._change is None or self._change.is_over:
            self._add_runtime(status.recipe)

    def _fill_tab(self) -> None:
        """Looking starts every runtime, so each list is fetched only once it is needed."""
        dialog = self.dialog
        if "runtimes" not in self._is_current and dialog.tabs.currentWidget() is dialog.runtimes:
            self._look("runtimes", tasks.describe_runtimes).succeeded.connect(dialog.show_runtimes)
        if "Windows ML" not in self._is_current and dialog.tabs.currentWidget() is dialog.catalog:
            self._look("Windows ML", tasks.describe_catalog).succeeded.connect(dialog.show_catalog)

    def _look(self, subject: str, task: Callable[[], T]) -> Job[T]:
        if earlier := self._looks.get(subject):
            earlier.abandon()
        self._is_current.add(subject)
        job = self._window.controller.start(Job(f"Looking at {subject}", task), quiet=True, outlives_file=True)
        job.failed.connect(self._tell_failure)
        job.failed.connect(lambda _: self._is_current.discard(subject))
        self._watch(subject, job)
        return job

    def _look_again(self, asks_others: bool = False) -> None:
        self._is_current.clear()
        self._watch("providers", self._window.devices.refresh(asks_others))
        if self.dialog.isVisible():
            self._fill_tab()

    def _watch(self, subject: str, job: Job[Any]) -> None:
        self._looks[subject] = job
        job.progressed.connect(self._show_progress)
        job.ended.connect(self._show_progress)
        self._show_progress()

    def _running(self) -> Job[Any] | None:
        return next((job for job in (self._change, *self._looks.values()) if job and not job.is_over), None)

    def _show_progress(self) -> None:
        self.dialog.set_busy(self._change is not None and not self._change.is_over)
        if job := self._running():
            self.dialog.progress.show_progress(job.stage, job.fraction, 0)
        else:
            self.dialog.progress.show_idle()

    def _cancel(self) -> None:
        if job := self._running():
            job.cancel()

    def _start_change(self, job: Job[T], outcome: Callable[[T], str]) -> None:
        self._change = self._window.controller.start(job, quiet=True, outlives_file=True)
        self.dialog.show_message("")
        job.succeeded.connect(lambda result: self._tell(outcome(result), "good"))
        job.succeeded.connect(lambda _: self._look_again())
        job.failed.connect(self._tell_failure)
        self._watch("change", job)

    def _tell_failure(self, failure: JobFailure) -> None:
        is_cancelled = failure.kind == "cancelled"
        self._tell("Cancelled." if is_cancelled else failure.message, "note" if is_cancelled else "bad")

    def _tell(self, text: str, level: str) -> None:
        self.dialog.show_message(text, level)
        if not self.dialog.isVisible():
            self._window.notify(text, level=level, key="providers")

    def _use(self, provider: str) -> None:
        use_provider(self._window, provider)
        self.dialog.accept()

    def _install(self, name: str) -> None:
        if name:
            self._add_runtime(name)
            return
        text = "It gets an environment of its own, downloaded from the package index."
        question = Question(self.dialog, "Install a version of ONNX Runtime", text, "Install")
        version = question.add_line("Version", "1.25, or with a build: directml-1.24.4")
        question.ask(lambda: self._add_runtime(version.text().strip()))

    def _adopt(self) -> None:
        text = "Any Python that has ONNX Runtime 1.24 or later will do. Nothing is installed into it."
        question = Question(self.dialog, "Use a Python of mine", text, "Add")
        name = question.add_line("Name", "my-build")
        command = question.add_line("Python", "Its path, or a command that starts it", "All files (*)")
        question.ask(lambda: self._add_runtime(name.text().strip(), command.text()))

    def _add_machine(self) -> None:
        text = "`ssh HOST` must work without asking anything.\nEach model that you use on it is copied there."
        question = Question(self.dialog, "Add another machine", text, "Add")
        name = question.add_line("Name", "laptop")
        host = question.add_line("Host", "me@laptop.local, or a name from your SSH config")
        python = question.add_line("Python", "Leave it empty to have one found there", is_needed=False)
        for line, typed in zip((name, host, python), self._unadded, strict=False):
            line.setText(typed)

        def add() -> None:
            self._unadded = name.text().strip(), host.text().strip(), python.text().strip()
            self._add_runtime(self._unadded[0], self._unadded[2] or None, self._unadded[1])
            assert self._change is not None
            self._change.succeeded.connect(lambda _: setattr(self, "_unadded", ()))

        question.ask(add)

    def _clear_cache(self, name: str) -> None:
        job = Job(f"Clearing the cache of {name}", tasks.clear_cache, name)
        self._start_change(job, lambda sizes: cleared(name, *sizes))

    def _add_runtime(self, name: str, python: str | None = None, host: str | None = None) -> None:
        job = Job(f"Adding {name}", tasks.add_runtime, name, python, host=host)
        self._start_change(job, lambda runtime: f"Added `{runtime.name}`, with {', '.join(runtime.providers)}.")

    def _remove_runtime(self, runtime: RuntimeStatus) -> None:
        name, is_ours = runtime.name, runtime.kind == "managed"
        text = f"Delete `{name}` and its packages?" if is_ours else f"Forget `{name}`? Its Python is left as it is."
        text = f"Forget `{name}`, and delete the models that were copied there?" if runtime.host else text
        job = Job(f"Removing {name}", tasks.remove_runtime, name)
        Question(self.dialog, "Remove a runtime", text, "Remove").ask(
            lambda: self._start_change(job, lambda gone: removed(gone) if gone.host else f"Removed `{name}`.")
        )

    def _add_plugin(self) -> None:
        text = "A plugin is a program, and runs with your rights. Add only one that you trust."
        question = Question(self.dialog, "Add a plugin library", text, "Add")
        name = question.add_line("Name", "VendorExecutionProvider")
        library = question.add_line("Library", "Its path", "Libraries (*.dll *.so *.so.* *.dylib)")
        runtimes = (status.environment.runtime for status in self._window.devices.statuses if status.available)
        runtime = question.add_choice("Runtime", list(dict.fromkeys(["default", *runtimes])))
        device = question.add_choice("Device", ("GPU", "NPU", "CPU"))

        def add() -> None:
            path, kind = Path(library.text().strip()), device.currentText().lower()
            job = Job("Adding a plugin", tasks.add_plugin, name.text().strip(), path, runtime.currentText(), kind)
            self._start_change(job, _started)

        question.ask(add)

    def _remove_plugin(self, name: str) -> None:
        self._start_change(Job(f"Removing {name}", tasks.remove_plugin, name), lambda _: f"Removed `{name}`.")

    def _download(self, provider: str) -> None:
        text = f"Windows will download `{provider}` and install it for the whole machine. That can take minutes."
        job = Job(f"Downloading {provider}", tasks.download_provider, provider)
        Question(self.dialog, "Download a provider", text, "Download").ask(lambda: self._start_change(job, _started))


def _started(status: ProviderStatus) -> str:
    if status.available:
        return f"{status.title} works on {status.environment.adapter}."
    return f"{status.title} is installed, but does not start. {status.reason}"
