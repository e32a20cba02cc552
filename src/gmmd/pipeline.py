"""The steps of a comparison, in order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gmmd import questions
from gmmd.data.counting import counted
from gmmd.data.samples import Opened, Samples, read_samples
from gmmd.engine.passes import Passes
from gmmd.errors import InputError
from gmmd.explain.effects import effect_of
from gmmd.explain.testing import significance_of
from gmmd.options import Options
from gmmd.output import input_files
from gmmd.preparing import prepare
from gmmd.result import Result
from gmmd.workers import one_blas_thread

Found = TypeVar("Found")
_MOST_QUESTIONS = 10


class Study(NamedTuple):
    samples: Samples
    passes: Passes
    independent: list[str]  # the columns that nest in the groups, and showed no sign of naming subjects


@one_blas_thread()
def compare(data: Any, options: Options, control: Any = None, **reading: Any) -> Result:
    """`control` is a group that a follow-up will need, so that a wrong name is refused before the test."""
    opened, inputs = Opened.of(data, options.workers, reading), input_files(data, reading.get("metadata"))
    study = settled(opened, options, reading | {"control": control})
    return concluded(study, opened, options, reading, inputs)


def concluded(
    study: Study, opened: Opened | Samples, options: Options, reading: dict[str, Any], inputs: tuple[str, ...]
) -> Result:
    result = _tested(study, options, inputs)
    if (steps := rarefied_steps(result.samples, reading)) and result.totals_differ:
        again = partial(study_of, opened, options, asks=False, **reading | {"transform": steps})
        rarefied = _tested(at_one_depth(lambda depth: again(depth=depth)), options, inputs)
        significance = replace(result.significance, pvalue=max(result.pvalue, rarefied.pvalue))
        return replace(result, significance=significance, rarefied=rarefied)
    return result


def _tested(study: Study, options: Options, inputs: tuple[str, ...]) -> Result:
    (samples, passes, independent), method = study, options.method
    assert method is not None
    significance = significance_of(passes, method)
    statistic = effect_of(passes).statistic
    return Result(statistic, method, significance, samples, passes, inputs, independent)


def rarefied_steps(samples: Samples, reading: dict[str, Any]) -> list[str] | None:
    """The transform to test again under if the totals differ; None unless it is of reads and leaves depth in.

    Shallow rows are noisier and have more zeros under any transform, so a difference must outlast rarefying.
    """
    if not (reading.get("transform") and (counts := samples.counts) and counts.are_reads):
        return None
    return None if "rarefy" in counts.transform.steps else ["rarefy", counts.transform.steps[0]]


def at_one_depth(rarefy: Callable[[int | None], Found]) -> Found:
    """What a function of the depth gives at the smallest one that is no failed sample's."""
    try:
        return rarefy(None)
    except InputError as error:
        if error.kind != "depth":
            raise
        return rarefy(error.fields["advice"]["depth"])


def settled(
    opened: Opened, options: Options, reading: dict[str, Any], read: Callable[..., Study] | None = None
) -> Study:
    """After a question it reads on as if its advice were taken, so that one message can ask them all."""
    asked = list[InputError]()
    while len(asked) < _MOST_QUESTIONS:
        try:
            study = (read or study_of)(opened, options, **reading)
        except InputError as error:
            if not asked and "advice" not in error.fields:
                raise
            if "advice" not in error.fields or str(error) in map(str, asked):
                break
            asked.append(error.with_traceback(None))
            reading = questions.with_advice(reading, error.fields["advice"])
        else:
            if not asked:
                return study
            break
    raise questions.together(asked)


def study_of(
    opened: Opened | Samples,
    options: Options,
    transform: Any = None,
    depth: Any = None,
    control: Any = None,
    asks: bool = True,
    **reading: Any,
) -> Study:
    steps, rules = options.counting(transform, depth)
    if not isinstance(samples := opened, Samples):
        samples = read_samples(opened, workers=options.workers, counts=rules, **reading)
    if control is not None:
        samples.groups.code_of(control, "control")
    samples, passes = prepare(counted(samples, steps, rules.taker), options)
    if not asks:
        return Study(samples, passes, [])
    independent = questions.ask_of_subjects(samples, options)
    questions.ask_of_time(samples, passes)
    questions.ask_of_doubts(samples.doubts, passes)
    if transform is None:
        questions.ask_of_depth(samples, passes)
    return Study(samples, passes, independent)
