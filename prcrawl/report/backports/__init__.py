"""Originals by release branch: which backports were asked for, and what became of them."""

from prcrawl.report.backports.matrix import backport_matrix
from prcrawl.report.backports.model import ANY, STATUSES, Cell, Matrix, Row, Status

__all__ = ["ANY", "STATUSES", "Cell", "Matrix", "Row", "Status", "backport_matrix"]
