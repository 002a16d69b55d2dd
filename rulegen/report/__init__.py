"""Scores a model, explains its answers, and shows it as text, tables, plots and a page."""
