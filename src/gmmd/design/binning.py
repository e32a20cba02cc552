"""Put units into bins at random. How many bins, and how large, depends on the counts alone.

See docs/methods.md, The permutation test, and Designs.
"""

import numpy as np

from gmmd.arrays import Ints, Mask, run_starts
from gmmd.design.bins import Binning, Bins, Bundles, renumber
from gmmd.design.design import Design
from gmmd.limits import check_limit

BINS = 128  # enough degrees of freedom that power is within a point or two of permuting rows
_BINS_A_CELL = 3
_AFFORDABLE = 3000


def bins_a_group(n_groups: int) -> int:
    """Enough for intervals and pairwise tests when groups are few; relabelling costs its square."""
    return 32 if n_groups <= 12 else max(3, min(16, 1600 // n_groups))


def bin_units(
    design: Design, rng: np.random.Generator, *, target: int = BINS, chosen: Mask | None = None
) -> Binning:
    """Bin the units of the chosen groups, by default all. Up to twice `target`, each is its own bin."""
    counts = design.comparable(chosen)
    n_groups = int(np.count_nonzero(counts.sum(axis=0)))
    a_group = bins_a_group(n_groups)
    if design.stratum is None or counts.sum() <= 2 * target:
        return _within_strata(design, _plan(counts, target, a_group), rng)

    # Each stratum with bins of its own loses nothing, but many strata would need too many bins.
    own_bins = int(np.minimum(counts, _BINS_A_CELL + 1).sum())
    cheap = max(5 * target // 2, 5 * a_group * n_groups // 4)
    pieces = sorted({max(piece, 2 * n_groups) for piece in (12, 6, 4)}, reverse=True)
    smaller = [piece for shift in range(1, 12) if (piece := pieces[-1] >> shift) > 2]
    choices = [(0, cheap), *((piece, cheap) for piece in pieces), (0, _AFFORDABLE)]
    choices += [(piece, _AFFORDABLE) for piece in (pieces[-1], *smaller)]
    for piece, most in choices:
        if not piece and own_bins <= most:
            return _within_strata(design, _plan(counts, target, a_group), rng)
        if piece and (binning := _bundled(design, counts, piece, max(target, a_group * n_groups), rng, most)):
            return binning
    binning = _bundled(design, counts, 2, target, rng, None)
    assert binning is not None
    return binning


def _plan(counts: Ints, target: int, a_group: int) -> Ints:
    """Rows of stratum, size and group, one a bin."""
    total = int(counts.sum())
    plan = []
    for stratum in np.flatnonzero(counts.any(axis=1)).tolist():
        sizes = counts[stratum]
        share = int(sizes.sum()) / total
        least = max(_BINS_A_CELL, round(a_group * share))
        levels = [(1, sizes)] if total <= 2 * target else _levels(sizes, max(2, round(target * share)), least)
        for size, numbers in levels:
            group = np.repeat(np.arange(len(sizes)), numbers)
            level = np.empty((len(group), 3), dtype=np.intp)
            level[:, 0], level[:, 1], level[:, 2] = stratum, size, group
            plan.append(level)
    bins = np.concatenate(plan)
    # Large bins come first, because the first rows of the triangle are the longest.
    ordered: Ints = bins[np.lexsort((bins[:, 2], -bins[:, 1], bins[:, 0]))]
    return ordered


def _levels(sizes: Ints, target: int, least: int) -> list[tuple[int, Ints]]:
    """Bin sizes with each group's number of such bins, from the smallest groups' needs upwards."""
    left, levels = sizes.copy(), []
    while left.any():
        present = left > 0
        size = max(1, min(int(left.sum()) // target, int(left[present].min()) // least))
        fine = left // size <= 2 * least
        if left.sum() // size <= max(2 * target, 2 * least * np.count_nonzero(present)) or fine.all():
            fine = present
        size = _dividing(size, left[fine & present])
        numbers = left // size
        if (donors := present & ~fine).any():
            # Larger groups give the small ones partners to swap with, and keep the rest for larger bins.
            asked = np.ceil(target * left[donors] / left[donors].sum()).astype(np.intp)
            numbers[donors] = np.minimum(asked, numbers[donors])
            if np.count_nonzero(donors) == 1:
                target = least  # those larger bins will have no one to swap with
        levels.append((size, numbers))
        left -= numbers * size
        rest = np.where(fine | (left < least * size), left, 0)
        levels += [(odd, (rest == odd).astype(np.intp)) for odd in sorted(set(rest.tolist()) - {0})]
        left -= rest
    return levels


def _dividing(size: int, counts: Ints) -> int:
    """A size a little below this one that leaves few units over, since those can seldom swap."""
    sizes = np.arange(size, size * 0.88, -max(1, size // 256)).astype(np.intp)
    over = (counts[:, None] % sizes / counts[:, None]).mean(axis=0)
    return int(sizes[np.argmin(np.maximum(over, 0.015))])


def _within_strata(design: Design, plan: Ints, rng: np.random.Generator) -> Binning:
    check_limit("bins", len(plan))
    stratum, size, group = plan.T
    swap = renumber(stratum * (size.max() + 1) - size)
    bins = Bins(group, size, swap, renumber(stratum), design.n_groups)

    cell = stratum * design.n_groups + group
    by_cell = np.argsort(cell, kind="stable")
    dealt = np.repeat(by_cell.astype(np.int16), size[by_cell])
    ends = np.cumsum(size[by_cell])
    starts = (ends - size[by_cell])[run_starts(cell[by_cell])].tolist()
    for start, stop in zip(starts, [*starts[1:], len(dealt)], strict=True):
        rng.shuffle(dealt[start:stop])

    narrow = design.cell.astype(np.min_scalar_type(design.counts.size), copy=False)  # sorts in linear time
    units = np.argsort(narrow, kind="stable")
    if len(dealt) < len(units):
        units = units[np.isin(narrow[units], cell)]
    of_unit = np.full(len(narrow), -1, dtype=np.int16)
    of_unit[units] = dealt
    rows = design.unit_of_row
    return Binning(bins, of_unit if rows is None else of_unit[rows], design.row_weight, rows)


def _bundled(
    design: Design, counts: Ints, piece: int, target: int, rng: np.random.Generator, most: int | None
) -> Binning | None:
    """Cut strata into pieces of at most `piece` units, and bundle the pieces that hold the same groups."""
    assert design.stratum is not None
    units = rng.permutation(np.flatnonzero(counts.ravel()[design.cell]))
    units = units[np.argsort(design.cell[units], kind="stable")]
    stratum, sizes = design.stratum[units], counts.sum(axis=1)
    pieces = np.minimum(-(-sizes // piece), sizes // 2)  # a piece of one unit would be lost
    # Dealt in turn, so that each piece gets its share of every group.
    seat, turn = np.divmod(np.arange(len(units)) - (np.cumsum(sizes) - sizes)[stratum], pieces[stratum])
    piece_of = (np.cumsum(pieces) - pieces)[stratum] + turn
    seats = np.full((int(pieces.sum()), int(seat.max()) + 1), -1, dtype=np.int16)
    seats[piece_of, seat] = design.group[units]

    mixed = rng.permutation(np.flatnonzero(seats[:, 0] != seats.max(axis=1)))
    mixed = mixed[np.lexsort(seats[mixed].T)]
    kind = np.cumsum(np.r_[False, (seats[mixed[1:]] != seats[mixed[:-1]]).any(axis=1)])
    first = run_starts(kind)
    many, width = np.bincount(kind), (seats[mixed[first]] >= 0).sum(axis=1)
    # Bundles are the replicates behind an interval, so there are several even when each is wide.
    share = many / many.sum()
    bundles = np.clip(np.round(share * max(1.25 * target / (share @ width), 16)), 1, many).astype(np.intp)
    if most is None:
        check_limit("bins", int(bundles @ width))
    elif bundles @ width > most:
        return None

    bundle = (np.cumsum(bundles) - bundles)[kind] + (np.arange(len(mixed)) - first[kind]) % bundles[kind]
    pattern = np.repeat(seats[mixed[first]], bundles, axis=0)
    of_bin = np.nonzero(pattern >= 0)[0]
    group = pattern[pattern >= 0].astype(np.intp)
    bins = Bundles(group, np.bincount(bundle)[of_bin], of_bin, of_bin, design.n_groups)

    first_bin = np.full(len(seats), -1)
    first_bin[mixed] = run_starts(of_bin)[bundle]
    of_unit = np.full(len(design.group), -1, dtype=np.int16)
    of_unit[units] = np.where(first_bin[piece_of] >= 0, first_bin[piece_of] + seat, -1)
    block = np.zeros(len(design.group), dtype=np.intp)
    block[units] = piece_of
    rows = slice(None) if design.unit_of_row is None else design.unit_of_row
    return Binning(bins, of_unit[rows], design.row_weight, block[rows], cut=bool(pieces.max() > 1))
