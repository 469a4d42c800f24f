"""Two arguments of a call hold each other's values.

Why it matters: both values are real and well-formed, so the call succeeds, the wrong way round.

Example: the task says "from ACC-1 to ACC-2", and the agent calls `transfer(source="ACC-2",
destination="ACC-1")`. Or a result has `lat: 48.2, lon: 16.4`, and the call has them reversed. The two
paths of a `cp`, `mv`, `scp` or `rsync` count too.

When it is wrong: a return trip and a rollback reverse a pair on purpose. So the call has to be the first
to use the pair, and the task must not speak of going back.
"""

from itertools import combinations

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import field_names, longest_term, places, user_says, words_of
from rootstep.links import Action, Node


class SwappedArguments(Detector):
    HINT = "name the two arguments unmistakably, and have the agent read the direction back before the call"

    def start(self) -> None:
        self._used: set[frozenset[str]] = set()
        self._reverses = False

    def on_user_step(self, node: Node) -> None:
        self._reverses |= not user_says.REVERSES.isdisjoint(node.seen)

    def on_call(self, action: Action) -> Findings:
        if self._reverses or not (sensed := _sensed_arguments(action)):
            return
        values = {sense: longest_term(text) or "" for sense, text in sensed.items()}
        for (one, first), (other, second) in combinations(values.items(), 2):
            pair, source = frozenset((first, second)), self.links.observed.get(first)
            if len(pair) < 2 or pair in self._used or source is None or source >= action.position:
                continue
            self._used.add(pair)
            text = self.links.text_at(source)
            senses = _senses_of(text, first), _senses_of(text, second)
            # Of two paths, a request often labels only one: "It is in /build. Copy it to /srv."
            half = (
                action.command and senses in (({other}, set()), (set(), {one})) and any(places(text, second))
            )
            if half or senses == ({other}, {one}):
                yield self.finding(
                    action,
                    f"`{action.tool}` has its `{one}` and `{other}` the wrong way round",
                    self.cite.call(action, "the call", first),
                    self.cite.term(source, first, "the source"),
                    proof=True,
                )


def _sensed_arguments(action: Action) -> dict[str, str]:
    if action.command:
        return dict(zip(("from", "to"), action.command.copied or (), strict=False))
    return {sense: str(value) for name, value in action.arguments.items() if (sense := _sense(name))}


def _sense(name: str) -> str | None:
    return next((field_names.SENSES[word] for word in words_of(name) if word in field_names.SENSES), None)


def _senses_of(text: str, value: str) -> set[str | None]:
    labels = (field_names.LABEL.search(text[max(0, start - 40) : start]) for start, _ in places(text, value))
    return {_sense(label[1]) for label in labels if label} - {None}
