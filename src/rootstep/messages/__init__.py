"""The one parser of chat messages, for the readers, the recorder and the guard.

A field is removed as it is read. What is left over, and could hold a step, becomes a gap.
"""

from rootstep.messages.content import content_text, read_content
from rootstep.messages.parser import is_message, parse_call, parse_message, split_message
from rootstep.messages.spelling import parse_arguments
from rootstep.messages.unread import unread_fields
from rootstep.messages.usage import stop_of, token_counts

__all__ = [
    "content_text",
    "is_message",
    "parse_arguments",
    "parse_call",
    "parse_message",
    "read_content",
    "split_message",
    "stop_of",
    "token_counts",
    "unread_fields",
]
