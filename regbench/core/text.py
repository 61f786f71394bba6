"""Text as people save and type it."""

import unicodedata
from math import inf

from charset_normalizer import CharsetMatch, from_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(raw: bytes) -> CharsetMatch | None:
    """In the first of the usual encodings that fits. A table of `5°` looks like no language, so
    how tidy the text seems has no say."""
    fitting = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    text = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    return None if text is None or "\0" in str(text) else text


NARROW = {0xFF00 + offset: 0x20 + offset for offset in range(1, 95)}
"""From the full-width letters and digits of East Asian keyboards."""
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))


def tidy(text: str) -> str:
    """With single spaces inside, none around, and accents in one form."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def folded(text: str) -> str:
    """Equal for texts that differ in spaces or letter case only."""
    return tidy(text).translate(NARROW).casefold()
