"""Which agent, in which version, a trace is of."""

from collections.abc import Sequence

from rootstep.model import Json
from rootstep.model.fields import as_str
from rootstep.model.run import AGENT_ATTRIBUTES
from rootstep.readers.spans.operation import Operation

_LABEL, *_VERSIONS = AGENT_ATTRIBUTES


def of_resource(attributes: dict[str, Json]) -> dict[str, Json]:
    """The attributes of a resource that its spans inherit."""
    return {key: attributes[key] for key in AGENT_ATTRIBUTES if key in attributes}


def agent_of(operations: Sequence[Operation], model: str | None) -> str | None:
    """Returns the agent's name. It keeps the model, so that two under one version can be told apart."""

    def first(key: str) -> str | None:
        given = (operation.span.attributes.get(key) for operation in operations)
        return next(filter(None, map(as_str, given)), None)

    if label := first(_LABEL):
        return label
    version = next(filter(None, map(first, _VERSIONS)), None)
    if version is None:
        return model
    name = model or next((operation.agent for operation in operations if operation.agent), None)
    return f"{name}@{version}" if name else version
