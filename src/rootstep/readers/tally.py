"""What reading many inputs came to."""

from collections.abc import Iterable, Iterator

from rootstep.errors import InputError
from rootstep.model import Run
from rootstep.readers.document import OnError
from rootstep.readers.outcomes import Outcomes
from rootstep.readers.reading import PassedOver

_LINES_NAMED = 5


class Tally:
    """Counts runs, errors and files passed over, wherever they were read."""

    def __init__(self, on_error: OnError) -> None:
        self.runs = 0
        self.passed_over = 0
        self.errors: list[InputError] = []
        self.matched_lines: set[int] = set()
        """The rows of the outcomes file that named a run."""
        self._on_error = on_error
        self._seen: set[str] = set()

    def sift(self, items: Iterable[Run | InputError | PassedOver], outcomes: Outcomes) -> Iterator[Run]:
        """The runs among what `read_input` yields."""
        for item in items:
            if isinstance(item, InputError):
                self.add_error(item)
            elif isinstance(item, PassedOver):
                self.passed_over += 1
            else:
                self.runs += 1
                if row := outcomes.row_for(item):
                    self.matched_lines.add(row.line)
                yield item

    def add_error(self, error: InputError) -> None:
        # A corrupt companion is met twice: by its run, and as a file of the folder.
        if str(error) not in self._seen:
            self._seen.add(str(error))
            self.errors.append(error)
            self._on_error(error)

    def unmatched_rows(self, outcomes: Outcomes) -> str | None:
        """A warning, if rows of the outcomes file named no run. It is an error if none named one."""
        lines = [str(row.line) for row in outcomes.rows.values() if row.line not in self.matched_lines]
        if not lines:
            return None
        if len(lines) == len(outcomes.rows):
            raise InputError(
                str(outcomes.source), "no row matches a run. `rootstep show` prints each run's id"
            )
        more = f" and {len(lines) - _LINES_NAMED:,} more" if len(lines) > _LINES_NAMED else ""
        place = f"line{'s' if len(lines) > 1 else ''} {', '.join(lines[:_LINES_NAMED])}{more}"
        return f"{outcomes.source}: no run matches {place}. `rootstep show` prints each run's id"
