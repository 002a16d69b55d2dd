"""Runs exports for real, and compares every answer with the model's."""

from rulegen.verify.checks import Difference, Report, Result, verify

__all__ = ["Difference", "Report", "Result", "verify"]
