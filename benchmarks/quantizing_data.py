"""Samples for `quantizing.py`. Each kind has a folder `given`, which the quantizers get, and another, `unseen`.

The sentences were written for this benchmark. The photographs are those that scikit-image ships, and none is in both
folders. The sounds are synthetic vowels, since no package that we use ships speech.
"""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

TOKENS = 32
SENTENCES = {
    "given": """The train to the coast leaves at a quarter past nine.
        She repaired the fence before the first snow fell.
        How many eggs does this recipe need?
        Interest rates rose for the third time this year, and mortgage lenders followed within a day.
        My laptop will not wake from sleep.
        The committee postponed its vote until more evidence had been gathered from the three affected districts.
        Owls hunt mostly by sound.
        Please send the signed contract back by Friday.
        A thin layer of ice covered the pond, and the children were told to keep well away from it.
        Thanks!
        The patient reported a mild headache and no fever.
        Our team lost 3 to 1 after leading at half time.
        Copper conducts heat far better than steel does.
        Where can I buy a ticket for the museum?
        He wrote his first novel at sixty, in a rented room above a bakery, and never published another.
        The function returns an empty list when the file is missing.
        Heavy rain is expected in the north on Tuesday.
        I did not enjoy the film, although the music was lovely.
        Turn left at the church and follow the river for two miles.
        The treaty of 1648 ended thirty years of war.
        Fresh basil should be added at the very end.
        Why is the sky red in the evening?
        The tenant must give one month's notice in writing.
        Bees tell each other where flowers are by dancing.
        Your parcel has been delayed, and should now arrive between 10 and 12 tomorrow morning.
        Nobody answered the door.
        The telescope found water vapour around a distant planet.
        We moved house twice while I was at school.
        Prime numbers become rarer as numbers grow, but they never run out.
        Could you turn the radio down a little?
        The factory will close in March, with the loss of 400 jobs.
        A good map is worth more than a fast horse.""",
    "unseen": """The ferry was cancelled because of strong winds.
        Who painted the ceiling of this chapel?
        Add the flour slowly, and stir until no lumps remain.
        Shares in the airline fell sharply after it warned of lower profits for the summer season.
        My password no longer works.
        Glaciers carve wide valleys with steep sides.
        The judge ruled that the search had been unlawful.
        Good morning.
        After two years abroad she found that her home town had changed less than she had.
        Take one tablet twice a day with food.
        The compiler warns about an unused variable on line 12.
        Is there a cheaper room with a view of the garden?
        Wolves were brought back to the park in 1995.
        He plays the cello badly but with great joy.
        The bridge carries six lanes of traffic and a railway across the estuary.
        I would like to cancel my subscription.""",
}
PHOTOGRAPHS = {
    "given": "astronaut.png brick.png camera.png coffee.png coins.png grass.png hubble_deep_field.jpg retina.jpg",
    "unseen": "chelsea.png clock_motion.png gravel.png ihc.png motorcycle_left.png rocket.jpg",
}
_CROPS = {"given": ((0, 0, 1), (0.3, 0.05, 0.65), (0.05, 0.45, 0.5)), "unseen": ((0, 0, 1), (0.2, 0.2, 0.6))}
_RATE, _WINDOW, _HOP, _BANDS, _FRAMES = 16_000, 400, 160, 80, 3000

Made = Iterator[dict[str, np.ndarray] | Image.Image]


def sentences(part: str) -> Made:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer  # pyright: ignore[reportMissingImports]

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    for line in SENTENCES[part].splitlines():
        ids = np.zeros((1, TOKENS), np.int64)
        found = tokenizer.encode(line.strip()).ids[:TOKENS]
        ids[0, : len(found)] = found
        yield {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": 0 * ids}


def photographs(side: int) -> Callable[[str], Made]:
    def crops(part: str) -> Made:
        package = find_spec("skimage")
        assert package and package.origin, "This needs scikit-image."
        for name in PHOTOGRAPHS[part].split():
            photograph = Image.open(Path(package.origin).parent / "data" / name).convert("RGB")
            for left, top, size in (min(photograph.size) * np.array(crop) for crop in _CROPS[part]):
                yield photograph.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + size, top + size))

    return crops


def sounds(part: str) -> Made:
    """As Whisper takes them: the logarithm of the power in 80 mel bands, for 30 seconds."""
    random = np.random.default_rng(part == "given")
    edges = 700 * (10 ** (np.linspace(0, np.log10(1 + _RATE / 2 / 700), _BANDS + 2)) - 1)
    hertz = np.fft.rfftfreq(_WINDOW, 1 / _RATE)
    bands = np.array([np.interp(hertz, edges[at : at + 3], [0, 2, 0]) for at in range(_BANDS)])
    bands /= (edges[2:] - edges[:-2])[:, None]
    for _ in range(8 if part == "given" else 4):
        spoken = np.concatenate([_vowel(random) for _ in range(random.integers(20, 80))])
        wave = np.pad(spoken, (0, _FRAMES * _HOP + _WINDOW - len(spoken)))
        frames = np.lib.stride_tricks.sliding_window_view(wave, _WINDOW)[::_HOP][:_FRAMES] * np.hanning(_WINDOW)
        power = np.log10(np.maximum(bands @ (np.abs(np.fft.rfft(frames)) ** 2).T, 1e-10))
        yield {"input_features": ((np.maximum(power, power.max() - 8) + 4) / 4)[None].astype(np.float32)}


def _vowel(random: np.random.Generator) -> np.ndarray:
    time = np.arange(random.integers(2000, 5000)) / _RATE
    harmonics = random.uniform(90, 240) * np.arange(1, 30)[:, None]
    formants = random.uniform((300, 900, 2200), (800, 2200, 3200))
    loudness = (1 / (1 + ((harmonics - formants) / 120) ** 2)).sum(1, keepdims=True)
    voice = (loudness * np.sin(2 * np.pi * harmonics * time)).sum(0) * np.hanning(len(time))
    return 0.05 * voice + random.normal(0, 0.002, len(time))


def write(folder: Path, make: Callable[[str], Made]) -> Path:
    """A folder that is there already is kept."""
    for part in ("given", "unseen"):
        samples = [] if (folder / part).is_dir() else list(make(part))
        (folder / part).mkdir(parents=True, exist_ok=True)
        for number, sample in enumerate(samples):
            if isinstance(sample, Image.Image):
                sample.save(folder / part / f"{number:02}.png")
            else:
                np.savez(folder / part / f"{number:02}.npz", allow_pickle=False, **sample)
    return folder
