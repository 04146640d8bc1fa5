"""Brings the many spellings of a phrase down to the one that the grammar reads."""

import re
import unicodedata

# In cron's order, and in English whatever the locale.
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
VARIANTS = {
    "tue": "tues",
    "wed": "weds",
    "thu": "thur thurs",
    "sep": "sept",
    "second": "seconds sec secs",
    "minute": "minutes min mins",
    "hour": "hours hr hrs",
    "day": "days",
    "week": "weeks wk wks",
    "month": "months",
    "year": "years yr",
    "every": "each",
    "tomorrow": "tmrw tmr tomorow tommorow tommorrow",
    "tonight": "tonite",
    "to": "through thru till til until",
    "starting": "beginning",
    "weekday": "workday",
    "every weekday": "weekdays workdays",
    "mon and wed and fri": "mwf",
    "every weekend": "weekends",
    "every weekday night": "weeknights",
    "weekday night": "weeknight",
    "every morning": "mornings",
    "every afternoon": "afternoons",
    "every evening": "evenings",
    "every night": "nights nightly",
    "every hour": "hourly",
    "every day": "daily everyday",
    "every week": "weekly",
    "every 2 week": "fortnightly",
    "every month": "monthly",
    "every quarter": "quarterly",
    "every year": "yearly annually",
    "12:00pm": "noon midday",
    "last": "final",
    "15": "fifteen",
    "20": "twenty",
    "30": "thirty",
    "45": "forty-five",
    "90": "ninety",
    "15th": "fifteenth",
}
SPELLINGS = {
    **{name[:3].lower(): name[:3].lower() for name in WEEKDAYS + MONTHS},
    **{name.lower(): name[:3].lower() for name in WEEKDAYS + MONTHS},
    **{f"{name.lower()}s": f"every {name[:3].lower()}" for name in WEEKDAYS},
    **{word: str(n) for n, word in enumerate(NUMBERS.split(), 1)},
    **{word: f"{n}th" for n, word in enumerate(ORDINALS.split(), 1) if word != "second"},
    **{word: usual for usual, words in VARIANTS.items() for word in words.split()},
}
WEEKDAY = "(?:sun|mon|tue|wed|thu|fri|sat)"
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
UNIT = "(?:second|minute|hour|day|week|month|quarter|year)"

BEFORE_WORDS = (
    (r"^[\"'`]+|[\"'`.!? ]+$", ""),
    (r"^please,? |,? (?:please|pls|thanks)$", ""),
    (r"(?<=\d) ?([ap])\.?m\b\.?", r"\1m"),
    (r"(?<=[a-z])\.(?= |,|$)", ""),
    (r"@", " at "),
    (r"&|\+(?! ?\d)", " and "),
    (r"\bm-f\b", "mon to fri"),
    (r"\b(\d\d?(?::\d\d)?[ap])\b", r"\1m"),
    (r"\b(?:an|one|1) hour and a half\b", "90 minute"),
    (r"(?<=[a-z])/(?=[a-z])|,", " , "),
    (r"(?<=\d)(?:st|nd|rd)\b", "th"),
    (r"(?<=\d)(?=(?:sec|min|hour|hr|day|week)s?\b|(?:second|minute)s?\b)", " "),
    (r"\b(?:business|working|work|week) (days?)\b", r"week\1"),
    (r"\bhalf[- ]hourly\b", "every 30 minute"),
    (r"\b(?:12 ?)(noon|midnight)\b", r"\1"),
    (r"(?<!\d )\bsecond(?= (?!from|at|on)\w)", "2th"),
)
AFTER_WORDS = (
    (r"\bevery (?:every|single)\b", "every"),
    (r"(?<=\d) ([ap])\.?m\b", r"\1m"),
    (r"\b(?:a )?half (?:an )?hour\b|\bhalf-hour\b", "30 minute"),
    (r"\b(?:a )?quarter (?:of an )?hour\b", "15 minute"),
    (r"\b(?:a )?fortnight\b", "2 week"),
    (rf"\bonce (?:an?|per|every) (?=(?:\d+ )?{UNIT})", "every "),
    (rf"\ban? (?={UNIT}\b)", "1 "),
    (r"\b(every|in) (\d+) ?h(?: (?=\d+m))?(\d\d?)m?\b", r"\1 \2 hour \3 minute"),
    (r"\b(every|in) (\d+) ?h\b", r"\1 \2 hour"),
    (r"\b(every|in) (\d+) ?m\b", r"\1 \2 minute"),
    (r"\b(every|in) (\d+) ?s\b", r"\1 \2 second"),
    (r"\b(every|in) (\d+) ?d\b", r"\1 \2 day"),
    (r"\b(?:(?:on|every) )?alternat(?:e|ing) (?:every )?", "every other "),
    (r"\bevery other every\b", "every other"),
    (rf"\bevery (?!1th)(\d+)th (?={UNIT}\b(?!.* (?:month|quarter|year|{MONTH})\b))", r"every \1 "),
    (r"\b(?:of (?:the |1 )?|in the )(month|quarter)\b", r"of every \1"),
    (r"\b(?:at )?(?:the )?end (?=of every)", "last day "),
    (r"\b(?:at )?(?:the )?(?:start|starting) (?=of every)", "1th day "),
    (r"(?<=\bat )(\d\d?) (15|30|45)(?=[ap]m\b|$)", r"\1:\2"),
    (rf"^(every day|tomorrow|(?:every )?(?:weekday|{WEEKDAY})) (\d\d?)$", r"\1 at \2"),
    (r"\b(\d\d?)\.(\d\d)(?=[ap]m\b| |$)(?! (?:hour|minute|day|week))", r"\1:\2"),
    (r"\b(\d\d?)h(\d\d)\b", r"\1:\2"),
    (r"\b(\d\d?:\d\d)(?: ?h|:00)\b", r"\1"),
    (r"(?<=\d) h\b", "h"),
    (r"\b(\d\d?)(\d\d)(?=[ap]m\b)", r"\1:\2"),
    (r"(?<=\bat )(\d\d)([0-5]\d)\b", r"\1:\2"),
    (r"\b(\d\d?) ?o'? ?clock\b", r"\1:00"),
    (r"\bhalf past (\d\d?)(?![\d:])", r"\1:30"),
    (r"\b(?:a )?quarter past (\d\d?)(?![\d:])", r"\1:15"),
    (r"(?<=[a-z]) ?- ?(?=[a-z\d])|(?<=\d) - (?=\d)", " to "),
    (r"(?<![\d-])(\d\d?)-(?=\d\d?(?![\d-]))", r"\1 to "),
    (r", and\b", "and"),
)


def fold(text: str) -> str:
    """Lower case with plain spaces, quotes and dashes, and no accents."""
    plain = unicodedata.normalize("NFKD", text).translate(str.maketrans("–—−’‘“”", "---''\"\""))
    return " ".join("".join(c for c in plain if not unicodedata.combining(c)).lower().split())


def respell(text: str) -> str:
    """For example, "Tuesdays @ 9.30 P.M." becomes "every tue at 9:30pm"."""
    text = _rewrite(fold(text), BEFORE_WORDS)
    text = re.sub(r"forty-five|[a-z]+", lambda word: SPELLINGS.get(word[0], word[0]), text)
    return _rewrite(text, AFTER_WORDS)


def _rewrite(text: str, rewrites: tuple[tuple[str, str], ...]) -> str:
    for pattern, replacement in rewrites:
        text = " ".join(re.sub(pattern, replacement, text).split())
    return text
