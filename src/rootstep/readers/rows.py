"""Tables that people keep about runs, such as outcomes and labels: CSV from a spreadsheet, or JSON Lines."""

import csv
import io
import json
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from rootstep.errors import InputError
from rootstep.model import Json
from rootstep.model.fields import as_float, as_str, pick
from rootstep.readers.document import Document, OnError, read_bytes
from rootstep.regexes import regex

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_BETWEEN_WORDS = regex(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
# `1,000` may be one or a thousand, so it is left unread.
_DECIMAL_COMMA = regex(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


class Row(Struct, frozen=True):
    line: int
    """In the file. For a JSON array, the position in it, from 1."""
    cells: dict[str, Json]
    """By column, named in lower case with underscores. Text is trimmed, and empty cells are absent."""
    nulls: tuple[str, ...] = ()
    """The columns that say `null`, which only JSON can."""

    def get(self, *columns: str) -> Json:
        """The first of these columns that has a value."""
        return pick(self.cells, *columns)


def read_rows(path: str | Path, keys: Collection[str], on_error: OnError) -> list[Row]:
    """The rows of a table. `keys` are columns of which it needs one: a CSV's header is found by them."""
    document = Document(str(path), read_bytes(Path(path)), on_error)
    text = _text(document)
    found = _json_rows(document) if document.records else _csv_rows(document, text, keys)
    return [row for row in found if row.cells]


def cell_name(cell: Json) -> str | None:
    """A run's or a file's name, to match by: macOS stores an accent apart from its letter."""
    name = as_str(cell)
    return name and unicodedata.normalize("NFC", name)


def cell_number(cell: Json) -> float | None:
    """A number, also as spreadsheets write one: `0,5` and `50%` are both a half."""
    if not isinstance(cell, str):
        return as_float(cell)
    cell = unicodedata.normalize("NFKC", cell)
    digits = cell.removesuffix("%").strip().replace("−", "-")
    number = as_float(digits.replace(",", ".") if _DECIMAL_COMMA.fullmatch(digits) else digits)
    return number / 100 if number is not None and cell.endswith("%") else number


def _text(document: Document) -> str:
    if document.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(document.source, "this is a workbook; save the sheet as CSV UTF-8")
    try:
        return document.data.decode(json.detect_encoding(document.data))
    except UnicodeError as error:
        raise InputError(document.source, "not UTF-8 text; save it as CSV UTF-8") from error


def _json_rows(document: Document) -> Iterator[Row]:
    for line, cause in document.bad_lines.items():
        document.report(cause, line)
    for position, entry in enumerate(document.entries):
        line = document.line_of(position) or position + 1
        if isinstance(entry, dict):
            yield row_of(line, entry)
        else:
            document.report("not a JSON object", line)


def _csv_rows(document: Document, text: str, keys: Collection[str]) -> Iterator[Row]:
    if text.lstrip().startswith(("{", "[")) or not text.strip():
        raise InputError(document.source, document.fault or "it holds no rows")
    for delimiter in _DELIMITERS:
        table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            header = _header(table, keys)
            if header is None:
                continue
            for cells in table:
                if any(cell.strip() for cell in cells[len(header) :]):
                    cause = f"more cells than the header has; put quotes around text that holds `{delimiter}`"
                    document.report(cause, table.line_num)
                elif [_column(cell) for cell in cells] != header:
                    yield _row(table.line_num, header, cells)
        except csv.Error as error:
            raise InputError(document.source, f"not valid CSV: {error}", table.line_num) from error
        return
    raise InputError(document.source, f"no header row names `{next(iter(keys))}` and another column")


def _header(table: Iterator[list[str]], keys: Collection[str]) -> list[str] | None:
    for _, cells in zip(range(_TITLE_ROWS), table, strict=False):
        columns = [_column(cell) for cell in cells]
        if sum(map(bool, columns)) > 1 and any(column in keys for column in columns):
            return columns
    return None


def _column(name: str) -> str:
    return _BETWEEN_WORDS.sub("_", name.strip()).lower()


def row_of(line: int, entry: dict[str, Json]) -> Row:
    return _row(line, [_column(name) for name in entry], list(entry.values()))


def _row(line: int, columns: list[str], cells: list[Json]) -> Row:
    pairs = list(
        zip(columns, (cell.strip() if isinstance(cell, str) else cell for cell in cells), strict=False)
    )
    nulls = tuple(name for name, cell in pairs if cell is None)
    return Row(line, {name: cell for name, cell in pairs if cell not in ("", None)}, nulls)
