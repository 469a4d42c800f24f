"""A call carries a value that is one slip away from a value that the agent was given.

Why it matters: the call usually succeeds, so the slip stays latent until something much later
depends on it. A slip is one character changed, added, dropped or swapped, or a misplaced decimal
point.

Example: the configuration says `port: 5432`, and the agent writes `DB_PORT=5433`.

When it is wrong: a number of under five digits counts only if both go by a like name, such as
`port` and `DB_PORT`, or `price` and `amount`. And the agent may mean the change, or may have worked
the value out. Values that it sets beside the original, or that are a sum or difference of numbers
it saw, are passed over. So are a new thing that takes the next number in a series, a setting that it
reads and then sets, and a change that the user asked for, as in "half" or "50k". One changed character
does not count between round sums, in a name in source code, in a small multiple of a rate, or beside a
figure of another record.
Where a gap could hide the value's real source, the finding is withheld.
"""

from itertools import chain, islice

from rootstep.diagnosis.derivation import Derivations, edits, is_converted, respells, rewrites_file
from rootstep.diagnosis.detector import Detector, Findings
from rootstep.diagnosis.slips import SHORTEST_ID, SHORTEST_NUMBER, continues_series, is_swap, neighbours
from rootstep.language import field_names, is_number, is_value, places, quantities, terms_of, tool_names
from rootstep.links import OUTSIDE, Action, Field, Links, as_written, fields_in, fields_of
from rootstep.model import Finding

_SUMMARY_TERMS = 40
_SHORT_CHARS = 200


class NearMiss(Detector):
    HINT = "copy values from the tool's result instead of retyping them, and check them before writing"

    def start(self) -> None:
        self._judged: set[str] = set()
        self._derivations = Derivations(self.links)

    def on_call(self, action: Action) -> Findings:
        if action.may_write:
            yield from self._slips(action)

    def on_result(self, action: Action) -> Findings:
        if not action.may_write:
            yield from self._slips(action)

    def _slips(self, action: Action) -> Findings:
        links = self.links
        fresh = {t for t in filter(links.is_coined, action.terms - self._judged) if _could_slip(t, action)}
        if not fresh or action.by_user:
            return
        if not action.may_write and not action.failed:
            # A lookup that works proves its id real. A number that goes into a calculation proves nothing.
            self._judged |= (ids := {term for term in fresh if not is_number(term)})
            fresh = set() if action.command or not action.is_named(tool_names.PASSES_ON) else fresh - ids
        fields = (Field(f.name, f.value) for f in (_fields(action) if fresh else ()) if f.value in fresh)
        for field in dict.fromkeys(fields):
            if field.value not in self._judged and (original := self._original(action, field)):
                self._judged.add(field.value)
                yield self._slip(action, field.value, *original)
        self._judged |= fresh

    def _original(self, action: Action, field: Field) -> tuple[str, int, int] | None:
        """The value that was probably meant, with its position and its offset there."""
        links, value = self.links, field.value
        said = links.nodes[links.first[value]].prose_terms
        if value in action.files or respells(links, value):
            return None  # A new file may be named after an old one.
        if action.is_named(tool_names.CREATES) and continues_series(value, links.observed):
            return None
        # With no name to go by, only a swap can count in a command, and swaps come first.
        slips = islice(neighbours(value), 1 if action.command and not field.name else None)
        for rival in filter(links.observed.__contains__, chain.from_iterable(slips)):
            position = links.observed[rival]
            if position >= links.first[value] or links.is_coined(rival) or rival in action.terms:
                continue
            if {rival, value} <= said or any(
                rewrites_file(action, read) for read in links.answered_at(position)
            ):
                continue  # Changing a value in the very file that it was read from is an edit.
            start = _place_of_same_thing(links, position, rival, field, action)
            if start is not None and not self._is_meant(field, rival, position, action):
                return rival, position, start
        return None

    def _is_meant(self, field: Field, rival: str, source: int, action: Action) -> bool:
        """Whether the agent had a reason to differ from the rival."""
        links = self.links
        value, is_users = field.value, not links.answered_at(source)
        takes_small_unit = is_users or not quantities.SMALL_UNITS.isdisjoint(field.words)
        if self._derivations.is_sum(value):
            return True
        if _is_in_smaller_unit(value, rival) and (
            takes_small_unit or _is_product_in(links.text_at(source), value, rival)
        ):
            return True
        sets_it = [r for r in links.answered_at(source) if edits(action, r)]
        if sets_it and len(action.terms - sets_it[0].terms) == 1:
            return True  # It is all that the write changes.
        if is_swap(value, rival):
            return False
        if not is_users and _is_close_by_chance(field, rival, links.text_at(source), action):
            return True
        may_be_a_rate = not is_users or (
            self._derivations.is_in_prompt(rival) and rival not in links.task_terms
        )
        if may_be_a_rate and self._derivations.is_multiple(value):
            return True
        is_quantity = value.lstrip("v").replace(".", "").isdecimal() and value.count(".") < 3
        is_asked_for = self._derivations.is_share if is_users else self._derivations.is_asked_for
        return is_quantity and (bool(sets_it) or is_asked_for(value))

    def _slip(self, action: Action, value: str, rival: str, source: int, start: int) -> Finding:
        links = self.links
        origin = links.first[value]
        used = self.cite.call(action, "the value used", value)
        given = self.cite.span(source, (start, start + len(rival)), "the value given")
        stated = () if origin == action.position else (self.cite.term(origin, value, "first stated"),)
        return self.finding(
            origin,
            f"`{action.tool}` was given {as_written(used, value)} "
            f"where the source says {as_written(given, rival)}",
            *stated,
            used,
            given,
            wrong=value,
            right=rival,
            conflict="task" if source == OUTSIDE else "history",
            tool=action.tool,
            proof=True,
            absence=True,
        )


