"""One HTML page about a model: how good it is, what other budgets would give, and what it costs."""

from edgeferns.report.page import render_report
from edgeferns.report.rows import Rows
from edgeferns.report.sweep import default_budgets

__all__ = ["Rows", "default_budgets", "render_report"]
