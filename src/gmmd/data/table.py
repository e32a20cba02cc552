"""The pooled sources after a first pass: their lengths, their labels, and which columns are plain numbers."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, column_ranges, has_fractions, widened
from gmmd.data.factors import Factor, concatenate, factorize, in_order, reconciled
from gmmd.data.pooling import Parts, align
from gmmd.errors import InputError, bad_join
from gmmd.io.chunks import Chunks
from gmmd.io.names import Finder, fold
from gmmd.io.notation import BLANKS, clean
from gmmd.io.source import Chunk, Source
from gmmd.limits import check_limit
from gmmd.workers import Workers

_GLIMPSE_ROWS, _GLIMPSE_COLUMNS = 64, 4096


class Piece(NamedTuple):
    """What the first pass keeps of a chunk."""

    part: Hashable
    length: int
    hashes: Any
    labels: list[Factor]
    glimpse: tuple[Ints, Floats] | None  # the places of a few rows, and their plain numbers


class Table:
    def __init__(
        self, parts: Parts, workers: Workers, wanted: Any = (), labels: Sequence[Any] = (), like: Any = None
    ) -> None:
        """It looks at the columns named in `wanted`, or at all if that is None, and keeps those in `labels`.

        Its rows come in the order of those of the table that it is `like`.
        """
        self.parts, self.workers, self.label_names = parts, workers, labels
        self.first = next(iter(parts.values()))
        self.names, self.title = self.first.names, self.first.title if len(parts) == 1 else Source.title
        self.finder = Finder(self.names, self.title)
        self.is_bare = all(part.is_bare for part in parts.values())
        self.is_text = any(part.is_text for part in parts.values())
        self.is_plain, self.has_fraction = np.ones(len(self.names), bool), np.zeros(len(self.names), bool)
        self.ranges = column_ranges(np.empty((0, len(self.names))))  # NaN unless all cells are plain numbers
        self.pieces, self.length, self._labels_travel = list[Piece](), 0, True

        self._held = sorted({j for name in labels if (j := self.finder.find(name)) is not None})
        named = {j for name in wanted or () for j in self.finder.find_all(name)} | {*self._held}
        looked = np.arange(len(self.names)) if wanted is None else np.array(sorted(named), int)
        self._looked = looked
        for label in parts:
            self._survey(label, looked, like)

    def _survey(self, label: Hashable, looked: Ints, like: "Table | None") -> None:
        part, start = self.parts[label], self.length
        look = partial(_look, label, np.searchsorted(looked, self._held), not self.is_bare, part.is_text)
        chunks = part.read(looked)
        if like is not None:
            self._labels_travel = like._labels_travel
            chunks = like._in_order(chunks, [own for own in like.pieces if own.part == label])
        for piece, is_plain, has_fraction, ranges in chunks.then(look).results(self.workers):
            if piece.glimpse and self.length > start:  # a stream must not fill the memory with them
                piece = piece._replace(glimpse=(piece.glimpse[0][::32], piece.glimpse[1][::32].copy()))
            self.pieces.append(
                piece if like is None else piece._replace(hashes=like.pieces[len(self.pieces)].hashes)
            )
            self.length += piece.length
            check_limit("rows", self.length)
            self.is_plain[looked] &= is_plain
            self.has_fraction[looked] |= has_fraction
            self.ranges[:, looked] = widened(self.ranges[:, looked], ranges)
        if self.length == start:
            is_alone = len(self.parts) == 1
            fault = f"There are no rows in {part.title}." if is_alone else f"Group {label!r} has no rows."
            raise InputError(fault, no_rows=True)

    def read(self, columns: Any) -> Chunks:
        """These columns, with the rows as they came on the first pass."""
        chunks = Chunks.pooled([part.read(np.asarray(columns, int)) for part in self.parts.values()])
        return self._in_order(chunks, self.pieces)

    def _in_order(self, chunks: Chunks, pieces: Sequence[Piece]) -> Chunks:
        reorder = partial(Chunk.in_order, may_move=self._labels_travel)
        return chunks.then(reorder, [piece.hashes for piece in pieces])

    def glimpse(self) -> tuple[Ints, Floats] | None:
        """The places of some rows, and their numbers; None for an array, or for a very wide table."""
        starts = accumulate((piece.length for piece in self.pieces), initial=0)
        found = [
            (start + own.glimpse[0], own.glimpse[1])
            for own, start in zip(self.pieces, starts, strict=False)
            if own.glimpse
        ]
        if not found:
            return None
        places, values = map(np.concatenate, zip(*found, strict=True))
        numbers = np.full((len(places), len(self.names)), np.nan)
        numbers[:, self._looked] = values
        return places, numbers

    def each(self, columns: Any, work: Callable[..., Any], *details: Sequence[Any]) -> Iterator[Any]:
        return self.read(columns).then(work, *details).results(self.workers)

    def by_chunk(self, values: Any) -> list[Any]:
        """One value a row, cut as the rows are."""
        return np.split(values, np.cumsum([piece.length for piece in self.pieces[:-1]], dtype=int))

    def part_lengths(self) -> list[int]:
        return [sum(piece.length for piece in own) for _, own in groupby(self.pieces, attrgetter("part"))]

    def match_by_position(self, labels: str) -> None:
        """From now on, rows that come in another order are an error: the labels might follow either."""
        self._labels_travel = False
        if any(part.is_shuffled for part in self.parts.values()):
            raise bad_join(
                f"After a merge or shuffle, Dask keeps no order of rows, so {labels} cannot be matched to them "
                "by position. Keep the labels in a column of the frame."
            )

    def factor(self, name: Any) -> Factor | None:
        """The labels of this name, which was given at the start: in `.obs`, the index or the columns."""
        if self.obs is not None and (factor := self.obs.factor(name)) is not None:
            return factor
        for level in (own for own in self.first.index_names if own is not None and fold(own) == fold(name)):
            if self.ids is not None and level in self.ids.names:
                return _labels(self.ids.get_level_values(level).to_series(), self.first.is_text, level)
        if (position := self.finder.find(name)) is None:
            return None
        place = self._held.index(position)
        return self._pooled([piece.labels[place] for piece in self.pieces], position)

    def column_labels(self, position: int) -> Factor:
        """Those of any column, from another pass."""
        read = partial(_first_labels, self.is_text)
        return self._pooled(list(self.each([position], read)), position)

    def _pooled(self, by_chunk: Sequence[Factor], position: int) -> Factor:
        parts = groupby(zip(self.pieces, by_chunk, strict=True), lambda pair: pair[0].part)
        name = self.names[position]
        return reconciled([concatenate([factor for _, factor in own], name) for _, own in parts], name)

    @cached_property
    def obs(self) -> "Table | None":
        if len(sides := {label: own.obs for label, own in self.parts.items() if own.obs}) < len(self.parts):
            return None
        return Table(align(sides, [], []), self.workers, labels=self.label_names)

    @cached_property
    def ids(self) -> Any:
        """Each row's ID, or None."""
        return self.id_reader()()

    def id_reader(self, joined: Any = None) -> Callable[[], Any]:
        """Gives the IDs when it is called, since that may take a pass. Those of a join come first."""
        parts = self.parts.values()
        if joined is not None:
            pieces = Chunks.held([joined])
        elif all(part.ids is not None for part in parts):
            pieces = Chunks.held(part.ids for part in parts)
        elif all(part.index_names and part.ids is None for part in parts):
            pieces = self.read([]).then(attrgetter("index"))
        else:
            pieces = Chunks.held([None])
        return partial(_gather_ids, pieces, self.workers, self.first.index_may_restart)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        starts = np.cumsum([0, *self.part_lengths()])
        label, part = list(self.parts.items())[number := int(starts.searchsorted(row, "right")) - 1]
        if part.locate:
            return part.locate(row - int(starts[number]))
        group = f" of group {label!r}" * (len(self.parts) > 1)
        return f"row {row - starts[number] if self.ids is None else self.ids[row]}{group}"


