"""The second pass over chunks, which learns what encoding needs, and the stream of encoded rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gmmd.arrays import Floats, Ints, Mask
from gmmd.errors import InputError
from gmmd.samples import Factor, Role, Stream
from gmmd.tables.cells import CellError, Cells, Layout
from gmmd.tables.chunks import Chunks
from gmmd.tables.encoding import Encoder, Tally, medians
from gmmd.tables.factors import concatenate
from gmmd.tables.selection import Selection


@dataclass(frozen=True)
class _Request:
    """What the scan of one chunk needs to know."""

    start: int
    keep: Mask | None
    groups: Ints
    drawn: Ints  # the places of the sample's rows among those kept


@dataclass(frozen=True)
class _Report:
    tally: Tally
    low: Floats
    high: Floats
    blanks: Ints  # by group
    incomplete: Any  # which rows have a blank, packed in bits
    sample: Cells


class _EncodedChunks(Stream):
    def __init__(self, source: Chunks, encoder: Encoder, keep: Mask | None) -> None:
        self._source, self._encoder = source, encoder
        self._keeps = _split(keep, source.lengths)
        self._counts = _kept_counts(self._keeps, source.lengths)
        self.shape = sum(self._counts), len(encoder.columns.source)

    def chunks(self) -> Iterator[tuple[int, Any]]:
        details = zip(self._source.lengths, self._keeps, strict=True)
        encoded = self._source.apply(partial(_encode_chunk, self._encoder), details)
        for count in self._counts:
            rows = next(encoded, None)
            if rows is None:
                raise _changed()
            if count:
                yield count, rows


def scan(
    source: Chunks, layout: Layout, selection: Selection, groups: Factor, missing: str
) -> tuple[Stream, Encoder, Ints | None]:
    """The stream, its encoder, and each group's count of blank cells if there are any."""
    reports, drawn = _reports(source, layout, selection.keep, groups, missing)
    blanks = np.sum([report.blanks for report in reports], axis=0)
    if missing == "drop" and blanks.any():
        counts = _kept_counts(_split(selection.keep, source.lengths), source.lengths)
        incomplete = [
            np.unpackbits(r.incomplete, count=n).view(bool) for r, n in zip(reports, counts, strict=True)
        ]
        selection.drop_incomplete(np.concatenate(incomplete))
        # Levels, ranges and the sample must come from the complete rows alone.
        reports, drawn = _reports(source, layout, selection.keep, groups, missing)
        blanks[:] = 0
    tally = sum((report.tally for report in reports[1:]), reports[0].tally)
    numbers = np.concatenate([report.sample.numbers for report in reports])
    categories = [
        concatenate(each) for each in zip(*(report.sample.categories for report in reports), strict=True)
    ]
    low = np.fmin.reduce([report.low for report in reports])
    high = np.fmax.reduce([report.high for report in reports])
    low, high = np.where(low <= high, low, 0), np.where(low <= high, high, 0)
    encoder = Encoder(layout, tally, medians(numbers, tally.blank).clip(low, high))
    encoder.check_size(max(source.lengths))

    stream = _EncodedChunks(source, encoder, selection.keep)
    sample = Cells(numbers, categories, np.isnan(numbers) if tally.blank.any() else None)
    stream.sample, stream.sample_index = np.asarray(encoder.encode(sample), float), drawn
    stream.low, stream.high = np.zeros(stream.shape[1]), np.ones(stream.shape[1])
    is_number = encoder.columns.role == Role.NUMBER
    stream.low[is_number], stream.high[is_number] = low, high
    for place, levels in zip(layout.categories, tally.levels, strict=True):
        stream.low[encoder.starts[place]] = len(levels) == 1
    return stream, encoder, blanks if blanks.any() else None


def _reports(
    source: Chunks, layout: Layout, keep: Mask | None, groups: Factor, missing: str
) -> tuple[list[_Report], Ints]:
    keeps = _split(keep, source.lengths)
    starts, kept_starts = (
        np.cumsum([0, *source.lengths]),
        np.cumsum([0, *_kept_counts(keeps, source.lengths)]),
    )
    total = int(kept_starts[-1])
    drawn = np.sort(np.random.default_rng(0).choice(total, min(total, Stream.SAMPLE_ROWS), replace=False))
    bounds = np.searchsorted(drawn, kept_starts)
    requests = (
        _Request(
            int(starts[i]),
            own,
            groups.codes[starts[i] : starts[i + 1]],
            drawn[bounds[i] : bounds[i + 1]] - kept_starts[i],
        )
        for i, own in enumerate(keeps)
    )
    reports = list(source.results(partial(_scan_chunk, layout, len(groups.labels), missing), requests))
    if len(reports) != len(keeps):
        raise _changed()
    return reports, drawn


def _scan_chunk(layout: Layout, group_count: int, missing: str, chunk: Any, request: _Request) -> _Report:
    try:
        cells = _read(layout, chunk, len(request.groups), request.keep, missing == "raise")
    except CellError as error:
        raise CellError(request.start + error.row, error.column, error.problem) from None
    numbers, drawn = np.asarray(cells.numbers, float), request.drawn
    by_row = cells.blanks_by_row()
    groups = request.groups if request.keep is None else request.groups[request.keep]
    return _Report(
        Tally.of(cells),
        np.fmin.reduce(numbers, initial=np.inf),
        np.fmax.reduce(numbers, initial=-np.inf),
        np.bincount(groups, by_row, group_count).astype(np.intp),
        np.packbits(by_row > 0),
        Cells(numbers[drawn], [Factor(f.name, f.codes[drawn], f.labels) for f in cells.categories]),
    )


def _encode_chunk(encoder: Encoder, chunk: Any, detail: tuple[int, Mask | None]) -> Floats:
    return np.asarray(encoder.encode(_read(encoder.layout, chunk, *detail)))


def _read(layout: Layout, chunk: Any, length: int, keep: Mask | None, refuse_blanks: bool = False) -> Cells:
    if len(chunk) != length:
        raise _changed()
    return layout.read(chunk, None if keep is None else np.flatnonzero(keep), refuse_blanks)


def _split(keep: Mask | None, lengths: Sequence[int]) -> list[Mask | None]:
    """Each chunk's rows in use, or None where that is all of them."""
    if keep is None:
        return [None] * len(lengths)
    return [None if own.all() else own for own in np.split(keep, np.cumsum(lengths)[:-1])]


def _kept_counts(keeps: Sequence[Mask | None], lengths: Sequence[int]) -> list[int]:
    return [
        n if keep is None else int(np.count_nonzero(keep)) for keep, n in zip(keeps, lengths, strict=True)
    ]


def _changed() -> InputError:
    return InputError("The data changed while they were being read.")
