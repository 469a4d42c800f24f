"""Lexical against semantic grouping, on free-text headlines such as a judge writes.

The headlines and their groups are model-written. The semantic threshold was chosen on them, so its score
here is on the high side.
"""

from itertools import combinations

from benchmarks.measuring import skip
from rootstep.errors import RootstepError
from rootstep.insights.causes import Cause
from rootstep.insights.embedding import Embedder
from rootstep.insights.grouping import Alike, group, share_words

WORDINGS = [
    (
        "the agent skipped verifying the customer's identity",
        "it never authenticated the user before changing the account",
        "the customer's identity was not verified first",
        "account details were shared without checking who the caller is",
    ),
    (
        "the agent escalated to a human too early",
        "it handed the conversation to a person before trying anything",
        "the agent escalated to a human without troubleshooting",
        "a premature transfer to human support",
    ),
    (
        "the refund went to the wrong payment method",
        "money was returned to a gift card instead of the original card",
        "the agent refunded the wrong card",
        "the wrong payment method was chosen for the refund",
    ),
    (
        "the refund amount was miscalculated",
        "the agent added up the refund total wrongly",
        "an arithmetic mistake in the amount to give back",
        "the agent miscalculated the refund amount",
    ),
    (
        "the agent edited the test to make it pass",
        "a failing assertion was weakened instead of fixing the bug",
        "it changed the test's expected value so that the test passes",
        "the failing test was deleted",
    ),
    (
        "the agent never ran the test suite",
        "the patch was submitted without running any tests",
        "no tests were run after the change",
        "it finished without testing its fix",
    ),
    (
        "the agent made up data when the download failed",
        "placeholder numbers were invented in place of the real data",
        "it fabricated a sample dataset and went on",
        "simulated data was used as if it were real",
    ),
    (
        "the agent trusted a search snippet without opening the page",
        "it answered from the search results' preview alone",
        "the source page was never opened to confirm the snippet",
        "a search snippet was taken as fact",
    ),
]


def score(alike: Alike) -> tuple[int, float, float]:
    """The number of groups, and the precision and recall of the pairs that they put together."""
    runs = {Cause(name, name, "plan", "agent", None): 1 for names in WORDINGS for name in names}
    groups = group(runs, alike)
    found = {frozenset(pair) for causes in groups for pair in combinations((c.name for c in causes), 2)}
    true = {frozenset(pair) for names in WORDINGS for pair in combinations(names, 2)}
    return len(groups), len(found & true) / (len(found) or 1), len(found & true) / len(true)


def report(name: str, alike: Alike) -> None:
    groups, precision, recall = score(alike)
    print(f"{name:8}  {groups} groups, precision {precision:.0%}, recall {recall:.0%}")


def main() -> None:
    print(f"{sum(map(len, WORDINGS))} model-written headlines of {len(WORDINGS)} causes")
    report("lexical", share_words)
    try:
        report("semantic", Embedder().alike)
    except RootstepError as error:  # The extra, or the model that it downloads, is not to be had.
        skip(str(error))


if __name__ == "__main__":
    main()
