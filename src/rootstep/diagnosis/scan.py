"""Feeds steps through the links and the detectors, one at a time."""

from collections.abc import Callable, Iterable
from functools import cache

from rootstep.diagnosis.catalogue import kinds_under
from rootstep.diagnosis.detector import Detector, Kind
from rootstep.errors import RootstepError
from rootstep.links import Action, Links, Node
from rootstep.model import Finding, Run, Step
from rootstep.settings import Settings

_STEP_HOOKS = {"agent": "on_agent_step", "user": "on_user_step"}
_NARROWER = {"on_step": tuple(_STEP_HOOKS.values()), "on_call": ("on_write",), "on_result": ("on_failure",)}
"""A wide hook also runs on the occasions of these. Narrow hooks spare most detectors most steps."""
_HOOKS = (*(hook for wide, narrow in _NARROWER.items() for hook in (wide, *narrow)), "on_end")


class Scan:
    def __init__(self, run: Run, settings: Settings, extra: Iterable[Kind] = ()) -> None:
        """Start from the run's task and instructions. `extra` are kinds to look for beside the installed."""
        known, off = kinds_under(settings) | {kind.name: kind for kind in extra}, settings.detectors.off
        if unknown := sorted(set(off).difference(known)):
            raise RootstepError(
                f"[detectors] off names {unknown[0]!r}; `rootstep explain` lists the detectors"
            )
        self.links = Links(run, settings)
        self.findings: list[Finding] = []
        self.crashes: dict[str, str] = {}
        """A warning for each detector that raised. It is not run again, and the others go on."""
        self._hooks: dict[str, list[tuple[Kind, Callable[..., Iterable[Finding] | None]]]] = {
            h: [] for h in _HOOKS
        }
        for kind in known.values():
            if kind.detector and kind.name not in off:
                detector = kind.detector(self.links)
                detector.kind = kind
                for occasion, hook in _occasions(detector.__class__):  # type: ignore[arg-type]
                    self._hooks[occasion].append((kind, getattr(detector, hook)))

    def add(self, step: Step) -> list[Finding]:
        """Take the next step, and return what it brought to light."""
        node = self.links.add(step)
        found = self._run(_STEP_HOOKS.get(step.role, "on_step"), node)
        for action in node.actions:
            found += self._run(_call_hook(action), action)
        for action in node.answered:
            found += self._run("on_failure" if action.failed else "on_result", action)
        self.findings += found
        return found

    def ask_afresh(self, action: Action) -> list[Finding]:
        """What the kinds that judge each call anew now make of one. Results may have come since."""
        return self._run(_call_hook(action), action, afresh=True)

    def finish(self) -> None:
        self.findings += self._run("on_end", None)

    def _run(self, hook: str, subject: Node | Action | None, afresh: bool = False) -> list[Finding]:
        found: list[Finding] = []
        for kind, call in self._hooks[hook]:
            if kind.name not in self.crashes and (not afresh or kind.traits.holds == "afresh"):
                try:
                    found += (call() if subject is None else call(subject)) or ()
                except Exception as error:
                    self.crashes[kind.name] = f"the {kind.name} detector crashed with {type(error).__name__}"
        return found


def _call_hook(action: Action) -> str:
    return "on_write" if action.may_write and not action.by_user else "on_call"


@cache
def _occasions(detector: type[Detector]) -> list[tuple[str, str]]:
    """Each occasion on which the detector is called, with the hook that takes it."""
    hooks = (hook for hook in _HOOKS if getattr(detector, hook) is not getattr(Detector, hook))
    return [(occasion, hook) for hook in hooks for occasion in (hook, *_NARROWER.get(hook, ()))]
