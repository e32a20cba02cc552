"""A category's levels: one for each meaning, and one for all that are too rare to tell anything."""

from collections import Counter
from collections.abc import Mapping, Sized

from gmmd.data.census import LEAST_SHARE
from gmmd.data.factors import in_order
from gmmd.data.spellings import KEYS, spelling_of

RARE = "(rare values)"
_FEW, _MANY, _MOST = 20, 200, 1000
_LEAST_AMONG_MANY = 5  # fewer rows could all be in one of two groups by chance
_CELLS = 1 << 25  # of 0/1 columns, for the categories that have many levels


def levels_of(counts: Mapping[str, int], rows: int, wide: int = 1) -> tuple[list[str], str]:
    """The levels of a column with these counts, and its key among `KEYS`. `wide` columns share the memory."""
    spelling = spelling_of(counts.keys() - {RARE})
    key, totals, names = KEYS[spelling], Counter[str](), dict[str, str]()
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        totals[names.setdefault(key(text), text)] += counts[text]
    has_rest = totals.pop(RARE, 0) > 0
    least = 2 if len(totals) <= _FEW and not has_rest else max(_LEAST_AMONG_MANY, LEAST_SHARE * rows)
    kept = [name for name, count in totals.most_common() if count >= least]
    if len(kept) > _MANY:
        kept = kept[: min(_MOST, max(32, _CELLS // (rows * wide)))]
    if len(totals) - len(kept) <= 1 and not has_rest:
        return in_order(list(totals)), spelling
    return [*in_order(kept), RARE], spelling


def has_many(counts: Sized) -> bool:
    return len(counts) > _MANY
