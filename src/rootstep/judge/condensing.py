"""Takes out of a run's text what tells a model nothing: passages that it has read before, and raw bytes."""

import re

_LEAST_REPEAT_CHARS = 400
_EDGE_CHARS = 80
"""A repeat keeps this much of each end, so that what stands around it still has its context."""
_UNIT_ENDS = re.compile(r"(?<=\n)|(?<=\\n)|(?<=[.}][ ,])|(?<=。)")
_BYTE = r"(?:[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f\ufffd]|\\(?:x|u00(?=[01]))(?!1b)[0-9a-f]{2}|\\ufffd)"
_BASE64 = r"(?<![\w+/])[A-Za-z0-9+/]{600,}+|(?:^[A-Za-z0-9+/]{60,76}+\n){10,}"
_BYTES = re.compile(rf"{_BYTE}(?>.{{0,32}}?{_BYTE}){{40,}}|{_BASE64}", re.DOTALL | re.MULTILINE)


class Condenser:
    """Condenses the steps that it is given, each against those before it."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[str, list[str], int]] = {}
        """For a line or sentence: the last text that held it, by name and in units, and its place there."""

    def add(self, name: str, text: str) -> str:
        """The text with a short mark for each long passage of an earlier one, and for binary data."""
        units = _UNIT_ENDS.split(_BYTES.sub(_without_bytes, text))
        kept, at = [], 0
        while at < len(units):
            source, earlier, start = self._seen.get(units[at], ("", [], 0))
            length, most = 0, min(len(units) - at, len(earlier) - start)
            while length < most and units[at + length] == earlier[start + length]:
                length += 1
            passage = "".join(units[at : at + length])
            if len(passage) < _LEAST_REPEAT_CHARS:
                passage, length = units[at], 1
            else:
                passage = f"{passage[:_EDGE_CHARS]}[… as in {source} …]{passage[-_EDGE_CHARS:]}"
            kept.append(passage)
            at += length
        self._seen.update((units[at], (name, units, at)) for at in reversed(range(len(units))))
        return "".join(kept)


def _without_bytes(data: re.Match[str]) -> str:
    return f"{data[0][:_EDGE_CHARS]}[… {len(data[0]):,} characters of binary or encoded data …]"
