"""All that Rootstep knows of human language: terms, stems, quotes, word lists, and the rules in a prompt.

The word lists are in English and Chinese, in a module for each speaker or kind of name.
"""

from rootstep.language.quotes import carried_on, first_line, places, quote_span, quote_term
from rootstep.language.terms import (
    COMMON,
    DATE,
    is_number,
    is_value,
    longest_term,
    numbers_in,
    spell_number,
    stem,
    stems_of,
    terms_of,
    values_in,
    words_of,
)

__all__ = [
    "COMMON", "DATE", "carried_on", "first_line", "is_number", "is_value", "longest_term", "numbers_in",
    "places", "quote_span", "quote_term", "spell_number", "stem", "stems_of", "terms_of", "values_in",
    "words_of",
]  # fmt: skip
