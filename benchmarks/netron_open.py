"""Times Netron from handing a model to its open page until the graph is drawn, in headless Chromium.

    python benchmarks/netron_open.py [--runs 3] [--cap 120] [--shot FOLDER] MODEL...

It needs `pip install netron playwright psutil` and `chromium` on PATH, and prints one line of JSON for each model.
Memory is the peak summed PSS of Chromium's processes. Netron has analytics, so only loopback requests are let through.
"""

import argparse
import asyncio
import contextlib
import json
import logging
import re
import shutil
import statistics
import threading
import time
from pathlib import Path

import netron
import psutil
from playwright.async_api import Error, Playwright, async_playwright

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--no-pings", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip
NOT_LOOPBACK = re.compile(r"^(?!http://127\.0\.0\.1:\d+/)")
WATCH_FOR_GRAPH = """addEventListener('DOMContentLoaded', async () => {
    for (;;) {
        const state = document.body.classList;
        if (state.contains('alert')) return console.log('@@' + document.getElementById('message-text').innerText);
        if (state.contains('default') && document.querySelector('.graph-node[transform]')) break;
        await new Promise(r => setTimeout(r, 20));
    }
    await new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)));
    console.log('@@');
})"""


def browser_megabytes() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "chrom" in process.name():
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
    return total / 1e6


async def open_once(playwright: Playwright, model: Path, cap: float, shots: Path | None) -> tuple[float, float, str]:
    """Seconds, peak megabytes, and what went wrong if anything did."""
    address = netron.start(None, ("127.0.0.1", 0), browse=False)
    url = f"http://{address[0]}:{address[1]}/"
    browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
    context = await browser.new_context(viewport={"width": 1600, "height": 1000}, service_workers="block")
    await context.route(NOT_LOOPBACK, lambda route: route.abort())
    await context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # As a returning user.
    await context.add_init_script(WATCH_FOR_GRAPH)
    page = await context.new_page()
    outcomes = asyncio.Queue[str]()
    page.on("console", lambda message: message.text.startswith("@@") and outcomes.put_nowait(message.text[2:]))
    page.on("crash", lambda _: outcomes.put_nowait("the tab crashed"))
    await page.goto(url)
    await asyncio.sleep(3)
    samples, done = [browser_megabytes()], threading.Event()

    def sample() -> None:
        while not done.wait(0.25):
            samples.append(browser_megabytes())

    async def draw() -> str:
        await page.set_input_files("#open-file-dialog", model)
        return await outcomes.get()

    threading.Thread(target=sample, daemon=True).start()
    started = time.perf_counter()
    try:
        failure = await asyncio.wait_for(draw(), cap)
    except TimeoutError:
        failure = f"not drawn in {cap:g} s"
    except Error as error:
        failure = str(error).splitlines()[0]
    seconds = time.perf_counter() - started
    done.set()
    samples.append(browser_megabytes())
    if shots and not failure:
        await page.screenshot(path=shots / f"netron_{model.stem}.png")
    await browser.close()
    netron.stop(address)
    return seconds, max(samples), failure


async def main(arguments: argparse.Namespace) -> None:
    async with async_playwright() as playwright:
        for model in arguments.models:
            runs: list[tuple[float, float, str]] = []
            while len(runs) < arguments.runs and not any(failure for *_, failure in runs):
                runs.append(await open_once(playwright, model.resolve(), arguments.cap, arguments.shot))
            seconds, peaks, failures = zip(*runs, strict=True)
            result = {"graph_s": statistics.median(seconds), "peak_mb": statistics.median(peaks)}
            print(json.dumps({"model": model.name, **result, "failure": failures[-1]}), flush=True)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cap", type=float, default=120)
    parser.add_argument("--shot", type=Path, metavar="FOLDER")
    asyncio.run(main(parser.parse_args()))
