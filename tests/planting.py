"""The property that no reader misreads in silence: planted text shows in the run, or is counted in a gap."""

import json
import re

import msgspec

CONTENT = re.compile(
    r"(?i)\w*(content|text|message|thinking|thought|reasoning|summary|arguments|args|input|output|"
    r"observations?|result|response|error|prompt|task|plan|stdout|stderr|command|value)"
)
LABEL = re.compile(
    r"(?i)\w*(ids?|type|kind|role|name|status|state|outcome|source|reason|signature|time|stamp)"
)


def unseen(sample, read, skip="$^"):
    """The places in a sample's content where planted text is lost without a trace.

    Text is added to every string under a content key, and a part of an unknown type to every list of parts.

    Args:
        sample: A file's JSON, or the list of its lines.
        read: Gives the runs of such a sample, or none if it is refused.
        skip: A pattern for places, such as `0/message/content/1/text`, that only copy or describe others.
    """
    places = {}
    for path, value in _places(sample, ()):
        if not re.search(skip, "/".join(map(str, path))):
            # Equal texts are copies, of which a reader needs only one.
            places.setdefault(value if isinstance(value, str) else path, []).append(path)
    plants = {f"planted words {n}Zq": paths for n, paths in enumerate(places.values())}
    runs = read(sample)
    assert runs and plants
    shown = _shown(read(_planted(sample, plants)))
    return [
        "/".join(map(str, paths[0]))
        for text, paths in plants.items()
        if text not in shown
        and (changed := read(_planted(sample, {text: paths})))
        and text not in _shown(changed)
        and _losses(changed) <= _losses(runs)
    ]


def _places(value, path):
    keys = [key for key in path if isinstance(key, str)]
    if isinstance(value, dict | list):
        if value and isinstance(value, list) and keys[-1:] in (["content"], ["parts"]):
            yield path, value
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(item, (*path, key))
    elif value and isinstance(value, str) and any(map(CONTENT.fullmatch, keys[-2:])):
        yield from [] if LABEL.fullmatch(keys[-1]) else [(path, value)]


def _planted(sample, plants):
    sample = json.loads(json.dumps(sample))
    for text, paths in plants.items():
        for *way, last in paths:
            holder = sample
            for key in way:
                holder = holder[key]
            if isinstance(holder[last], list):
                holder[last].append({"type": "never_seen_before", "body": text})
            else:
                holder[last] = _inside(holder[last], text)
    return sample


def _inside(value, text):
    """In the middle, where a reader that takes a wrapping off both ends still has it."""
    if value.startswith('{"'):
        return f'{{"note": "{text}", {value[1:]}'
    middle = value.find(" ", len(value) // 2)
    return f"{value} {text}" if middle < 0 else f"{value[:middle]} {text}{value[middle:]}"


def _shown(runs):
    return str(
        [(r.task, r.instructions, msgspec.to_builtins(r.failure), [s.text for s in r.steps]) for r in runs]
    )


def _losses(runs):
    return sum(gap.size or 1 for run in runs for gap in run.gaps)
