"""A whole Cobaya run from Python: sample it, draw its mocks, and report on it.

>>> chain = runs.sample("largest_clusters.yaml")
>>> chain.limits(), runs.report(chain).verdict
"""

from .chains import Chain
from .mocks import Mock, mock
from .reports import Report, report
from .sampling import sample

__all__ = ["Chain", "Mock", "Report", "mock", "report", "sample"]
