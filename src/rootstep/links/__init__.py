"""Values, effects and dependencies: which step used what from which."""

from rootstep.links.actions import Action, leaves
from rootstep.links.citations import Citations, as_written
from rootstep.links.fields import Field, arguments_of, fields_in, fields_of
from rootstep.links.graph import OUTSIDE, Link, Links, Node, link

__all__ = [
    "OUTSIDE", "Action", "Citations", "Field", "Link", "Links", "Node",
    "arguments_of", "as_written", "fields_in", "fields_of", "leaves", "link",
]  # fmt: skip
