"""What the empty window offers, and the samples menu."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu

from ....resources.samples import SAMPLES_FOLDER, Sample, samples
from ....runtime.results import Chip, ProviderStatus, labelled
from ....widgets.parts import Command, add_to_menu
from ....widgets.welcome import Entry, Welcome
from ..main_window import MainWindow
from .files import FOLDER_TIP, choose_and_open, choose_and_open_folder

_MOST_LINES = 7


def install(window: MainWindow) -> None:
    entries = [Entry(Command(each.title, partial(open_sample, window, each)), each.lesson) for each in samples()]
    about_machine = [
        Command("Check…", lambda: window.hooks.check_providers(), "Run a small known model on each provider"),
        Command("Providers…", lambda: window.hooks.views["providers"](), "What is installed, and how to get more"),
    ]
    openers = [
        Command("Open a model or report…", partial(choose_and_open, window)),
        Command("Open a folder…", partial(choose_and_open_folder, window), FOLDER_TIP),
    ]
    page = Welcome(openers, entries, about_machine)
    window.set_welcome(page)
    window.dragging_changed.connect(page.set_dragging)

    menu = QMenu("Open a &sample", window)
    for entry in entries:
        add_to_menu(menu, entry.command)
    window.commands.place(menu, menu="File", order=30)

    def update() -> None:
        if window.state.path is None:
            recent = map(Path, window.settings.recent_files[:_MOST_LINES])
            page.show_recent_files([_recent_entry(window, path) for path in recent])
            has_others = any(each.available and each.environment.is_remote for each in window.devices.statuses)
            page.show_devices(_device_entries(window), has_others)

    for event in (window.state.opened, window.devices.changed, window.refresh_requested):
        event.connect(update)
    for event in (window.state.opened, window.devices.changed):
        event.connect(partial(_tell_of_idle_npu, window, page))


def open_sample(window: MainWindow, sample: Sample) -> None:
    """On a provider where its lesson shows, so it may have to wait for the list of devices."""
    if sample.providers and not window.devices.statuses:
        window.devices.survey().succeeded.connect(lambda _: _open_now(window, sample))
    else:
        _open_now(window, sample)


def _open_now(window: MainWindow, sample: Sample) -> None:
    usable = [each for each in sample.providers if (status := window.devices.status(each)) and status.available]
    provider = window.state.provider if window.state.provider in usable else next(iter(usable), "")
    inputs = [str(SAMPLES_FOLDER / name) for name in sample.inputs]
    job = window.controller.open(sample.path, replace(window.controller.blank_request(provider), inputs=inputs))
    if sample.providers and not usable:
        titles = [status.title for each in sample.providers if (status := window.devices.status(each))]
        text = f"This sample's lesson shows on {' or '.join(titles or sample.providers)}, not set up here."
        window.notify(text, commands=[Command("Providers…", window.hooks.views["providers"])])
    elif show_view := window.hooks.views.get(sample.view):
        job.succeeded.connect(lambda _: show_view())


def _recent_entry(window: MainWindow, path: Path) -> Entry:
    return Entry(Command(path.name, partial(window.open_files, [path]), str(path)), str(path.parent))


def _tell_of_idle_npu(window: MainWindow, page: Welcome) -> None:
    window.notices.dismiss("npu")
    is_due = window.state.has_model if window.state.path else not page.shows_first_device()
    if is_due and (chip := next((each for each in window.devices.chips if each.is_idle_npu), None)):
        get = _getting(window, chip)
        window.notify(chip.complaint if get else chip.warning, commands=[get] if get else [], key="npu", waits=True)


def _getting(window: MainWindow, chip: Chip) -> Command | None:
    if (offer := chip.offer) is None:
        return None
    how = "Windows downloads it, once you agree" if offer.can_download else "It is downloaded from the package index"
    return Command(f"Get {offer.title}", lambda: window.hooks.get_provider(offer), how)


def _device_entries(window: MainWindow) -> list[Entry]:
    """The chips, then the providers that only emulate, compile for or predict one."""
    devices = window.devices

    def of_chip(chip: Chip) -> Entry:
        kind = chip.device.upper()
        if not chip.providers:
            get = _getting(window, chip)
            problem = f"Not usable yet. {chip.reason} {'' if get else chip.next_step}".strip()
            more = Command(chip.name, lambda: window.hooks.views["providers"](), chip.complaint)
            return Entry(more, kind * (kind not in chip.name), "none", problem, get)
        titles = dict.fromkeys(status.title for each in chip.providers if (status := devices.status(each)))
        note = " · ".join(dict.fromkeys([kind, *titles]))
        tip = f"Run models on {chip.name}{f', driver {chip.driver}' * bool(chip.driver)}"
        return Entry(
            Command(chip.name, partial(window.controller.choose_provider, chip.providers[0]), tip), note, chip.device
        )

    def of_other(status: ProviderStatus) -> Entry:
        evidence = None if status.evidence == "hardware" or str(status.evidence) in status.title else status.evidence
        note = " · ".join(filter(None, (evidence, status.environment.adapter)))
        return Entry(
            Command(labelled(status.title, status.id), partial(window.controller.choose_provider, status.id)),
            note,
            status.device,
        )

    on_chips = {each for chip in devices.chips for each in chip.providers}
    others = [each for each in devices.statuses if each.available and each.id not in on_chips]
    return [*map(of_chip, devices.chips), *map(of_other, others[: max(0, _MOST_LINES - len(devices.chips))])]
