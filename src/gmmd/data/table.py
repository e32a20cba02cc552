"""The pooled sources after a first pass: their lengths, their labels, and which columns are plain numbers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, column_ranges, widened
from gmmd.data.factors import Factor, concatenate, factorize, in_order
from gmmd.data.pooling import Parts, align
from gmmd.errors import InputError, bad_groups, bad_join
from gmmd.io.chunks import Chunks
from gmmd.io.names import Finder, fold
from gmmd.io.notation import BLANKS, clean
from gmmd.io.source import Chunk, Source
from gmmd.limits import check_limit
from gmmd.workers import Workers


class Table:
    def __init__(
        self, parts: Parts, workers: Workers, wanted: Sequence[Any] | None, labels: Sequence[Any] = ()
    ) -> None:
        """Only the `wanted` columns are looked at, by default all, and those that may hold `labels`."""
        self.parts, self.workers, self.label_names = parts, workers, labels
        self.first = first = next(iter(parts.values()))
        self.names, self.title = first.names, first.title if len(parts) == 1 else Source.title
        self.finder, self.is_bare = (
            Finder(self.names, self.title),
            all(part.is_bare for part in parts.values()),
        )
        held = sorted({j for name in labels if (j := self.finder.find(name)) is not None})
        named = [j for name in wanted or () for j in self.finder.find_all(name)]
        looked = np.arange(len(self.names)) if wanted is None else np.array(sorted({*held, *named}), np.intp)

        self.ranges = np.outer(
            [np.inf, -np.inf], np.ones(len(self.names))
        )  # NaN unless plain numbers, all filled
        self.is_plain, self.has_fraction = np.ones(len(self.names), bool), np.zeros(len(self.names), bool)
        self.lengths: dict[Hashable, list[int]] = {label: [] for label in parts}  # of each part's chunks
        self._hashes: dict[Hashable, list[Any]] = {label: [] for label in parts}
        self.length, self._labels_travel, found = 0, True, []
        look = partial(_look, np.searchsorted(looked, held).tolist(), not self.is_bare)
        for label, part in parts.items():
            for length, hashes, factors, is_plain, has_fraction, ranges in (
                part.read(looked).then(look).results(workers)
            ):
                self.length += length
                check_limit("rows", self.length)
                self.lengths[label].append(length)
                self._hashes[label].append(hashes)
                self.is_plain[looked] &= is_plain
                self.has_fraction[looked] |= has_fraction
                self.ranges[:, looked] = widened(self.ranges[:, looked], ranges)
                found.append([_tidy(factor) for factor in factors] if part.is_text else factors)
            if not any(self.lengths[label]):
                raise (
                    bad_groups(f"Group {label!r} has no rows.")
                    if len(parts) > 1
                    else InputError(f"There are no rows in {self.title}.")
                )
        self._factors = {j: concatenate(own) for j, own in zip(held, zip(*found, strict=True), strict=True)}

    def read(self, columns: Sequence[int] | Ints) -> Chunks:
        """These columns, with the rows as they came on the first pass."""
        return Chunks.pooled([self._read(label, columns) for label in self.parts])

    def _read(self, label: Hashable, columns: Sequence[int] | Ints) -> Chunks:
        chunks = self.parts[label].read(np.asarray(columns, np.intp))
        return chunks.then(partial(Chunk.in_order, may_move=self._labels_travel), self._hashes[label])

    def match_by_position(self, labels: str) -> None:
        """From now on, rows that come in another order are an error: the labels might follow either."""
        self._labels_travel = False
        if any(part.is_shuffled for part in self.parts.values()):
            raise bad_join(
                f"After a merge or shuffle, Dask keeps no order of rows, so {labels} cannot be matched to them by "
                "position. Keep the labels in a column of the frame, or call `.persist()` on it first."
            )

    @property
    def chunk_lengths(self) -> list[int]:
        return list(chain.from_iterable(self.lengths.values()))

    def by_chunk(self, values: Any) -> list[Any]:
        """One value a row, cut as the rows are."""
        return np.split(values, list(accumulate(self.chunk_lengths))[:-1])

    def owners(self) -> list[Hashable]:
        """The part that each chunk belongs to."""
        return [label for label, lengths in self.lengths.items() for _ in lengths]

    def factor(self, name: Any) -> Factor | None:
        """The labels of this name, which must be one of those given at the start."""
        for side in self.sides(name):
            if (factor := side.factor(name)) is not None:
                return factor
        if (position := self.finder.find(name)) is None:
            return None
        return Factor(self.names[position], self._factors[position].codes, self._factors[position].labels)

    def sides(self, name: Any = None) -> Iterator[Table]:
        """The tables beside this one that may hold labels: an AnnData's `.obs`, and the named levels of an index."""
        if self.obs is not None:
            yield self.obs
        levels = [
            own
            for own in self.first.index_names
            if own is not None and name is not None and fold(own) == fold(name)
        ]
        if levels and self.ids is not None and levels[0] in self.ids.names:
            from gmmd.io.frames import frame_source

            source = frame_source({levels[0]: self.ids.get_level_values(levels[0])})
            yield Table({0: source}, self.workers, [], [name])

    @cached_property
    def obs(self) -> Table | None:
        sides = {label: part.obs for label, part in self.parts.items() if part.obs is not None}
        return (
            Table(align(sides, [], []), self.workers, [], self.label_names)
            if len(sides) == len(self.parts)
            else None
        )

    @cached_property
    def ids(self) -> Any:
        """Each row's ID, or None."""
        return self.id_reader()()

    def id_reader(self) -> Callable[[], Any]:
        """Gives the IDs when called, since for a stream that takes a pass."""
        if "ids" in vars(self) or not all(
            part.index_names or part.ids is not None for part in self.parts.values()
        ):
            return partial(_as_given, vars(self).get("ids"))
        pieces = [
            self._read(label, []).then(_index) if part.ids is None else Chunks.held([part.ids])
            for label, part in self.parts.items()
        ]
        is_dask = any(hashes[0] is not None for hashes in self._hashes.values())
        return partial(_ids, Chunks.pooled(pieces), self.workers, is_dask)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        inside = row
        for label, part in self.parts.items():
            if inside < sum(self.lengths[label]):
                group = f" of group {label!r}" * (len(self.parts) > 1)
                return (
                    part.locate(inside)
                    if part.locate
                    else f"row {inside if self.ids is None else self.ids[row]}{group}"
                )
            inside -= sum(self.lengths[label])
        raise IndexError(row)


