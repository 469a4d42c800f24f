"""The columns of a table in a result, whatever separates its cells."""

import re

from rootstep.language import is_number, spell_number
from rootstep.links.fields import fields_in

CELL_BREAK = re.compile(r"\s*[|\t]\s*|\s{2,}|,(?!\d{3})")
_SCANNED_CHARS = 20_000


def series_in(text: str) -> list[list[str]]:
    """The numbers that belong together: those of one field, or of one column."""
    series: dict[str | tuple[int, int], list[str]] = {}
    for field in fields_in(text):
        series.setdefault(field.name, []).append(field.value)
    for line in text[:_SCANNED_CHARS].split("\n") if "\n" in text else ():
        cells = CELL_BREAK.split(line.strip())
        for column, cell in enumerate(cells):
            series.setdefault((len(cells), column), []).append(spell_number(cell.lstrip("$¥€£")))
    return [numbers for values in series.values() if len(numbers := list(filter(is_number, values))) > 1]
