"""The backport matrix: which backports were requested, and what became of them."""

from prcrawl.report.backports.matrix import backport_matrix
from prcrawl.report.backports.model import ANY, STATUSES, Cell, Matrix, Row, Status

__all__ = ["ANY", "STATUSES", "Cell", "Matrix", "Row", "Status", "backport_matrix"]
