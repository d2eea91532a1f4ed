"""Turns the spaces and punctuation of other scripts into the ASCII that the rules expect."""

from prcrawl.relations.text.markdown import Prose

_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF], "")
_MARKS = str.maketrans("‐‑【】、“”„«»「」", '--[],"""""""')
# These marks hold the space that ends a clause.
_CLAUSE_ENDS = str.maketrans({"。": ". ", "，": ", ", "：": ": ", "；": "; "})
_PLAIN: dict[int, str | int] = {**_FULL_WIDTH, **_SPACES, **_INVISIBLE, **_MARKS, **_CLAUSE_ENDS}


def plain(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def plain_prose(text: Prose) -> Prose:
    """Return both texts with plain punctuation, still of one length."""
    if text.shown.isascii():
        return text
    stated = (
        plain(shown) if stated == shown else stated * len(plain(shown))
        for stated, shown in zip(text.stated, text.shown, strict=True)
    )
    return Prose("".join(stated), plain(text.shown))
