"""The templates' environment. What they print is escaped, with its control characters spelt out."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from rootstep.counts import count
from rootstep.coverage.content import is_whole
from rootstep.coverage.protocol import lacks_stage, omissions
from rootstep.coverage.totals import RESULTS
from rootstep.model import STAGES
from rootstep.reports import compare, coverage, patterns, story
from rootstep.reports.html.addresses import facet_token, step_token
from rootstep.reports.html.assets import STYLES
from rootstep.reports.html.passages import clipped
from rootstep.reports.html.timeline import contenders
from rootstep.reports.html.transcript import gist
from rootstep.reports.text import plain

if TYPE_CHECKING:
    from rootstep.reports.html.run_page import RunPage

PHASES = {
    "latent": "the error is planted",
    "propagation": "it is carried on",
    "manifestation": "it first shows",
    "cascade": "it sets off more failures",
    "terminal": "it ends the run",
}

_CODE_OR_STEP = re.compile(r"`(?! )([^`]{1,200})(?<! )`|\bstep (\d{1,18})\b")


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        counted=count,
        file=lambda path: PurePath(path).name,
        folder_and_file=lambda path: str(PurePath(PurePath(path).parent.name, PurePath(path).name)),
        gist=gist,
        line=clipped,
        moment=_moment,
        number="{:,.0f}".format,
        percent=lambda share: patterns.percent(share, 1),
        prose=_prose,
        sentence=lambda text: text[:1].upper() + text[1:],
        token=step_token,
        words=lambda name: name.replace("_", " "),
    )
    environment.tests.update(lacking_stage=lacks_stage, whole_turn=is_whole)
    environment.globals.update(
        PHASES=PHASES,
        RESULTS=RESULTS,
        STAGES=STAGES,
        STYLES=STYLES,
        contenders=contenders,
        compare_words=compare,
        coverage_words=coverage,
        pattern_words=patterns,
        facet_token=facet_token,
        omissions=omissions,
        story=story,
    )
    return environment


def _finalize(value: object) -> object:
    if value is None:
        return ""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str, page: "RunPage | None" = None) -> Markup:
    """One of our own sentences, with `names` set as code and each "step 8" leading to that step."""
    text, parts, at = plain(text), [], 0
    for match in _CODE_OR_STEP.finditer(text):
        parts.append(escape(text[at : match.start()]))
        at = match.end()
        if match[1]:
            parts.append(Markup("<code>{}</code>").format(match[1]))
        elif address := page and page.address(int(match[2])):
            parts.append(Markup('<a href="{}" data-step="{}">{}</a>').format(address, match[2], match[0]))
        else:
            parts.append(escape(match[0]))
    return Markup().join([*parts, text[at:]])


def _moment(time: float) -> str:
    try:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):
        return ""
