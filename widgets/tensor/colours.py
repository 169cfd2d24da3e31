"""Values as colours. NaN and infinity have colours that no number has."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from ...diagram.palette import Palette, mix
from ...profiler.tensors.results import Statistics

NAN, INFINITY = "#e616e6", "#12b812"
_STEPS = 511
_DEVIATIONS = 3


def _rgba(colour: str) -> list[int]:
    return [*bytes.fromhex(colour[1:]), 255]


@cache
def _ramp(palette: Palette) -> np.ndarray:
    """Blue below zero and orange above. Both get steadily further from the canvas in brightness."""
    cold, warm = ("#3b82e0", "#e0702a")
    far = "#ffffff" if palette.dark else "#000000"
    stops = (mix(cold, far, 0.55), cold, mix(palette.canvas, palette.text, 0.05), warm, mix(warm, far, 0.55))
    places, channels = (-1, -0.55, 0, 0.55, 1), np.array([_rgba(each) for each in stops]).T
    return np.stack([np.interp(np.linspace(-1, 1, _STEPS), places, each) for each in channels], -1).astype(np.uint8)


@dataclass(frozen=True)
class Scale:
    low: float = 0
    high: float = 1

    @classmethod
    def over(cls, every: Sequence[Statistics], is_clipped: bool) -> Self:
        """`is_clipped` leaves out the outliers, which would otherwise make all else look the same."""
        ends = []
        for each in every:
            if each.minimum is not None and each.maximum is not None:
                mean, reach = each.mean or 0, _DEVIATIONS * (each.deviation or 0) if is_clipped else np.inf
                ends += max(each.minimum, mean - reach), min(each.maximum, mean + reach)
        return cls(min(ends, default=0), max(ends, default=1))

    @property
    def neutral(self) -> float:
        """The value with no colour: 0, or the end of the range that is nearest to it."""
        return min(max(0.0, self.low), self.high) if self.high > self.low else 0.0

    def furthest(self, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Of each block, the value that stands out most."""
        with np.errstate(all="ignore"):
            return np.where(self.neutral - least > most - self.neutral, least, most)

    def heat(self, values: np.ndarray, palette: Palette) -> np.ndarray:
        """As RGBA."""
        reach = max(self.high - self.neutral, self.neutral - self.low) or 1
        with np.errstate(all="ignore"):
            shares = np.nan_to_num((values - self.neutral) / reach).clip(-1, 1)
        return marked(_ramp(palette)[np.rint((shares + 1) * (_STEPS // 2)).astype(np.intp)], values)

    def image(self, channels: np.ndarray) -> np.ndarray:
        """As RGBA, from 1, 3 or 4 channels on the last axis. A fourth is opacity only if no value is negative."""
        low = self.low if self.high > self.low else min(0.0, self.low)
        with np.errstate(all="ignore"):
            levels = np.nan_to_num((channels - low) / (self.high - low or 1)).clip(0, 1) * 255
        pixels = np.full((*channels.shape[:2], 4), 255, np.uint8)
        pixels[..., :3] = levels[..., :3]
        if channels.shape[-1] == 4 and self.low >= 0:
            pixels[..., 3] = levels[..., 3]
        return marked(pixels, np.abs(channels).max(-1))


def marked(pixels: np.ndarray, values: np.ndarray) -> np.ndarray:
    pixels[np.isinf(values)], pixels[np.isnan(values)] = _rgba(INFINITY), _rgba(NAN)
    return pixels
