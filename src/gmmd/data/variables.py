"""Covariates and predictors: one number or one category a row, from the table, the metadata or `.obs`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gmmd.arrays import Floats, Ints, Mask, as_dense, stack
from gmmd.data.cells import Rules
from gmmd.data.choosing import Choice, Wishes
from gmmd.data.factors import Factor, concatenate, in_order
from gmmd.data.labels import Labeller
from gmmd.data.spellings import KEYS, spelling_of
from gmmd.data.table import Table
from gmmd.errors import InputError, bad_design, flag, unknown
from gmmd.io.dask import computed
from gmmd.io.objects import as_source, is_frame, is_series


@dataclass(frozen=True)
class Variable:
    name: str
    values: Floats  # numbers, or codes into `levels`; NaN is a blank
    levels: Sequence[Any] | None = None

    @classmethod
    def of(cls, name: str, factor: Factor) -> Self:
        return cls(name, np.where(factor.codes < 0, np.nan, factor.codes), factor.labels)

    def taken(self, rows: Mask | Ints | None) -> Self:
        return self if rows is None else replace(self, values=self.values[rows])

    def as_factor(self) -> Factor:
        """With a level for each value that occurs. It has no blanks."""
        found, codes = np.unique_inverse(self.values)
        labels = found.tolist() if self.levels is None else [self.levels[int(code)] for code in found]
        return Factor(self.name, codes, labels)

    @property
    def is_categorical(self) -> bool:
        """Two numbers are as good as two categories."""
        low, high = self.values.min(), self.values.max()
        return self.levels is not None or bool(((self.values == low) | (self.values == high)).all())


@dataclass(frozen=True)
class Split:
    """Stands for `by=` in a model: groups made from one of the covariates, by which to judge the columns."""

    place: int

    def groups(self, variables: Sequence[Variable]) -> Factor:
        variable = variables[self.place]
        values, is_known = variable.values, ~np.isnan(variable.values)
        if variable.levels is not None:
            counts = np.bincount(values[is_known].astype(int), minlength=1)
            if 2 <= np.count_nonzero(counts > 2) <= 50:
                codes = np.where(counts > 2, np.arange(len(counts)), counts.argmax())[
                    np.nan_to_num(values).astype(int)
                ]
                return Factor(None, codes, variable.levels)
        # Ties are cut by the order of the rows only where there is no other way to two groups.
        is_high = values > np.median(values[is_known]) if is_known.any() else is_known
        is_high = is_high if is_high.sum() > 2 else values >= np.nanmax(values, initial=-np.inf)
        is_high = is_high if 2 < is_high.sum() < is_known.sum() - 2 else np.cumsum(is_known) % 2 == 0
        return Factor(None, is_high.astype(np.int8), [f"low {variable.name}", f"high {variable.name}"])


def names_in(given: Any) -> list[str]:
    """Those of columns, if that is what `covariates=` holds."""
    names = [given] if isinstance(given, str) else given if isinstance(given, list | tuple) else []
    return (
        list(names) if all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else []
    )


def read_variables(given: Any, labeller: Labeller, option: str = "covariates") -> list[Variable]:
    """Over all the rows of the input."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    table = labeller.table
    if not (names := names_in(given)):
        own = Table({0: as_source(_in_order(computed(given), labeller, option))}, table.workers, None)
        if own.length != table.length:
            raise bad_design(f"{flag(option)} has {own.length:,} rows, but the data have {table.length:,}.")
        titles = (
            own.names
            if own.first.is_named and list(own.names) != ["0"]
            else [f"covariate {j + 1}" for j in range(len(own.names))]
        )
        return [
            replace(found, name=title) for found, title in zip(_read(own, own.names), titles, strict=True)
        ]
    places = [own for own in (labeller.metadata, table.obs, table) if own is not None]
    homes = {name: next((own for own in places if own.finder.find(name) is not None), None) for name in names}
    found = dict[str, Variable]()
    for home in places:
        if own_names := [name for name in names if homes[name] is home]:
            read = _read(Table(home.parts, home.workers, own_names, like=home), own_names)
            rows = labeller.places if home is labeller.metadata else None
            found |= {name: variable.taken(rows) for name, variable in zip(own_names, read, strict=True)}
    for name in (name for name in names if name not in found):
        if name not in table.first.index_names or table.ids is None:
            raise unknown(
                "column", name, option, [own for home in places if home.first.is_named for own in home.names]
            )
        level = Table({0: as_source(table.ids.get_level_values(name))}, table.workers, None)
        found[name] = _read(level, [name])[0]
    labeller.use(variable.name for variable in found.values())
    return [found[name] for name in names]


def _in_order(given: Any, labeller: Labeller, option: str) -> Any:
    """A frame or series is matched to the rows by its index, as labels are."""
    if (
        isinstance(given, list | tuple)
        and any(isinstance(own, str) or is_series(own) for own in given)
        and len(given) != labeller.table.length
    ):
        raise bad_design(f"{flag(option)} takes names of columns, or one array or frame that holds them all.")
    if not (is_frame(given) or is_series(given)):
        labeller.table.match_by_position(f"`{option}=`")
        return dict(given) if isinstance(given, Mapping) else given
    from gmmd.data.joins import labels_in_order

    ids = labeller.table.ids if labeller.ids is None else labeller.ids
    columns = labels_in_order(given, labeller.table, ids, option)
    return {name or "0": column.reset_index(drop=True) for name, column in columns}


def _read(table: Table, names: Sequence[str]) -> list[Variable]:
    """They are typed like the columns that are compared."""
    choice = Choice(
        table, Wishes(list(names), [], [], []), Factor(None, np.zeros(table.length, np.int8), [0]), {}
    )
    schema = choice.schema(choice.positions, {})
    cells = schema.cells(table, choice.judge.censuses, None, Rules())
    try:
        chunks = list(schema.checked(table, cells.then(lambda own: (own.fault, own))))
    except InputError as error:
        advice = f"Correct it or, if it is a blank, name it in {flag('na_values')}."
        raise InputError(f"{error} {advice}", error.kind, **error.fields) from None
    numbers = iter(as_dense(stack([own.numbers for own in chunks])).T)
    categories = (concatenate(own, None) for own in zip(*(own.categories for own in chunks), strict=True))
    return [
        Variable.of(name, _spelt_alike(next(categories)))
        if place in schema.levels
        else Variable(name, next(numbers))
        for place, name in enumerate(schema.names)
    ]


def _spelt_alike(factor: Factor) -> Factor:
    texts, first = list(map(str, factor.labels)), dict[str, str]()
    key = KEYS[spelling_of(texts)]
    for text in in_order(texts):
        first.setdefault(key(text), text)
    return factor.mapped([first[key(text)] for text in texts], list(first.values()))
