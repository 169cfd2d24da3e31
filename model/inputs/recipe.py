"""How an image file is made into an input's value. It is apart from `images` since a request holds one."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ..errors import InputError

_LONGEST_SIDE = 2**14


@dataclass(frozen=True)
class ImageRecipe:
    """An empty field is not stated. The fields without a flag come from `preprocessor_config.json`."""

    mean: tuple[float, ...] = ()
    """One value, or one for each channel. It is taken from pixels that run from 0 to `white`."""
    deviation: tuple[float, ...] = ()
    resize: tuple[int, ...] = ()
    """A height and a width, or the length of the shorter side."""
    crop: tuple[int, ...] = ()
    """The height and width of the middle part that is kept after resizing."""
    white: float = 1.0
    is_bicubic: bool = False

    def over(self, configured: "ImageRecipe") -> "ImageRecipe":
        """What the flags state, and the rest from `configured`."""
        recipe = replace(configured, resize=self.resize, crop=()) if self.resize else configured
        return replace(recipe, mean=self.mean or recipe.mean, deviation=self.deviation or recipe.deviation)

    def require_valid(self) -> Self:
        if not all(map(math.isfinite, self.mean)):
            raise InputError("--image-mean takes finite numbers, such as 0.485,0.456,0.406.")
        if not all(0 < each < math.inf for each in self.deviation):
            raise InputError("--image-std takes positive numbers, such as 0.229,0.224,0.225.")
        if len(self.resize) > 2 or not all(0 < side <= _LONGEST_SIDE for side in self.resize):
            raise InputError(f"--image-resize takes N or HEIGHT,WIDTH, each from 1 to {_LONGEST_SIDE}.")
        return self
