"""What people ask a model from a run's page."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rootstep.errors import RootstepError
from rootstep.workspace.consulting import Consultant

if TYPE_CHECKING:
    from rootstep.judge import Estimate
    from rootstep.judge.inquiry import FollowUp


@dataclass
class Talk:
    """The questions about one run. They last as long as the viewer. The empty one asks for an opinion."""

    answers: "dict[str, FollowUp]" = field(default_factory=dict)
    question: str = ""
    """The last that was asked."""
    waiting: bool = False
    trouble: str = ""


class Asking:
    """Asks in the background, and one thing at a time about a run, so that pressing twice pays once."""

    def __init__(self, consultant: Consultant) -> None:
        self.model = consultant.judge.model
        self._consultant, self._workspace = consultant, consultant.workspace
        self._lock = threading.Lock()
        self._talks: dict[bytes, Talk] = {}

    def talk(self, key: int) -> Talk:
        return self._talks.get(self._workspace.plan(key).head.content) or Talk()

    def offer(self, key: int) -> "Estimate | None":
        """What an opinion would cost, if the run lacks one and there is something to explain."""
        estimate = None if self._is_explained(key) else self._consultant.estimate([key])
        return estimate if estimate and estimate.runs else None

    def ask(self, key: int, question: str) -> None:
        with self._lock:
            talk = self._talks.setdefault(self._workspace.plan(key).head.content, Talk())
            if not talk.waiting and question not in talk.answers:
                talk.question, talk.waiting, talk.trouble = question, True, ""
                # A call may take minutes, and Ctrl-C must not wait for it.
                threading.Thread(target=self._answer, args=(key, talk), daemon=True).start()

    def _answer(self, key: int, talk: Talk) -> None:
        workspace, consultant = self._workspace, self._consultant
        try:
            if talk.question:
                run, opinion = workspace.store.run(key), workspace.plan(key).opinion
                answer = consultant.judge.follow_up(run, talk.question, opinion, workspace.job.settings)
                talk.answers = talk.answers | {talk.question: answer}
                return
            with consultant.turn:
                if not self._is_explained(key):
                    consultant.consult([key])
            workspace.refresh(list({key, *workspace.planner.stale(limit=20)}))
            if (opinion := workspace.plan(key).opinion) and not opinion.answered:
                talk.trouble = "; ".join(opinion.warnings)
        except RootstepError as error:
            talk.trouble = str(error)
        finally:
            talk.waiting = False

    def _is_explained(self, key: int) -> bool:
        opinion = self._workspace.plan(key).opinion
        return opinion is not None and opinion.answered