def _look(
    part: Hashable, held: Ints, is_judged: bool, is_text: bool, chunk: Chunk
) -> tuple[Piece, Mask, Mask, Floats]:
    is_plain = chunk.slots >= 0
    ranges, has_fraction = np.full((2, len(is_plain)), np.nan), np.zeros(len(is_plain), bool)
    ranges[:, is_plain] = column_ranges(numbers := chunk.matrix(is_plain))
    if is_judged and isinstance(numbers, np.ndarray):
        has_fraction[is_plain] = has_fractions(numbers)
    labels = [_labels(chunk.column(j), is_text) for j in held]
    glimpse = None
    if is_judged and len(is_plain) <= _GLIMPSE_COLUMNS:
        rows = np.arange(0, len(chunk), len(chunk) // _GLIMPSE_ROWS + 1)
        glimpse = rows, chunk.take(rows).padded(np.arange(len(is_plain)))
    return Piece(part, len(chunk), chunk.hashes, labels, glimpse), is_plain, has_fraction, ranges


def _first_labels(is_text: bool, chunk: Chunk) -> Factor:
    return _labels(chunk.column(0), is_text)


def _labels(column: Any, is_text: bool, name: str | None = None) -> Factor:
    """In text, NA is kept for now: it may be North America."""
    factor = factorize(column, name)
    names = [clean(str(label)) for label in factor.labels] if is_text else None
    return factor if names is None else factor.mapped(names, in_order(list(set(names) - (BLANKS - {"NA"}))))


def _gather_ids(pieces: Chunks, workers: Workers, may_restart: bool) -> Any:
    first, *others = pieces.results(workers)
    if first is None or isinstance(first, tuple):  # a matrix's need no pandas
        return first
    from gmmd.io.frames import is_default

    index = first.append(others) if others else first
    is_count = may_restart and index.name is None and index.dtype.kind == "i" and index.has_duplicates
    return None if is_count or is_default(index) else index
