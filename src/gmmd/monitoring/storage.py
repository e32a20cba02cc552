"""A monitor as one file: a ZIP of a JSON header and NumPy arrays. See docs/monitor.md, The file."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gmmd.data.findings import Finding
from gmmd.data.schema import Schema
from gmmd.errors import bad_file, bad_output
from gmmd.monitoring.alarms import Alarm
from gmmd.monitoring.averages import Averages
from gmmd.monitoring.calibration import Threshold
from gmmd.monitoring.encoding import Encoder
from gmmd.monitoring.features import FeatureMap, Scores, View
from gmmd.monitoring.findings import Tallies
from gmmd.monitoring.learning import Learned
from gmmd.monitoring.stream import Stream, Trace
from gmmd.output import check_writable, write_whole
from gmmd.stats.dependence import Dependence

VERSION = 1
_HEADER = "gmmd-monitor.json"
_WAIT_SECONDS = 600


@dataclass(frozen=True)
class Batch:
    """What is kept of a check. The effect is on the 0-to-1 scale."""

    name: str
    checked: str
    rows: int
    pvalue: float
    effect: float | None
    low: float | None
    high: float | None
    changes: dict[str, str]
    findings: list[str]


@dataclass
class Contents:
    learned: Learned
    stream: Stream
    trace: Trace = field(default_factory=Trace)
    alarms: list[Alarm] = field(default_factory=list)  # before the last reset
    batches: list[Batch] = field(default_factory=list)

    @property
    def all_alarms(self) -> list[Alarm]:
        return [*self.alarms, *filter(None, [self.stream.alarm])]


def _packed(contents: Contents) -> tuple[dict[str, Any], dict[str, Any]]:
    learned, stream, trace = contents.learned, contents.stream, contents.trace
    arrays = {f"features.{name}": getattr(learned.features, name) for name in _FEATURES}
    for name in "columns", "summaries":
        arrays |= {f"{name}.{part}": own for part, own in vars(getattr(learned.features, name)).items()}
    arrays |= {name: getattr(learned.tallies, name) for name in _TALLIES}
    arrays |= {"inverse": learned.inverse, "centres": learned.encoder.centres}
    arrays |= {"memories": learned.averages.memories, "precisions": learned.averages.precisions}
    arrays |= {"slopes": learned.threshold.slopes, "offsets": learned.threshold.offsets}
    arrays |= {"means": stream.means, "recent": stream.recent, "trace": trace.heights}
    header = {name: getattr(learned, name) for name in _FACTS} | {
        "schema": learned.schema.to_dict(),
        "watched": learned.encoder.schema.to_dict(),
        "skipped": learned.encoder.skipped,
        "dependence": learned.dependence._asdict(),
        "views": [view._asdict() for view in learned.averages.views],
        "power": learned.threshold.power,
        "height": learned.threshold.height,
        "rows": stream.rows,
        "evidence": stream.evidence,
        "alarm": stream.alarm and asdict(stream.alarm),
        "findings": list(map(asdict, stream.findings)),
        "examples": stream.examples,
        "trace": {"step": trace.step, "rows": trace.rows},
        "alarms": list(map(asdict, contents.alarms)),
        "batches": list(map(asdict, contents.batches)),
    }
    return header, arrays


_FEATURES = "across", "axes", "variances", "lengths", "radii", "broad", "small", "mean", "scale"
_TALLIES = "reference", "lingering", "bursts"
_FACTS = "known", "time", "run_length", "seed", "bandwidth"


def _unpacked(header: dict[str, Any], arrays: dict[str, Any]) -> Contents:
    parts: Any = {name: arrays[f"features.{name}"] for name in _FEATURES}
    for name in "columns", "summaries":
        parts[name] = Scores(*(arrays[f"{name}.{part}"] for part in ("centre", "inverse", "table")))
    schema, watched = (Schema.from_dict(header[name]) for name in ("schema", "watched"))
    learned = Learned(
        tallies=Tallies(schema, *(arrays[name].astype(float, copy=False) for name in _TALLIES)),
        encoder=Encoder(schema, watched, arrays["centres"], header["skipped"]),
        dependence=Dependence(**header["dependence"]),
        inverse=arrays["inverse"],
        features=FeatureMap(**parts),
        averages=Averages(arrays["memories"], arrays["precisions"], [View(**own) for own in header["views"]]),
        threshold=Threshold(arrays["slopes"], arrays["offsets"], header["power"], header["height"]),
        **{name: header[name] for name in _FACTS},
    )
    stream = Stream.of(learned, arrays["recent"])
    stream.means, stream.rows, stream.evidence = arrays["means"], header["rows"], header["evidence"]
    stream.alarm, stream.findings = (
        header["alarm"] and Alarm(**header["alarm"]),
        [Finding(**own) for own in header["findings"]],
    )
    stream.examples = {int(place): text for place, text in header["examples"].items()}
    history = [Alarm(**own) for own in header["alarms"]], [Batch(**own) for own in header["batches"]]
    return Contents(learned, stream, Trace(arrays["trace"], **header["trace"]), *history)


def read(path: str | os.PathLike[str]) -> tuple[Contents, str]:
    """With the mark of this saving of it."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            header = json.loads(archive.read(_HEADER))
            if (version := header["version"]) == VERSION:
                members = (own for own in archive.infolist() if own.filename.endswith(".npy"))
                arrays = {own.filename[:-4]: _array(archive, own) for own in members}
                return _unpacked(header, arrays), header["saving"]
    except OSError as error:
        raise bad_file(f"Cannot read the monitor {str(path)!r}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError, RuntimeError) as error:
        fault = "is cut short or damaged. Restore it from a copy, or fit it again"
        raise bad_file(
            f"{str(path)!r} {fault if _is_monitor(path) else 'is not a saved monitor'}."
        ) from error
    raise bad_file(
        f"{str(path)!r} is from a newer gmmd: it has format {version}, and this one reads {VERSION}. Upgrade gmmd."
    )


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.compress_type != zipfile.ZIP_STORED:  # so that it is no larger than the file
        raise ValueError("it is compressed")
    return np.load(io.BytesIO(archive.read(member)), allow_pickle=False)


def _is_monitor(path: str | os.PathLike[str]) -> bool:
    """Or the start of one."""
    with Path(path).expanduser().open("rb") as file:
        start = file.read(30 + len(_HEADER))
    return b"PK\x03\x04".startswith(start[:4]) and _HEADER.encode().startswith(start[30:])


def _saving(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return str(json.loads(archive.read(_HEADER))["saving"])
    except (OSError, zipfile.BadZipFile, ValueError, LookupError):
        return None


def check_target(path: str | os.PathLike[str]) -> Path:
    if (target := check_writable(path, ())).exists() and not _is_monitor(target):
        raise bad_output(
            f"Cannot write {str(path)!r}: it is some other file than a monitor. Choose another name."
        )
    return target


def write(contents: Contents, path: str | os.PathLike[str], expected: str | None) -> str:
    """It gives the mark of this saving. The file must still have the `expected` one, if there is any."""
    (header, arrays), saving, content = _packed(contents), os.urandom(8).hex(), io.BytesIO()
    with np.errstate(over="ignore"):
        single = arrays["reference"].astype(np.float32)
    arrays["reference"] = (
        single if np.array_equal(single, arrays["reference"], equal_nan=True) else arrays["reference"]
    )
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_HEADER, json.dumps({"version": VERSION, "saving": saving} | header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    with locked(target := check_target(path)):
        if expected is not None and _saving(target) not in (None, expected):
            raise bad_output(
                f"Another run has saved {str(path)!r} since this monitor was loaded from it, and its rows would be "
                "lost. Use `with gmmd.Monitor.open(path) as monitor:`, which makes runs take turns."
            )
        write_whole(target, content.getvalue(), is_locked=True)
    return saving


@cache
def _lock(path: Path) -> Any:
    from filelock import FileLock

    return FileLock(path.with_name(f".{path.name}.lock"), timeout=_WAIT_SECONDS)


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """The system lets go of it when a run dies."""
    try:
        held = _lock(target).acquire()
    except TimeoutError:
        raise bad_output(f"Another run has held {str(target)!r} for {_WAIT_SECONDS // 60} minutes.") from None
    except OSError as error:
        raise bad_output(f"Cannot lock {str(target)!r}: {error.strerror}.") from error
    with held:
        yield
