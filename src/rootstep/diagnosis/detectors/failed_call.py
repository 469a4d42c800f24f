"""A call failed.

Why it matters: most failed calls are harmless, and are listed so that you can see them ruled out as
repaired or dormant. One that is never repaired may be where the run stopped making progress.

Example: `db_connect` answers "Connection refused", and no later connection succeeds.

When it is wrong: a failure can be the point of the call, as with a script that reproduces a bug.
Where a format has no error flag, a short result that only talks about a failure can be mistaken for
one.
"""

from functools import lru_cache

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import is_value, tool_says
from rootstep.links import OUTSIDE, Action, Links, as_written


class FailedCall(Detector):
    HINT = "read this result, and change the approach before going on"
    TRAITS = Traits(role="failure", repair="retry")
    HEADLINE = "{} failed"

    def on_failure(self, action: Action) -> Findings:
        if type_of_failure(self.links, action) is type(self):
            name = action.failing_tool
            tool = f"the check `{name}`" if action.is_check and not self.NAME else f"`{name}`"
            call = self.cite.call(action, "the call", name if name != action.tool else None)
            quotes = call, self.cite.result(action, "its result")
            yield self.finding(action, self.HEADLINE.format(tool), *quotes, subject=subject_of(action))


class BadArguments(FailedCall):
    """A tool rejected its arguments.

    Why it matters: the agent has the tool's contract wrong. If it never corrects the call, the work behind it
    is not done.

    Example: `book(date="tomorrow")` answers "invalid date: expected YYYY-MM-DD".

    When it is wrong: the tool may word a refusal of its own, such as a full calendar, as invalid input.
    """

    NAME = "bad-arguments"
    HINT = "state the accepted arguments in the tool's description, and correct the call from its error"
    HEADLINE = "{} rejected its arguments"


class NotFound(FailedCall):
    """A call asked for something that is not there.

    Why it matters: the agent guessed a name, or expected something that was never made. If it does not find
    the right one, whatever depends on it is not done.

    Example: `read_file(path="config/db.yml")` answers "No such file or directory".

    When it is wrong: asking for a file to learn whether it exists is exploration. That is usually shown as
    repaired or dormant.
    """

    NAME = "not-found"
    HINT = "list or search for the right name before using it, and stop if it does not exist"
    HEADLINE = "{} asked for something that does not exist"


class EnvironmentFault(FailedCall):
    """The environment failed a call: a time-out, a rate limit, an outage or an exhausted resource.

    Why it matters: no prompt fixes this. Such runs should be retried, or counted apart from the agent's
    mistakes.

    Example: `download` answers "503 Service Unavailable" to a well-formed request.

    When it is wrong: the agent can cause a time-out itself, by running something endless or by calling the
    wrong address. If an earlier error feeds the call, that one is ranked first.
    """

    NAME = "environment-fault"
    HINT = "retry with back-off or give the agent a fallback; the call itself may be right"
    HEADLINE = "the environment failed {}"
    CONFLICT = FAULT = "environment"


class WrongUserValue(FailedCall):
    """The user gave a value that the system does not know.

    Why it matters: the agent passed on exactly what it was told, so the fault is not the agent's. With a
    simulated user, it points at the simulator or the task's script.

    Example: the user says "my order is A-1042", and `get_order(id="A-1042")` answers "order not found".

    When it is wrong: the value may be right and the tool the wrong one, or the tool may want it in another
    form.
    """

    NAME = "wrong-user-value"
    HINT = "have the agent tell the user which value was not found, and look it up another way"
    FAULT = "user"

    def on_failure(self, action: Action) -> Findings:
        if type_of_failure(self.links, action) is WrongUserValue and (
            given := _value_from_user(self.links, action)
        ):
            typed, result = (
                self.cite.term(*given, "the user's value"),
                self.cite.result(action, "the lookup's result"),
            )
            headline = f"the user gave {as_written(typed, given[1])}, which `{action.tool}` could not find"
            yield self.finding(
                given[0], headline, typed, result, subject=subject_of(action), tool=action.tool
            )


def type_of_failure(links: Links, action: Action) -> type[FailedCall]:
    """The detector that reports a failed call, as far as its result says why it failed."""
    complaint = f"{(action.result and action.result.error_code) or ''} {action.failure or ''}".lower()
    if (worded := _type_by_wording(complaint)) is EnvironmentFault:
        return worded
    if tool_says.NOT_FOUND.search(complaint) and _value_from_user(links, action):
        return WrongUserValue
    if action.is_check or (action.command and action.command.runs) or action.tool.startswith("python"):
        return FailedCall  # A program's complaint is about the program, not about how the tool was called.
    return worded


@lru_cache(maxsize=256)  # Each variant asks, and complaints repeat.
def _type_by_wording(complaint: str) -> type[FailedCall]:
    signs = {
        EnvironmentFault: tool_says.OUTAGE,
        BadArguments: tool_says.BAD_ARGUMENTS,
        NotFound: tool_says.NOT_FOUND,
    }
    return next((kind for kind, sign in signs.items() if sign.search(complaint)), FailedCall)


def subject_of(action: Action) -> str:
    """The subject that every finding about a call and its repeats shares."""
    return f"call:{action.identity[:200]}"


def _value_from_user(links: Links, action: Action) -> tuple[int, str] | None:
    """A position and value, where every value of the call is one that the user typed during the run."""
    given = [(links.first[term], term) for term in action.terms if is_value(term) and term in links.first]
    typed = all(position != OUTSIDE and links.nodes[position].step.role == "user" for position, _ in given)
    return max(given) if given and typed and not action.command else None
