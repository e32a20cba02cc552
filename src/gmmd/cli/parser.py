"""The options. Each is None unless it was given, so that the defaults live in the library alone."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, HelpFormatter, Namespace
from functools import partial
from typing import Any, NoReturn

from gmmd import __version__
from gmmd.data.counts import TRANSFORMS
from gmmd.engine.engines import ENGINES
from gmmd.errors import bad_option
from gmmd.kernels import KERNELS
from gmmd.stats.methods import METHODS
from gmmd.stats.multiple import ADJUSTMENTS

_FILES = "one table with --by, or one a group; - is standard input"


class _Once(Action):
    """argparse would keep the last of two values, and drop the first in silence."""

    def __call__(
        self, parser: ArgumentParser, given: Namespace, value: Any, option: str | None = None
    ) -> None:
        if getattr(given, self.dest) not in (None, value):
            parser.error(
                f"{option} takes one value, but was given {getattr(given, self.dest)!r} and {value!r}"
            )
        setattr(given, self.dest, value)


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise bad_option(f"{message}. See `{self.prog} --help`.")


def parser() -> ArgumentParser:
    top = _Parser(prog="gmmd", description="Do these groups come from the same distribution?")
    top.add_argument("--version", action="version", version=f"gmmd {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, sections in (
        ("compare", "Test whether the groups differ.", (_data, _kernel, _test, _follow_ups, _output)),
        ("model", "Test each term of a formula.", (_model, _data, _kernel)),
        ("estimate", "Estimate GMMD² without a test.", (_data, _kernel, _estimator)),
    ):
        command = _command(commands, name, purpose, "FILE...")
        command.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
        for add_section in (*sections, _reading, _engine):
            add_section(command)
    purpose = "Watch later rows for a change from a reference."
    monitor = commands.add_parser("monitor", help=purpose, description=purpose, allow_abbrev=False)
    _monitor(monitor.add_subparsers(dest="action", required=True, metavar="ACTION"))
    return top


def _command(commands: Any, name: str, purpose: str, arguments: str) -> ArgumentParser:
    command: ArgumentParser = commands.add_parser(
        name,
        help=purpose,
        description=purpose,
        usage=f"%(prog)s {arguments} [options]",
        formatter_class=partial(HelpFormatter, max_help_position=28),
        allow_abbrev=False,
    )
    command.add_argument("--json", action="store_true", help="print JSON and nothing else")
    return command


def _monitor(actions: Any) -> None:
    fit = _command(actions, "fit", "Learn a reference, and save the monitor.", "REFERENCE... STATE")
    check = _command(actions, "check", "Compare a batch with the reference.", "STATE BATCH")
    update = _command(
        actions, "update", "Take the next rows. The status is 3 while an alarm stands.", "STATE BATCH..."
    )
    reset = _command(actions, "reset", "Clear the alarm, and count rows from 0 again.", "STATE")
    show = _command(actions, "show", "Print the monitor, and leave it as it is.", "STATE")
    fit.add_argument("files", nargs="+", metavar="REFERENCE", help="rows from a steady time")
    for command in fit, check, update, reset, show:
        command.add_argument("state", metavar="STATE", help="the monitor's file")
        if command is not fit:
            command.add_argument("--report", metavar="FILE", help="write one HTML page of all so far")
    check.add_argument("files", nargs=1, metavar="BATCH", help="a file, or - for standard input")
    update.add_argument("files", nargs="+", metavar="BATCH", help="files in the order of time, or -")
    update.add_argument(
        "--reset-on-alarm", action="store_true", help="so that each alarm gives status 3 once"
    )

    add = fit.add_argument
    add("--run-length", type=float, metavar="ROWS", help="the mean between false alarms (default: 10000)")
    _columns(add)
    add(
        "--faults-only",
        action="append",
        metavar="NAME",
        help="columns that may wander, and only have findings",
    )
    _time(add, "the column that orders the reference (default: a date, or the rows' own order)")
    add("--seed", type=int, metavar="N", help="default: 0")

    add = check.add_argument
    _gate(add)
    add("--name", help="of the batch, in the report (default: the file's)")
    add("--no-record", dest="record", action="store_false", help="do not note the check in STATE")
    add("--n-resamples", "--permutations", type=int, metavar="N", help="default: 9999")
    add("--column-tests", action="store_true", help="test each column on its own")
    add("--level", type=float, help="of the intervals (default: 0.95)")
    others = ArgumentParser()
    for add_section in _follow_ups, _output:
        add_section(others)
    check.set_defaults(**{name: None for name in vars(others.parse_args([])) if name != "column_tests"})
    for command in fit, check, update:
        _reading(command)
    for command in fit, check:
        command.add_argument("--threads", type=int, metavar="N", help="default: all cores")


def _columns(add: Any) -> None:
    names = partial(add, action="append", metavar="NAME")
    names("--columns", help="compare only these (default: all but counters, IDs and dates)")
    names("--include", help="compare these beside the usual ones")
    names("--exclude", help="leave these columns out")
    names("--na-values", metavar="WORD", help="a word or number that means a blank; * is any text")


def _time(add: Any, meaning: str) -> None:
    add("--time", metavar="NAME", help=meaning)
    add("--in-order", action="store_true", help="the rows are in time order")
    add("--no-time", action="store_true", help="the rows are independent, whatever their dates or order")


def _gate(add: Any) -> None:
    add("--fail-below", type=float, metavar="ALPHA", help="exit with status 3 if p is at most ALPHA")
    add("--min-effect", type=float, metavar="X", help="and only if the 0-to-1 effect's interval is above X")


def _data(command: ArgumentParser) -> None:
    add = command.add_argument_group(
        "rows and columns", r"For several names, repeat an option or use commas. \, is a comma in a name."
    ).add_argument
    names = partial(add, action="append", metavar="NAME")
    names("--by", help="the column that holds the groups")
    _columns(add)
    names("--groups", help="compare only these groups")
    names("--strata", help="batches, blocks or pairs: labels swap only within one")
    names("--clusters", help="subjects with several rows: each is one observation")
    names("--covariates", help="numbers or categories: compare at equal values of these")
    add("--no-clusters", action="store_true", help="the rows are independent, whatever a column suggests")
    _time(add, "when each row was recorded (default: a date, if the groups keep to stretches of it)")
    add("--metadata", metavar="FILE", help="a table, joined by ID, that holds --by, --strata and --clusters")
    add("--layer", metavar="NAME", help="the AnnData layer to use")
    add("--obsm", metavar="NAME", help="the AnnData .obsm entry to use")
    add(
        "--missing", metavar="RULE", help="keep a blank as a value (default), drop its row, zero it, or raise"
    )
    names("--transform", help=f"for counts: {', '.join(TRANSFORMS)}")
    add("--no-transform", action="store_true", help="the rows' totals are part of the question")
    add("--depth", type=int, metavar="N", help="the reads to rarefy to (default: the smallest total)")


def _kernel(command: ArgumentParser) -> None:
    add = command.add_argument_group("kernel").add_argument
    add(
        "--kernel",
        action="append",
        type=str.lower,
        choices=["auto", *KERNELS],
        metavar="NAME",
        help=f"auto (default), or any of {', '.join(KERNELS)}",
    )
    add("--bandwidth", type=float, metavar="H", help="default: the median distance; alone, it means gaussian")
    add("--exponent", type=float, metavar="E", help="of the energy kernel; 2 gives PERMANOVA")
    add("--nu", type=float, help="of the matern kernel: 0.5, 1.5 or 2.5")
    add("--metric", metavar="NAME", help="SciPy's, aitchison or quantitative-jaccard (default: euclidean)")
    add("--scale", action=BooleanOptionalAction, help="put the columns on a common scale, or do not")


def _test(command: ArgumentParser) -> None:
    add = command.add_argument_group("test").add_argument
    add("--method", type=str.lower, choices=METHODS, help="default: permutation")
    add("--n-resamples", "--permutations", type=int, metavar="N", help="default: 9999")
    add("--gamma", type=float, help="the γ of --method normal")
    add("--corrected", action=BooleanOptionalAction, help="of --method normal; off is as in the paper")
    add("--seed", type=int, metavar="N", help="default: 0, so every run gives the same answer")


def _model(command: ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("--formula", required=True, metavar="TEXT", help='R\'s notation, such as "diet * sex + age"')
    add("--tests", choices=["marginal", "sequential"], help="default: marginal")
    add("--n-resamples", "--permutations", type=int, metavar="N", help="default: 9999")
    add("--seed", type=int, metavar="N", help="default: 0, so every run gives the same answer")
    add("--report", metavar="FILE", help="write one self-contained HTML page")
    add("--terms-csv", metavar="FILE", help="save the table of terms")


def _estimator(command: ArgumentParser) -> None:
    add = command.add_argument_group("estimator").add_argument
    add("--estimator", metavar="NAME", help="unbiased (default), naive or weighted")
    add("--eta", type=weights, metavar="A,B,...", help="the groups' weights (default: their shares)")
    add("--gamma", type=float, help="the γ of --estimator weighted")


def weights(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _follow_ups(command: ArgumentParser) -> None:
    add = command.add_argument_group("follow-ups").add_argument
    add("--pairwise", action="store_true", help="test every pair of groups")
    add("--control", metavar="GROUP", help="test each group against this one instead")
    add("--column-tests", action="store_true", help="test each column on its own")
    add("--dispersion", action="store_true", help="test whether the groups differ in spread (PERMDISP)")
    add("--views", action="store_true", help="show each view's own p-value")
    add("--typical-rows", type=int, metavar="N", help="list the N rows that most set each group apart")
    add("--equivalence", type=float, metavar="MARGIN", help="test that GMMD² is below the margin")
    add("--within", action="append", metavar="NAME", help="compare in each cell type, site or segment")
    add("--adjust", metavar="RULE", help=f"for many tests: {' or '.join(ADJUSTMENTS)} (default: holm)")
    add("--level", type=float, help="of the intervals (default: 0.95)")


def _output(command: ArgumentParser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--report", metavar="FILE", help="write one self-contained HTML page")
    add("--pairwise-csv", metavar="FILE", help="save the table of pairs")
    add("--columns-csv", metavar="FILE", help="save the table of columns")
    add("--views-csv", metavar="FILE", help="save the table of views")
    add("--typical-rows-csv", metavar="FILE", help="save the typical rows")
    add("--within-csv", metavar="FILE", help="save the table of levels")
    _gate(add)


def _reading(command: ArgumentParser) -> None:
    section = command.add_argument_group("reading FILE", "What is not given is detected.")
    add, kind = section.add_argument, section.add_mutually_exclusive_group().add_argument
    kind("--distances", dest="kind", action="store_const", const="distances", help="it is a distance matrix")
    kind("--gram", dest="kind", action="store_const", const="gram", help="it is a matrix of kernel values")
    add("--sep", metavar="CHAR", help="the character between fields, or tab or space")
    add("--decimal", metavar="CHAR", help="the decimal mark")
    add("--thousands", metavar="CHAR", help="the mark between groups of digits")
    add("--encoding", metavar="NAME", help="any that Python knows")
    add("--header", type=int, metavar="LINE", help="the line with the column names, from 1; 0 for none")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    add("--id-column", metavar="NAME", help="the column of row IDs")
    add("--stream", action=BooleanOptionalAction, help="read it in chunks, or whole")


def _engine(command: ArgumentParser) -> None:
    add = command.add_argument_group("engine").add_argument
    add("--engine", type=str.lower, choices=ENGINES, help="every pair of rows, or linear time")
    add("--rank", type=int, metavar="N", help="the number of landmarks; alone, it means features")
    add("--threads", type=int, metavar="N", help="default: all cores")
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")
    add("--device", metavar="NAME", help="a PyTorch device, such as cuda")