def _look(held: list[int], is_judged: bool, chunk: Chunk) -> tuple[Any, ...]:
    is_plain = chunk.slots >= 0
    numbers, ranges = chunk.matrix(is_plain), np.full((2, len(is_plain)), np.nan)
    ranges[:, is_plain], has_fraction = column_ranges(numbers), np.zeros(len(is_plain), bool)
    if is_judged and isinstance(numbers, np.ndarray) and numbers.dtype.kind == "f":
        seen = _have_fractions(numbers[:100])
        seen[~seen] = _have_fractions(numbers[:, ~seen])
        has_fraction[is_plain] = seen
    factors = [factorize(chunk.column(j)) for j in held]
    return len(chunk), chunk.hashes, factors, is_plain, has_fraction, ranges


def _have_fractions(numbers: Floats) -> Any:
    return (np.floor(numbers) < numbers).any(axis=0)


def _tidy(factor: Factor) -> Factor:
    """A text file's labels."""
    names = [clean(str(label)) for label in factor.labels]
    return factor.mapped(names, in_order(list(set(names) - BLANKS)))


def _index(chunk: Chunk) -> Any:
    return chunk.index


def _as_given(ids: Any) -> Any:
    return ids


def _ids(pieces: Chunks, workers: Workers, is_dask: bool) -> Any:
    first, *others = pieces.results(workers)
    if isinstance(first, tuple):  # a matrix's
        return first
    from gmmd.io.frames import is_default

    index = first.append(others) if others else first
    # Dask numbers each partition's rows from 0 after a merge, or when it reads text.
    is_count = is_dask and index.name is None and index.dtype.kind == "i" and index.has_duplicates
    return None if is_count or is_default(index) else index
