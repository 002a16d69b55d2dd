"""Loads the HTML templates, with the filters that format figures and keep users' text as text."""

from functools import cache
from importlib.resources import files

import jinja2

from rulegen.report.render import score_text
from rulegen.report.render.html.points_table import points_groups
from rulegen.report.render.layout import decimal, interval, percent
from rulegen.report.render.plots import PALETTE
from rulegen.report.render.rule_figures import weight_words
from rulegen.report.render.scorecard_text import points_text
from rulegen.rules.display.wording import FALLBACK_NOTE, STAR_NOTE, amount_words, counted, harmless, value_words
from rulegen.rules.schema import text_of


def asset(name: str) -> str:
    return files("rulegen.templates").joinpath("report", name).read_text(encoding="utf-8")


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=amount_words,
        counted=counted,
        decimal=decimal,
        harmless=harmless,
        interval=interval,
        percent=percent,
        text=text_of,
        thousands="{:,}".format,
        weight=weight_words,
        words=value_words,
    )
    environment.globals.update(STAR_NOTE=STAR_NOTE, FALLBACK_NOTE=FALLBACK_NOTE, PALETTE=PALETTE, score_text=score_text)
    environment.globals.update(points_groups=points_groups, points_text=points_text)
    return environment.get_template(name)
