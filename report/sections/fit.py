"""Whether a language model fits, as foreseen from its files."""

from ...model.folders.results import Fit, Folder
from ...model.units import counted, format_bytes
from .blocks import Section, Sentence, Table, Tone

TITLE = "Will it fit?"

_SHARES_SHOWN = (1 / 4, 1 / 2, 1)


def fit_sections(folder: Folder) -> list[Section]:
    fits = [fit for fit in folder.fits if fit.points]
    # Providers that hold the same need no table each.
    tables = [fit.points for fit in fits]
    return [fit_section(fit, len(fits) > 1, fit.points not in tables[:place]) for place, fit in enumerate(fits)]


def fit_section(fit: Fit, names_provider: bool = False, has_table: bool = True) -> Section:
    longest = fit.points[-1].context
    nearest = (min(fit.points, key=lambda each: abs(each.context - longest * share)) for share in _SHARES_SHOWN)
    shown = {each.context: each for each in (fit.points[0], *nearest)}.values()
    rows = [
        (f"{at.context:,}", *map(format_bytes, (at.weight_bytes, at.cache_bytes, at.working_bytes, at.total_bytes)))
        for at in shown
    ]
    blocks = [
        fit_headline(fit),
        Table(rows * has_table, ("Context", "Weights", "Cache", "Working", "Total"), figures=range(5)),
        Sentence(fit_note(fit) * has_table, "note"),
    ]
    return Section(f"{TITLE} On {fit.provider}" if names_provider else TITLE, blocks, "foreseen")


def fit_headline(fit: Fit) -> Sentence:
    first, last = fit.points[0], fit.points[-1]
    whole = f"{last.context:,} tokens take {format_bytes(last.total_bytes)}"
    if fit.room_bytes is None or fit.longest_context is None:
        return Sentence(f"{whole}. Give --memory SIZE to see what fits a device.", headline=True)
    room = f"the {format_bytes(fit.room_bytes)} of {fit.room}".replace(" of the size given", " given")
    tone: Tone = "bad" if not fit.longest_context else "warning" if fit.longest_context < last.context else "good"
    texts = {
        "bad": f"It does not fit {room}: even {first.context:,} tokens take {format_bytes(first.total_bytes)}.",
        "warning": f"Only {fit.longest_context:,} tokens fit {room}, so keep max_length within that. All {whole}.",
        "good": f"It fits {room}: {whole}.",
    }
    return Sentence(texts[tone], tone, headline=True)


def fit_note(fit: Fit) -> str:
    longer = f" One that fills the context takes {format_bytes(fit.full_prompt_bytes or 0)} more, if it is fed at once."
    loading = (
        f" Loading takes up to {format_bytes(fit.loading_bytes)} more of the host's memory, unless you save the "
        "weights as external data."
    )
    prompt = f"Working memory is for a prompt of {counted(fit.prompt_tokens, 'token')}."
    if fit.needs and fit.needs.reread_bytes_per_token:
        prompt = "It has no cache, so each step reads the whole text, and the working memory grows with that."
    beams = f" Each of the {fit.beams:,} beams that the config asks for has its own, and its own cache."
    repacked = f" The weights include {format_bytes(fit.repacked_bytes)} that the provider copies into its own layout."
    extras = [
        (beams, fit.beams > 1),
        (longer, fit.full_prompt_bytes),
        (repacked, fit.repacked_bytes),
        (loading, fit.loading_bytes),
    ]
    return prompt + "".join(text for text, applies in extras if applies)
