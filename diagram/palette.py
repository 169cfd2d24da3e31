"""The light and dark colours of the window and the exports, as '#rrggbb'.

Hue is the device. The path shows by fill and outline alone, so it reads in greyscale and with colour blindness.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ..compiler.results import Device, NodePath

Line = Literal["solid", "dashed", "dotted"]

PATH_TITLES: Mapping[NodePath, str] = {
    "fast": "fast path",
    "slow": "slow path",
    "fallback": "fallback",
    "host": "shape arithmetic",
    "removed": "folded away",
}


def _channels(colour: str) -> list[int]:
    return [int(colour[start : start + 2], 16) for start in (1, 3, 5)]


@lru_cache(maxsize=4096)
def mix(base: str, other: str, amount: float) -> str:
    """`base` moved `amount` of the way to `other`."""
    pairs = zip(_channels(base), _channels(other), strict=True)
    return "#" + "".join(f"{round(start + (end - start) * amount):02x}" for start, end in pairs)


@lru_cache(maxsize=4096)
def luminance(colour: str) -> float:
    """Relative luminance as WCAG defines it."""
    scaled = (channel / 255 for channel in _channels(colour))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in scaled)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def text_on(fill: str) -> str:
    return "#0c0d10" if luminance(fill) > 0.19 else "#ffffff"


@dataclass(frozen=True, slots=True)
class Swatch:
    """How one box is filled and outlined."""

    fill: str
    outline: str
    text: str
    width: float = 1.0
    line: Line = "solid"
    hatch: str | None = None
    """The colour of diagonal stripes over the fill."""


@dataclass(frozen=True, eq=False)
class Palette:
    dark: bool
    window: str
    """Toolbars, the titles of panels and other chrome."""
    panel: str
    """Lists, tables and text."""
    canvas: str
    """Behind graphs and plots."""
    raised: str
    """Buttons, and boxes that have no colour of their own."""
    border: str
    text: str
    muted: str
    edge: str
    accent: str
    selection: str
    """Marks what is selected in graphs and plots, where the accent could pass for a device."""
    good: str
    warning: str
    bad: str
    transfer: str
    """Copies between devices, in plots."""
    devices: Mapping[str, str]
    """The CPU's amber is far lighter than `bad`, so that a fallback never passes for an error."""
    ramp: tuple[str, ...]

    def device(self, device: Device | None) -> str:
        return self.devices[device] if device else self.muted

    def swatch(self, device: Device | None, path: NodePath | None) -> Swatch:
        hue = self.device(device)
        tint = mix(self.raised, hue, 0.26 if self.dark else 0.17)
        match path:
            case "fast":
                return Swatch(tint, hue, self.text)
            case "slow":
                return Swatch(tint, hue, self.text, 2.0, hatch=mix(tint, hue, 0.35))
            case "fallback":
                return Swatch(hue, mix(hue, self.text, 0.55), text_on(hue), 2.0)
            case "host":
                return Swatch(self.canvas, hue, self.text, line="dashed")
            case "removed":
                return Swatch(self.canvas, self.edge, self.muted, line="dotted")
            case None:
                return Swatch(self.raised, self.edge, self.text)

    def heat(self, fraction: float) -> str:
        """From cold at 0 to hot at 1, steadily further from the canvas in brightness."""
        position = min(1.0, max(0.0, fraction)) * (len(self.ramp) - 1)
        step = min(int(position), len(self.ramp) - 2)
        return mix(self.ramp[step], self.ramp[step + 1], round(position - step, 2))

    def level(self, name: str) -> str:
        """For a verdict's level, a finding's severity, or the cause of a `fallback`."""
        if name == "fallback":
            return self.device("cpu")
        return {"good": self.good, "warning": self.warning, "bad": self.bad, "error": self.bad}.get(name, self.muted)

    def mark(self, name: str) -> str:
        """For what a pass or a rewrite did to a node, or what went wrong in it."""
        if name in ("removed", "wrong", "failed"):
            return self.bad
        return {"added": self.good, "merged": self.selection}.get(name, self.warning)


LIGHT = Palette(
    dark=False,
    window="#eceef1",
    panel="#ffffff",
    canvas="#fafbfc",
    raised="#ffffff",
    border="#d0d4db",
    text="#1b1f27",
    muted="#616a78",
    edge="#8a93a1",
    accent="#1f6feb",
    selection="#8b3dff",
    good="#1a7f37",
    warning="#9a6700",
    bad="#c2183c",
    transfer="#85603f",
    devices={"cpu": "#dd8a00", "gpu": "#1c74d4", "npu": "#008a72"},
    ramp=("#fff8e1", "#fdd585", "#f4895a", "#c8386b", "#611a78"),
)

DARK = Palette(
    dark=True,
    window="#26282e",
    panel="#1d1f24",
    canvas="#16181c",
    raised="#30333b",
    border="#3c4049",
    text="#e6e8ec",
    muted="#9ba3b0",
    edge="#737c8b",
    accent="#4c94ff",
    selection="#c49bff",
    good="#4ac26b",
    warning="#e0b03c",
    bad="#f9627d",
    transfer="#a9876a",
    devices={"cpu": "#ffb224", "gpu": "#58a6ff", "npu": "#2fc7a6"},
    ramp=("#2a2540", "#64297c", "#b93c6d", "#f58550", "#fde68a"),
)
