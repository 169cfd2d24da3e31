"""Advice is written for the command line. In the window it names the menu or button instead."""

import re

_TERMS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"\bwith --dim\b( NAME=N)?", "under Model › Dimensions"),
        (r"\bwith --inputs\b( \S+=FILE\.npy, or in an \.npz file)?", "under Model › Input files"),
        (r"\bwith --custom-ops\b", "under Model › Custom operator library"),
        (r"\braise --timeout\b", "allow it more time under Model › Provider options"),
        (r": --disable \S+,", " under Passes › Switch off,"),
        (r"`onnxscope fix( --[\w -]+)?`", "`Fix`"),
        (r"`onnxscope reduce`", "`Reduce`"),
    )
]


def in_window_terms(text: str) -> str:
    for pattern, words in _TERMS:
        text = pattern.sub(words, text)
    return text
