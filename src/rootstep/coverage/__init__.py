"""What a run does and does not hold, and how it compares with its owners' records."""

from rootstep.coverage.gaps import find_gaps, hiding
from rootstep.coverage.records import Records, RecordSource, SqlRecords, read_records
from rootstep.coverage.report import assess, summarise
from rootstep.coverage.totals import CoverageTotals
from rootstep.model.coverage import CoverageReport, OwnerRecord

__all__ = [
    "CoverageReport",
    "CoverageTotals",
    "OwnerRecord",
    "RecordSource",
    "Records",
    "SqlRecords",
    "assess",
    "find_gaps",
    "hiding",
    "read_records",
    "summarise",
]
