"""Bytes to text, for files that seldom say which encoding they use."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

_SAMPLE_BYTES = 200_000
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WESTERN = ("äöüßé", "àâæçéèêëîïôœùûü", "áéíñóúü", "áâãàçéêíóôõú", "àèéìòù", "åäæöøé", "áðéíóúýþæö")
_CENTRAL = ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíľňóôšťúýž", "áéíóöőúüű", "čćđšž", "ăâîşţ")
# Statistics cannot tell these code pages apart in a short text. Whether its letters all belong
# to one language can.
_LATIN = (
    ("cp1252", _WESTERN),
    ("cp1250", _CENTRAL),
    ("cp1254", ("çğıöşüâîİ",)),
    ("iso8859-2", _CENTRAL),
    ("mac-roman", _WESTERN),
    ("cp850", _WESTERN),
)
# The same goes for these, which the commonest characters of each language give away.
_EAST_ASIAN = {
    "cp932": "[ぁ-ヶ]",
    "euc_jp": "[ぁ-ヶ]",
    "cp949": "[이다는에을를하니요의가지]",
    "gb18030": "[的一是不了在有我们这请您，。]",
    "big5": "[的一是不了在有我們這請您，。]",
}
_OTHER_SCRIPTS = ("cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874")
_NON_LATIN_WORD = re.compile(rb"(?:[\x81-\x9f][\x40-\xfc]){3,}|[\x80-\xff]{3,}")
_SYMBOL_INSIDE_A_WORD = re.compile(r"[a-zA-Z][³¹¿¾¼±¶£¥„”†‡‰‚ˆ˜¯][a-zA-Z]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class NotText(ValueError):
    pass


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    guessed: bool = False


def decode(data: bytes, declared: str | None = None) -> Decoded:
    decoded = _decode(data, declared)
    sample = decoded.text[:_SAMPLE_BYTES].rstrip("\0")
    if len(_CONTROL.findall(sample)) > max(2, len(sample) // 50):
        raise NotText
    text = decoded.text.lstrip("\ufeff").rstrip("\0\x1a")
    return Decoded(text, decoded.encoding, decoded.guessed)


def _decode(data: bytes, declared: str | None) -> Decoded:
    marked = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding := marked or _unmarked_utf16(data[:_SAMPLE_BYTES]):
        return Decoded(data.decode(encoding, "replace"), encoding)
    # Text that is valid UTF-8 is UTF-8 whatever it declares, except in the 7-bit encodings.
    for encoding in (
        (declared, "utf-8") if data.isascii() and b"\x1b" in data else ("utf-8", declared)
    ):
        if encoding:
            with suppress(UnicodeError, LookupError):
                return Decoded(data.decode(_as_browsers_read(encoding)), encoding)
    if (mended := _utf8_with_stray_bytes(data)) is not None:
        return Decoded(mended, "utf-8", guessed=True)
    encoding = _guess(data[:_SAMPLE_BYTES])
    return Decoded(data.decode(encoding, "replace"), encoding, guessed=True)


def _as_browsers_read(encoding: str) -> str:
    """Windows programs write these labels on their own, larger code pages."""
    name = codecs.lookup(encoding).name
    return {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}.get(name, name)


def _unmarked_utf16(sample: bytes) -> str | None:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < len(sample) / 20 or min(even, odd) * 10 >= max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _utf8_with_stray_bytes(data: bytes) -> str | None:
    """A UTF-8 file to which a Windows program added a line."""
    text = data.decode("utf-8", "surrogateescape")
    sample = text[:_SAMPLE_BYTES]
    stray = len(_ESCAPED_BYTE.findall(sample))
    if stray * 2 > sum(not character.isascii() for character in sample):
        return None
    return _ESCAPED_BYTE.sub(
        lambda byte: bytes([ord(byte[0]) & 255]).decode("cp1252", "replace"), text
    )


def _guess(sample: bytes) -> str:
    high = sum(byte > 127 for byte in sample)
    # A run of one byte is a ruled line, not a word.
    in_words = sum(len(run) for run in _NON_LATIN_WORD.findall(sample) if len(set(run)) > 1)
    if in_words * 2 > high and (encoding := _other_script(sample)):
        return encoding
    fitting = (encoding for encoding, alphabets in _LATIN if _fits(sample, encoding, alphabets))
    return next(fitting, "cp1252")


def _other_script(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:
        # The sample may end in the middle of a character.
        sample = sample.rpartition(b"\n")[0] or sample
    for encoding, commonest in _EAST_ASIAN.items():
        with suppress(UnicodeError):
            text = re.sub(r"[\0-\x7f]", "", sample.decode(encoding))
            if len(re.findall(commonest, text)) * 10 > len(text):
                return encoding
    best = from_bytes(sample, cp_isolation=[*_EAST_ASIAN, *_OTHER_SCRIPTS]).best()
    return best.encoding if best else None


def _fits(sample: bytes, encoding: str, alphabets: tuple[str, ...]) -> bool:
    text = sample.decode(encoding, "replace")
    if re.search("[\ufffd\x80-\x9f]", text) or _SYMBOL_INSIDE_A_WORD.search(text):
        return False
    letters = {c for c in set(text) if c.isalpha() and not c.isascii()} - set("µºª")
    if not letters and encoding != "cp1252":
        return False
    return any(letters <= set(alphabet + alphabet.upper()) for alphabet in alphabets)
