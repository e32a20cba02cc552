"""What `by=`, `strata=` and `clusters=` mean: names of columns, or labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.data.factors import Factor, code_type, combine, concatenate, factorize, reconciled
from gmmd.data.table import Table
from gmmd.errors import bad_groups, bad_option, flag, listing, pasted, unknown
from gmmd.io.blanks import EVERY_COLUMN, Markers
from gmmd.io.dask import computed
from gmmd.io.notation import is_number
from gmmd.io.objects import host_array, is_frame, is_series
from gmmd.io.source import Source

MOST_NAMES = 8  # a longer list is labels, not names of columns


def is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def possible_names(*options: Any) -> list[Any]:
    """Everything in these options that could be the name of a column."""
    lists = [option if isinstance(option, list | tuple) else [option] for option in options]
    return [name for own in lists if len(own) <= MOST_NAMES and all(map(is_name, own)) for name in own]


class Labeller:
    """Turns those options into factors, and remembers which columns they and the join used up."""

    def __init__(
        self, table: Table, metadata: Source | None, options: Mapping[str, Any], markers: Markers, groups: Any
    ) -> None:
        self._na_is_name = "" in markers.get(EVERY_COLUMN, ()) or "NA" in (groups or ())
        self._asks_of_na = groups is None
        self.table, self.options, self.notes, self.reserved = table, options, list[str](), list[str]()
        self.metadata, self.ids, self.places, self._is_named = None, None, None, False
        if metadata is not None:
            from gmmd.data.joins import join

            metadata = replace(metadata, title="the metadata") if metadata.title == Source.title else metadata
            self.metadata = Table({0: metadata}, table.workers, labels=table.label_names)
            design = possible_names(options["strata"], options["clusters"], options["within"])
            self.places, self.ids, self.reserved, self.notes = join(table, self.metadata, design)

    def use(self, names: Iterable[str]) -> None:
        """These columns describe the rows, and are not compared."""
        self._is_named = True
        self.reserved += names

    def factors(self, by: Factor | None = None) -> dict[str, Factor]:
        found = {name: self._factor(name, given) for name, given in self.options.items() if given is not None}
        if self.metadata is not None and not self._is_named:
            raise bad_option(f"{flag('metadata')} is not used. Name one of its columns in {flag('by')}.")
        return found if "by" in found else found | {"by": by or self._of_parts()}

    def _of_parts(self) -> Factor:
        labels = list(self.table.parts)
        if labels == [None] or (len(labels) == 1 and self.table.first.locate):
            raise bad_groups(
                f"Say which rows make a group: give {flag('by')} a column's name or one label for each row, "
                "or give one table for each group."
            )
        codes = np.arange(len(labels), dtype=code_type(len(labels)))
        return Factor(None, codes.repeat(self.table.part_lengths()), labels)

    def _factor(self, option: str, given: Any) -> Factor:
        table, names = self.table, possible_names(given)
        is_short = bool(names) and isinstance(names[0], str) and len(names) != table.length
        may_be_names = len(set(names)) == len(names) and (table.first.is_named or len(names) != table.length)
        if is_name(given) or (names and may_be_names and (is_short or all(map(self._find, names)))):
            return combine([self._column(option, name) for name in names])
        if isinstance(given, Mapping) and given.keys() == table.parts.keys():
            given = [given[label] for label in table.parts]
        if isinstance(given, list | tuple) and 1 < len(given) == len(table.parts) != table.length:
            table.match_by_position(f"`{option}=`")
            tables = [Table({0: part}, table.workers) for part in table.parts.values()]
            factors = [_from_labels(option, labels, own) for labels, own in zip(given, tables, strict=True)]
            return reconciled(factors, factors[0].name)
        return _from_labels(option, given, table, self.ids)

    def _find(self, name: Any) -> Factor | None:
        if self.metadata is None or (factor := self.metadata.factor(name)) is None:
            factor = self.table.factor(name)
            return factor and self._with_na_settled(factor, self.table)
        return self._with_na_settled(factor.taken(self.places), self.metadata)

    def _with_na_settled(self, factor: Factor, table: Table) -> Factor:
        """In a text file NA is a blank, as R writes it, unless it looks like one of the names."""
        if not table.is_text or self._na_is_name or "NA" not in factor.labels:
            return factor
        others = [label for label in factor.labels if label != "NA"]
        texts, share = list(map(str, others)), np.mean(factor.codes == factor.labels.index("NA"))
        are_codes = sum(bool(re.fullmatch(r"[A-Z]{2,6}", text)) for text in texts) * 2 > len(texts)
        is_common = share >= max(0.1, 0.5 / len(factor.labels)) and not any(map(is_number, texts))
        if self._asks_of_na and (are_codes or is_common):
            name, blank = {"na_values": [""]}, {"na_values": ["NA"]}
            raise bad_groups(
                f"In column {factor.name!r}, 'NA' could be a name, like {listing(others, 2)}, or a blank. Give "
                f"{pasted(name)} if only empty cells are blank labels, or {pasted(blank)} to leave its rows out.",
                column=factor.name,
                advice=name if are_codes else blank,
            )
        return factor.mapped(factor.labels, others)

    def _column(self, option: str, name: Any) -> Factor:
        if (factor := self._find(name)) is not None:
            self._is_named = True
            self.reserved.append(str(factor.name))
            return replace(factor, name=str(factor.name).removeprefix(f"{option}="))
        places = [own for own in (self.metadata, self.table.obs, self.table) if own and own.first.is_named]
        names = [name for own in places for name in (*own.first.index_names, *own.names) if name]
        if not names:
            raise bad_groups(
                f"`{option}={name!r}` names a column, but {self.table.title} has no named columns. Give "
                "one label for each row, or a table of them as `metadata=` (`--metadata`)."
            )
        titles = " or ".join(dict.fromkeys(own.title for own in places if own.names))
        raise unknown("column", name, option, list(dict.fromkeys(names)), titles)


def _from_labels(option: str, given: Any, table: Table, joined_ids: Any = None) -> Factor:
    given = computed(given)
    if isinstance(given, Mapping) or is_series(given) or is_frame(given):
        from gmmd.data.joins import labels_in_order

        columns = labels_in_order(given, table, table.ids if joined_ids is None else joined_ids, option)
    elif hasattr(given, "shape") or (isinstance(given, Iterable) and not isinstance(given, set | frozenset)):
        table.match_by_position(f"`{option}=`")
        given = host_array(given) if hasattr(given, "shape") else list(given)
        if len(shape := getattr(given, "shape", [0])) != 1 and shape[1:] != (1,):
            raise bad_groups(f"`{option}=` needs one label for each row, but its shape is {shape}.")
        columns = [(None, given[:, 0] if len(shape) == 2 else given)]
    else:
        raise bad_groups(f"`{option}=` takes the name of a column or one label for each row, not {given!r}.")
    if (count := len(columns[0][1])) != table.length:
        raise bad_groups(f"`{option}=` has {count:,} labels for {table.length:,} rows.")
    factors = [factorize(labels, name) for name, labels in columns]
    has_text = any(isinstance(label, str) for factor in factors for label in factor.labels)
    return combine([concatenate([factor], factor.name) for factor in factors] if has_text else factors)
