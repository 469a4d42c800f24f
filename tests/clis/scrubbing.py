"""Takes out of a log what may not be kept: the vendor's prompts, and all that tells of this machine."""

import json
import platform
import re

from rootstep.model.fields import strings_in
from tests.clis.scenarios import ERRAND, FOLLOW_UP, TASK

LEFT_OUT = "(The vendor's text is left out.)"
_LONGEST = 320
"""A longer text is the vendor's too, though no first request held it."""
_LONG_NOTICE = re.compile(r"^((?:\S+ ){10})(?:\S+ ){9}.*", re.M)
"""What a CLI tells the model on the way is known by its opening words."""
_BULKY = re.compile(
    r"tools|toolsAdded|shape|digests|\w*Lines|\w*Names|names|\w*Types|skills|plugins|capabilities|betas"
    r"|\w*_commands|permission_profile|thread_settings|accountingSnapshot|\w*Metrics|toolTelemetry"
    r"|\w*_passthrough|retained_source|params|cacheControl|model_?[uU]sage\w*|subagent_stats|\w*_policy|partial"
)


class Scrubber:
    def __init__(self, home, installed, requests):
        self._places = {str(home): "/home/dev", str(installed): "/opt/npm", platform.release(): "6.0"}
        self._places[re.sub(r"[^a-zA-Z0-9]", "-", str(home))] = "-home-dev"
        self._places[str(home).replace("/", "-")] = "-home-dev"
        self._places[str(home).lstrip("/")] = "home/dev"
        # What a CLI sends before the model has called any tool is its own prompt.
        first = [body for body in requests if not re.search(r'"(?:toolu|call)_\d|"functionCall"', body)]
        self._prompts = "\n".join(strings_in([json.loads(body) for body in first]))

    def without_paths(self, text):
        for real, neutral in self._places.items():
            text = text.replace(real, neutral)
        return re.sub(r"([/-])tmp\b(/(?!memory)[\w.-]+)?", r"\1cache", text)

    def log(self, text):
        try:
            records = [json.loads(text)]
        except ValueError:
            records = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
        lines = (json.dumps(self._value(record), separators=(",", ":")) for record in records)
        return self.without_paths("".join(f"{line}\n" for line in lines))

    def _value(self, value, key=""):
        if _BULKY.fullmatch(key) and isinstance(value, dict | list) and len(json.dumps(value)) > 200:
            return type(value)()
        if isinstance(value, dict):
            return {name: self._value(field, name) for name, field in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value[:12]]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text):
        if any(words in text for words in (TASK, ERRAND, FOLLOW_UP)) and len(text) <= _LONGEST:
            return text
        sentences = [line for line in text.splitlines() if line.count(" ") >= 5]
        if not any(line in self._prompts for line in sentences) and len(text) <= _LONGEST:
            return _LONG_NOTICE.sub(r"\1...", text)
        tag = re.match(r"\s*<([\w-]+)>", text)
        return f"<{tag[1]}>{LEFT_OUT}</{tag[1]}>" if tag else LEFT_OUT
