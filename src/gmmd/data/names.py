"""What a name says about its column."""

import functools
import re
from collections.abc import Iterable

_SUBJECT = (
    "subject|subj|patient|participant|person|individual|donor|animal|mouse|rat|user|customer|respondent|"
    "student|household|cage|litter|plot|cluster"
)
_ITEM = (
    f"{_SUBJECT}|sample|specimen|row|record|case|serial|obs|observation|order|line|item|entry|run|trial|"
    "invoice|ticket|account|phone|employee|transaction|sequence|seq|reference|ref|tag|batch|lot|sl|sr|s"
)
_ALWAYS_ID = re.compile(
    rf"|unnamed( \d+)*( level \d+)?|ids?|row ?names?|(index )?level \d|({_ITEM}|feature|otu) ?(id|name)"
)
_ID = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|barcode|accession)( \d+)?|id .*|(.* )?(zip|post|postal) ?code|"
    rf"index|idx|row|no|nr|key|serial|counter|(.* )?({_ITEM}) ?(number|num|no|nr|index|idx|code|key)"
)
_SUBJECT_NAME = re.compile(rf"({_SUBJECT}|sample|specimen)( ?(id|name|number|no|code))?")
_MEASUREMENT = re.compile(
    r"\b(mass|weight|wt|length|height|width|depth|thickness|size|area|volume|counts?|price|cost|amount|income|salary|wages?|"
    r"revenue|sales|age|dose|score|rate|latency|duration|temperature|temp|pressure|speed|concentration|conc|"
    r"population|pop|distance|elevation|altitude|yield|mg|kg|mm|cm|km|usd|eur)\b"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")


@functools.lru_cache(maxsize=8)  # each rule asks about the same name in turn
def words(name: str) -> str:
    """The words of a name in lower case: "SampleID" and "sample_id" both give "sample id"."""
    return _WORD_BREAK.sub(" ", re.sub(r"#\s*$", " no", name)).strip().lower()


def always_names_ids(name: str) -> bool:
    """Whether a column of this name holds IDs, whatever its values."""
    return bool(_ALWAYS_ID.fullmatch(words(name))) and name.strip() != "%"


def is_unnamed(name: str) -> bool:
    return words(name).partition(" ")[0] in ("", "unnamed")


def share_a_word(name: str, others: Iterable[object]) -> bool:
    """Whether a word of this name starts or ends like a word of another: "SexCode" and "sex", "y81" and 1981."""
    ours, theirs = (
        re.findall(r"[^\W\d]{3,}|\d\d+", " ".join(map(words, map(str, own)))) for own in ([name], others)
    )
    return any(
        a.startswith(b) or b.startswith(a) or a.endswith(b) or b.endswith(a) for a in ours for b in theirs
    )


def names_measurement(name: str) -> bool:
    """Such a name only spares a question that values alone would raise."""
    return bool(_MEASUREMENT.search(words(name)))


def names_ids(name: str) -> bool:
    """Whether text or whole numbers under this name are IDs."""
    if name.strip() == "NO":  # nitric oxide
        return False
    return always_names_ids(name) or any(own.fullmatch(words(name)) for own in (_ID, _SUBJECT_NAME))
