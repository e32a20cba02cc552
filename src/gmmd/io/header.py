"""Finding the column names among the first rows of a file, below any titles."""

from collections import Counter
from dataclasses import dataclass

from gmmd.errors import bad_file, flag
from gmmd.io.notation import NO_NUMBER, clean, is_number

MOST_TITLE_ROWS = 50


@dataclass(frozen=True)
class Record:
    """A row of fields that are not all blank, and the line on which it starts."""

    line: int
    fields: list[str]


@dataclass(frozen=True)
class Header:
    names: list[str] | None  # "" for a column without one
    line: int  # 0 if there are no names
    width: int
    data: list[Record]  # the first rows below it


def usual_width(records: list[Record]) -> int:
    """The commonest number of fields; of equals the one seen last, since titles come first."""
    return Counter(len(record.fields) for record in reversed(records)).most_common(1)[0][0]


def find_header(records: list[Record], line: int | None, title: str) -> Header:
    if line is None:
        start = _below_titles(records)
        line = 0 if _is_data(records[start], records[start + 1 :], title) else records[start].line
        if not line:
            records = [
                record for i, record in enumerate(records) if i >= start or _is_sparse_data(record, records)
            ]
    if not line:
        return Header(None, 0, usual_width(records), records)
    start = next((i for i, record in enumerate(records) if record.line == line), -1)
    if start < 0:
        raise bad_file(f"Line {line} of {title} has no column names for {flag('header')}.")
    fields, data = records[start].fields, records[start + 1 :]
    # QIIME puts column types and comments under the names, and MetaPhlAn 2 a second line of them.
    while data and data[0].fields[0].startswith("#" if fields[0].startswith("#") else ("#q2:", "#SampleID")):
        data = data[1:]
    names = [clean(name) for name in fields]
    names[0] = names[0].removeprefix("# ")
    if data and all(len(record.fields) == len(names) + 1 for record in data):
        if not any(record.fields[-1].strip() for record in data):
            names.append("")
        elif len({record.fields[0] for record in data}) == len(data) > 1:
            names.insert(0, "")  # R gives its row names no heading
    elif data and not names[-1] and usual_width(data) == len(names) - 1:
        names.pop()
    return Header(names, line, len(names), data)


def _filled(record: Record) -> int:
    """How many columns the row names. The first may go without, as a saved index does."""
    return 1 + len({field.strip() for field in record.fields[1:]} - {""})


def _below_titles(records: list[Record]) -> int:
    width = usual_width(records)
    body = [record for record in records if len(record.fields) == width][-20:]
    used = sum(any(record.fields[j].strip() for record in body) for j in range(width))
    top = records[:MOST_TITLE_ROWS]
    # A row of words above numbers is the header, if every row above it is too thin to be one.
    for i, record in enumerate(top[:-1]):
        complete = _filled(record) >= used and not record.fields[0].startswith("# ")
        if complete and len(record.fields) >= width - 1 and _is_words(record):
            if any(is_number(field) for below in records[i + 1 : i + 4] for field in below.fields):
                return i
            break
        if complete or sum(map(is_number, record.fields)) > 1:
            break
    for i, record in enumerate(top):
        cells = sum(bool(field.strip()) for field in record.fields[1:]) + 1
        if 2 * cells > used and len(record.fields) >= min(width - 1, used):
            return i
    return 0


def _is_words(record: Record) -> bool:
    fields = [field.strip() for field in record.fields]
    return not any(is_number(field) or (field and field.lower() in NO_NUMBER) for field in fields)


def _is_sparse_data(record: Record, records: list[Record]) -> bool:
    """Whether a row that passed for a title is only a row of numbers with many blanks."""
    filled = [field for field in record.fields if field.strip().lower() not in NO_NUMBER]
    return len(record.fields) == usual_width(records) and all(map(is_number, filled))


def _is_data(first: Record, below: list[Record], title: str) -> bool:
    """Whether the top row is like those below it, so that the file has no column names."""
    fields = [field.strip() for field in first.fields]
    numbers = [field for field in fields if is_number(field)]
    if not numbers or not fields[0] or (below and usual_width(below) == len(fields) + 1):
        return False
    for j, field in enumerate(fields):
        is_word = field.lower() not in NO_NUMBER and not is_number(field)
        if is_word and not any(record.fields[j : j + 1] == first.fields[j : j + 1] for record in below):
            return False
    if not all(field.isdecimal() for field in numbers):
        return True
    rest = [field.strip() for record in below[:20] for field in record.fields[:50] if is_number(field)]
    fractions = 2 * sum(not field.lstrip("-").isdecimal() for field in rest) > len(rest)
    counted = any(fields == [str(j + start) for j in range(len(fields))] for start in (0, 1))
    if counted and (fractions or len(fields) > 3):
        return False  # the column numbers that pandas writes
    if fractions and len(set(fields)) == len(fields) > 1:
        raise bad_file(
            f"Line {first.line} of {title} could be column names or data. Set {flag('header')} to "
            f"{first.line} if they are names, or to 0 if the file has none."
        )
    return True
