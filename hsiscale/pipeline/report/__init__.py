"""`report.html`: a run's results in one file that needs no network."""

from hsiscale.pipeline.report.pages import Report, index_page

__all__ = ["Report", "index_page"]
