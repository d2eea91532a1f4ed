"""The backport matrix: which backports were requested, and what became of them.

`matrix` builds it from `backport_requests` (what was asked for) and `backport_index` (what was
done). `originals` fills in each row, with `landings` and `cells`. `gate` judges the result.
"""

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
