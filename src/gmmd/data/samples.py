"""The steps from what the user gave to checked rows with their labels."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gmmd.arrays import Ints
from gmmd.data.bookkeeping import Standing
from gmmd.data.cells import LENIENT, MISSING, Rules
from gmmd.data.choosing import Choice, Wishes
from gmmd.data.coding import Coded, encode_columns
from gmmd.data.counts import Counts
from gmmd.data.factors import Factor
from gmmd.data.labels import Labeller, possible_names
from gmmd.data.levels import RARE
from gmmd.data.pooling import Parts, align, still_present, with_vectors
from gmmd.data.selection import Selection
from gmmd.data.subjects import subject_columns
from gmmd.data.table import Table
from gmmd.data.times import Times, arrival_times, dated, default_times, given_times
from gmmd.data.variables import Split, Variable, names_in, read_variables
from gmmd.errors import InputError, bad_column, bad_option, flag, listing, pasted, unknown
from gmmd.io.blanks import Markers, blanked, markers_of
from gmmd.io.chunks import HeldRows
from gmmd.io.dask import attached
from gmmd.io.names import fold
from gmmd.io.opening import Opener, members
from gmmd.io.source import Source
from gmmd.precomputed import Precomputed
from gmmd.workers import Workers

ONE_SAMPLE = object()  # stands for `by=` where the rows are not compared among themselves


@dataclass(frozen=True)
class Doubts:
    """What the test must not run without settling."""

    reasons: Mapping[str, str] = field(default_factory=dict)  # of each doubtful column
    untested: Coded | None = None  # those of them that are not yet known to differ
    subjects: Sequence[Factor] = ()  # columns that nest in the groups; a blank is −1
    can_arise: bool = True  # whether other groups could raise any


@dataclass(frozen=True)
class Samples(Coded):
    """The rows in use, in the order given. There are at least two groups, each of at least two rows."""

    matrix: Precomputed | None  # if there is one, the rows are positions in it, and there is no schema
    kept: Ints | None  # the places in the input of the rows in use; None if that is all of them
    rows_left_out: Mapping[str, int]  # reason to count
    read_ids: Callable[[], Any]  # gives those of the input's rows, or None
    read: Sequence[str]  # a sentence for each file and join
    groups: Factor
    strata: Factor | None
    clusters: Factor | None
    covariates: Sequence[Variable] = ()
    doubts: Doubts = field(default_factory=Doubts)
    counts: Counts | None = None  # None unless the columns are counts
    within: Factor | None = None
    times: Times | None = None

    def ids(self, rows: Ints) -> list[Hashable]:
        """The IDs of some of the rows in use, or else their places in the input."""
        places, ids = (rows if self.kept is None else self.kept[rows]).tolist(), self.read_ids()
        if ids is None or isinstance(ids, tuple):
            return [place if ids is None else ids[place] for place in places]
        return list(ids[places].tolist())

    def subset(self, rows: Ints, reason: str) -> Self:
        factors: Any = {key: own.compact(rows) for key, own in vars(self).items() if isinstance(own, Factor)}
        left_out = {**self.rows_left_out, reason: self.rows.count - len(rows)}
        kept = rows if self.kept is None else self.kept[rows]
        untested = self.doubts.untested and replace(
            self.doubts.untested, rows=self.doubts.untested.rows.subset(rows)
        )
        doubts = Doubts(self.doubts.reasons, untested, [own.taken(rows) for own in self.doubts.subjects])
        counts = self.counts and replace(self.counts, totals=self.counts.totals[rows])
        others = {
            "kept": kept,
            "rows_left_out": left_out,
            "doubts": doubts,
            "counts": counts,
            "covariates": [own.taken(rows) for own in self.covariates],
            "times": self.times and self.times.taken(rows),
        }
        return replace(self, rows=self.rows.subset(rows), **factors | others)


class Opened(NamedTuple):
    """The input, which can then be read under several sets of options."""

    parts: Parts
    metadata: Source | None
    labels: Mapping[str, Any]  # the options whose labels have become columns
    notes: list[str]

    @classmethod
    def of(cls, data: Any, workers: Workers, options: Mapping[str, Any]) -> "Opened":
        given = {name: options.get(name) for name in ("by", "strata", "clusters", "within")}
        data, labels = attached(data, given)
        opener = Opener(workers, possible_names(*labels.values()))
        items = members(data, given["by"] is not None) or {None: data}
        metadata, layer, obsm, na_values = map(options.get, ("metadata", "layer", "obsm", "na_values"))
        opened = opener.with_metadata(items, metadata, layer, obsm, given["by"], markers_of(na_values))
        return cls(
            *opened, {name: own for name, own in labels.items() if own is not given[name]}, opener.notes
        )


def read_samples(
    data: Any,
    by: Any = None,
    *,
    metadata: Any = None,
    columns: Any = None,
    include: Any = (),
    exclude: Any = (),
    strata: Any = None,
    clusters: Any = None,
    covariates: Any = None,
    within: Any = None,
    time: Any = None,
    groups: Any = None,
    missing: str = "keep",
    na_values: Any = None,
    layer: str | None = None,
    obsm: str | None = None,
    counts: Rules | None = None,
    workers: Workers = Workers(),  # noqa: B008 (it is frozen)
) -> Samples:
    """`counts` has the rules of a metric or a transform that takes only counts."""
    if missing not in MISSING:
        raise bad_option(f"{flag('missing')} is one of {listing(MISSING)}, not {missing!r}.")
    split, is_one = by if isinstance(by, Split) else None, by is ONE_SAMPLE
    by = None if split or is_one else by
    labels = {"by": by, "strata": strata, "clusters": None if clusters is False else clusters}
    labels["within"] = within
    if not isinstance(data, Opened):
        data = Opened.of(
            data,
            workers,
            labels | {"metadata": metadata, "layer": layer, "obsm": obsm, "na_values": na_values},
        )
    labels, markers, groups = labels | dict(data.labels), markers_of(na_values), as_list(groups)
    columns, include, exclude = as_list(columns), as_list(include) or [], as_list(exclude) or []
    names, wanted = possible_names(*labels.values()), None if columns is None else columns + include

    parts = with_vectors({label: blanked(part, markers) for label, part in data.parts.items()})
    table = Table(
        align(parts, wanted and wanted + names + names_in(covariates) + names_in(time), exclude),
        workers,
        wanted,
        names,
    )
    labeller = Labeller(table, data.metadata and blanked(data.metadata, markers), labels, markers, groups)
    variables = read_variables(covariates, labeller, "formula" if split else "covariates")
    factors = labeller.factors(
        _halves(table.length) if is_one else split.groups(variables) if split else None
    )
    if (times := given_times(time, labeller)) and "clusters" in factors:
        raise bad_option(
            f"{flag('time')} makes its own clusters, which are blocks of time, so it does not go with "
            f"{flag('clusters')}. If each subject is a series of its own, the clusters already allow for that."
        )
    numbers = {"covariates": [own.values for own in variables], "time": [times.values] if times else []}
    blanks = {
        name: Factor(None, -np.asarray(np.isnan(own).any(axis=0), np.int8), [0])
        for name, own in numbers.items()
        if own
    }
    selection = Selection(table, factors | blanks, groups, missing)
    _check_names(markers, labeller)
    own_exclude = [name for name in still_present(exclude, parts) if not _is_only_beside(name, labeller)]
    wishes, choice = Wishes(columns, include, own_exclude, labeller.reserved), None

    if (matrix := table.first.matrix) is None:
        choice = Choice(table, wishes, selection.of_all_rows, markers)
        if vectors := choice.vectors():
            labeller.table = table = Table(with_vectors(table.parts, vectors), workers, wanted, like=table)
            choice = Choice(table, wishes, selection.of_all_rows, markers)
        coded, doubts = _coded(choice, selection, (counts or Rules())._replace(missing=missing), clusters)
    elif columns is not None or include or own_exclude:
        raise bad_option(f"A matrix has no columns for {flag('columns')} or {flag('exclude')} to choose.")
    else:
        matrix.check(workers)
        rows = HeldRows(np.arange(table.length) if selection.keep is None else selection.kept(), workers)
        coded, doubts = Coded(rows, None, np.empty((2, 0)), {}), Doubts()
    if clusters is None:
        found = subject_columns(labeller, replace(wishes, exclude=exclude), choice, selection.of_all_rows)
        doubts = replace(doubts, subjects=[own.taken(selection.keep) for own in found])

    beside = {fold(name) for own in _tables(labeller)[1:] for name in own.names} - set(
        map(fold, labeller.reserved)
    )
    doubts = replace(doubts, can_arise=bool(beside or table.first.index_names or not table.is_bare))

    in_use = {name: own.compact(selection.keep) for name, own in factors.items() if name != "by"}
    design = selection.groups, in_use.get("strata"), in_use.get("clusters")
    about_rows = (
        selection.kept(),
        selection.left_out,
        table.id_reader(labeller.ids),
        data.notes + labeller.notes,
    )
    times = times and times.taken(selection.keep)
    if time is None:
        found_times = dated(labeller, set(coded.schema.names if coded.schema and not table.is_bare else ()))
        found_times = [own.taken(selection.keep) for own in found_times]
        times = arrival_times(found_times) if is_one else default_times(found_times, selection.groups.codes)
    rest: Any = [own.taken(selection.keep) for own in variables], doubts, None, in_use.get("within"), times
    return Samples(coded.rows, coded.schema, coded.ranges, coded.blanks, matrix, *about_rows, *design, *rest)


def _halves(count: int) -> Factor:
    """Groups that no column can follow."""
    return Factor(
        None, np.random.default_rng(0).permutation(np.arange(count) % 2).astype(np.int8), ["a", "b"]
    )


def _coded(choice: Choice, selection: Selection, rules: Rules, clusters: Any) -> tuple[Coded, Doubts]:
    table, censuses = choice.table, choice.judge.censuses
    schema = choice.decide(clusters, bool(rules.taker))
    if rules.taker and not rules.takes_levels and (words := [schema.names[place] for place in schema.levels]):
        advice = {"exclude": words}
        fault = f"Counts are needed for {rules.taker}, but these columns hold words: {listing(words)}."
        raise bad_column(f"{fault} Leave them out with {pasted(advice)}.", column=words[0], advice=advice)
    try:
        coded = encode_columns(table, schema, censuses, selection, rules)
    except InputError as error:
        if (word := error.fields.get("word")) is None:
            raise
        sentence, advice = choice.blanks_advice(error.fields["column"], word, selection.groups.labels)
        raise InputError(f"{error} {sentence}", error.kind, **error.fields, advice=advice) from None
    levels = coded.schema.levels.values() if coded.schema else ()
    if sum(list(own) == [RARE] for own in levels) == len(schema.names):
        fault = "is text whose values are all too rare to compare. Merge them, or write lists as [0.1, 0.2]."
        raise bad_column(f"Column {schema.names[0]!r} {fault}", column=schema.names[0])
    untested = choice.with_standing(Standing.DOUBTFUL)
    doubtful = sorted(untested + choice.with_standing(Standing.SEPARATING))
    aside = choice.schema(np.array(untested), {}) if untested else None
    reasons = {table.names[j]: choice.verdicts[j].reason for j in doubtful}
    return coded, Doubts(
        reasons, None if aside is None else encode_columns(table, aside, censuses, selection, LENIENT)
    )


def _tables(labeller: Labeller) -> list[Table]:
    return [own for own in (labeller.table, labeller.table.obs, labeller.metadata) if own is not None]


def _is_only_beside(name: Any, labeller: Labeller) -> bool:
    """Whether the column is in `.obs` or the metadata, where `exclude=` says that it names no subjects."""
    table, *others = _tables(labeller)
    return (
        bool(others) and not table.finder.find_all(name) and any(own.finder.find_all(name) for own in others)
    )


def _check_names(markers: Markers, labeller: Labeller) -> None:
    for name in filter(None, markers):
        if not any(own.finder.find_all(name) for own in _tables(labeller)):
            raise unknown("column", name, "na_values", labeller.table.names)


def as_list(names: Any) -> Any:
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return None if names is None else list(names) if is_several else [names]
