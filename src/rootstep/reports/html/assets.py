"""The styles, scripts and fonts: as files for the viewer, and inlined for a report."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

STATIC = Path(__file__).with_name("static")
STYLES = ("fonts.css", "base.css", "run.css", "lists.css")

_FONT = re.compile(r'url\("([\w-]+\.woff2)"\)')


class Inlined(NamedTuple):
    style: Markup
    script: Markup
    icon: str
    policy: str
    """Allows exactly this style and this script, and no request at all."""


@cache
def inlined() -> Inlined:
    style = "\n".join(map(_text, STYLES))
    style = _FONT.sub(lambda font: f'url("{_data_url("font/woff2", font[1])}")', style)
    script = "\n".join(map(_text, ("page.js", "transcript.js", "report.js")))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "font-src data:; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return Inlined(Markup(style), Markup(script), _data_url("image/svg+xml", "icon.svg"), policy)


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _data_url(media_type: str, name: str) -> str:
    return f"data:{media_type};base64,{b64encode((STATIC / name).read_bytes()).decode()}"


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
