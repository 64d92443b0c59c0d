"""Recognises where a writer admits to having been wrong. A change here needs a new index version."""

import re

# The index term of a reply's passage that admits something. No word has this term.
ADMISSION_TERM = "0xadmission"
# Every admission has one of these. Looking for them is much quicker than looking for the whole.
KEY_WORDS = ("wrong", "mistaken", "incorrect", "misdiagnosed", "retract", "herring", "falsch", "geirrt", "誤り", "错了")
_ADMISSION = re.compile(
    r"(?i)(?<!if )(?<!unless )(?<!whether )\b(?:I was (?:wrong|mistaken)|I (?:misdiagnosed|retract)"
    r"|(?:my|the|that) [^.,;:]{0,40}?\b(?:diagnosis|theory|hypothesis|explanation|conclusion|claim)"
    r"(?: [^.,;:]{1,60}?)? (?:was|turned out to be) (?:wrong|incorrect|mistaken)"
    r"|(?:was|were|turned out to be) a red herring"
    r"|ich lag falsch|ich habe mich geirrt)\b"
    r"|(?:先ほど|さきほど|前回)の[^。]{1,30}は誤りでした|我(?:之前|刚才)?(?:说|搞|判断)错了"
)


def admits_a_mistake(text: str) -> bool:
    """Return whether a text says outright that something said before was wrong."""
    return any(word in text for word in KEY_WORDS) and bool(_ADMISSION.search(text))
