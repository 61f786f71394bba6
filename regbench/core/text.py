"""Text as people save and type it."""

import unicodedata

from charset_normalizer import CharsetMatch, from_bytes


def decoded(raw: bytes) -> CharsetMatch | None:
    """None for what is not text. Unrestricted, the guess would take cp1252 for cp1250."""
    return from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()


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
