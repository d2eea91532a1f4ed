"""The backport matrix: which backports were requested, and what became of them."""

from prcrawl.report.backports.gate import Counts, count_cells
from prcrawl.report.backports.matrix import backport_matrix
from prcrawl.report.backports.model import ANY, STATUSES, Cell, Matrix, Row, Status

__all__ = [
    "ANY",
    "STATUSES",
    "Cell",
    "Counts",
    "Matrix",
    "Row",
    "Status",
    "backport_matrix",
    "count_cells",
]