def _place_of_same_thing(links: Links, source: int, rival: str, field: Field, action: Action) -> int | None:
    """Where the source gives the rival, if it stands for what the field does."""
    text = links.text_at(source)
    first = next(places(text, rival), (0, 0))[0]
    # Source code is full of short numbers that the agent chooses itself.
    needs_name = _in_code(action) and sum(map(str.isdigit, rival)) < SHORTEST_ID and rival[0].isdigit()
    if not needs_name and _is_unmistakable(field.value, rival, action):
        return first
    fields = [named for named in fields_in(text) if named.value == rival]
    if text[first - 1 : first] in quantities.CURRENCIES:
        fields.append(Field("amount", rival, first))
    if field_names.MONEY & field.key and sum(other.name == field.name for other in fields_of(action)) > 1:
        # The parts of a split payment are worked out, so they are no copy of a price.
        fields = [named for named in fields if named.is_named_like(field)]
    same = next((named.start for named in fields if _is_same_thing(named, field)), None)
    # A short text has few numbers to be close by chance. In another script, its names cannot be compared.
    is_telling = (
        len(text) < _SHORT_CHARS and len(rival) > SHORTEST_NUMBER and not quantities.YEAR.fullmatch(rival)
    )
    if same is None and is_telling and field.name and not (action.command or needs_name):
        is_foreign = text[max(0, first - 3) : first].isascii() != field.name.isascii()
        return first if is_foreign or is_swap(field.value, rival) else None
    return same


def _is_close_by_chance(field: Field, rival: str, source: str, action: Action) -> bool:
    """Whether one changed character says nothing: a name in code, a round sum, another record's figure."""
    value, in_code = field.value, _in_code(action)
    if in_code and f"#{value}" in action.call.text:
        return True  # A colour.
    if not is_number(value):
        return in_code and sum(map(str.isdigit, value)) < SHORTEST_ID
    digits = [number.replace(".", "").strip("0") for number in (value, rival)]
    if digits[0] == digits[1] or len(digits[0]) >= SHORTEST_ID:
        return False
    at = next(places(source, rival), (0, 0))[0]
    start = source.rfind("{", 0, at)
    listed = (
        terms_of(source[start : source.find("}", at)]) if start > 0 and "}" not in source[start:at] else ()
    )
    ids = {
        term
        for term in listed
        if is_value(term) and not is_number(term) and not term.replace("_", "").isalpha()
    }
    is_round = max(map(len, digits)) < SHORTEST_NUMBER and (in_code or bool(field_names.MONEY & field.key))
    return is_round or (bool(ids) and ids.isdisjoint(action.terms))


def _in_code(action: Action) -> bool:
    return any(map(field_names.SOURCE_CODE.search, action.files))


def _is_in_smaller_unit(value: str, rival: str) -> bool:
    return (
        value.isdecimal() and is_number(rival) and float(value) > float(rival) and is_converted(value, rival)
    )


def _is_product_in(source: str, value: str, rival: str) -> bool:
    """Whether the source gives the value as the rival times a factor, as `30 * 1000` gives 30000."""
    factor, text = round(float(value) / float(rival)), source.replace(" ", "").replace("_", "")
    return any(any(places(text, product)) for product in (f"{rival}*{factor}", f"{factor}*{rival}"))


def _is_unmistakable(value: str, rival: str, action: Action) -> bool:
    """Whether it is a slip whatever the two are called. Chance seldom swaps two characters."""
    swapped = is_swap(value, rival)
    telling = len(value.replace(".", "").strip("0"))
    if action.command:  # Scripts are full of like names and numbers.
        return swapped and telling >= SHORTEST_ID and len(action.terms) < _SUMMARY_TERMS
    return not is_number(value) or telling >= SHORTEST_ID - swapped


def _is_same_thing(one: Field, other: Field) -> bool:
    """Whether two fields stand for one thing. For four digits, `listen_port` and `DB_PORT` do."""
    if one.is_named_like(other) or (len(one.value) > SHORTEST_NUMBER and one.words[-1:] == other.words[-1:]):
        return True
    # Sums of money go by many names, and are close by chance, so only moved digits count there.
    is_money = all(field_names.MONEY & field.key for field in (one, other))
    return is_money and is_swap(*(field.value.replace(".", "").strip("0") for field in (one, other)))


def _could_slip(term: str, action: Action) -> bool:
    """Whether it is a value, or in a short call a name such as `user-signups`."""
    return is_value(term) or ("-" in term and not action.command and len(action.terms) < _SUMMARY_TERMS)


def _fields(action: Action) -> list[Field]:
    """A summary or a short command names few of its values, so there each one counts, named or not."""
    is_text = isinstance(action.call.arguments, str) or action.command
    summary = is_text and len(action.terms) < _SUMMARY_TERMS
    return [*fields_of(action), *(Field("", term) for term in sorted(action.terms) if summary)]
