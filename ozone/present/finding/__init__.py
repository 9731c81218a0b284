"""The finding, in plain sentences computed from the results."""

from ozone.present.finding.numbers import percent, rows_for, signed
from ozone.present.finding.whole import Finding, find, finding_text

__all__ = ["Finding", "find", "finding_text", "percent", "rows_for", "signed"]
