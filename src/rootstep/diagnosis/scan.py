"""Feeds steps through the links and the detectors, one at a time."""

from collections.abc import Callable, Iterable
from functools import cache

from rootstep.diagnosis.catalogue import kinds_under
from rootstep.diagnosis.detector import Detector, Kind
from rootstep.errors import RootstepError
from rootstep.links import Action, Links, Node
from rootstep.model import Finding, Run, Step
from rootstep.settings import Settings

_Hook = tuple[Kind, Callable[..., Iterable[Finding] | None]]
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
        self._hooks: dict[str, list[_Hook]] = {hook: [] for hook in _HOOKS}
        for kind in known.values():
            if kind.detector and kind.name not in off:
                detector = kind.detector(self.links)
                detector.kind = kind
                for occasion, hook in _occasions(detector.__class__):  # type: ignore[arg-type]
                    self._hooks[occasion].append((kind, getattr(detector, hook)))

    def add(self, step: Step) -> list[Finding]:
        """Take the next step, and return what it brought to light."""
        node = self.links.add(step)
        found = self._run(self._hooks[_STEP_HOOKS.get(step.role, "on_step")], node)
        for action in node.actions:
            found += self._run(self._hooks[_call_hook(action)], action)
        for action in node.answered:
            found += self._run(self._hooks["on_failure" if action.failed else "on_result"], action)
        self.findings += found
        return found

    def ask_afresh(self, action: Action) -> list[Finding]:
        """What the kinds that judge each call anew now make of one. Results may have come since."""
        hooks = self._hooks[_call_hook(action)]
        return self._run([(kind, call) for kind, call in hooks if kind.traits.holds == "afresh"], action)

    def finish(self) -> None:
        self.findings += self._run(self._hooks["on_end"], None)

    def _run(self, hooks: list[_Hook], subject: Node | Action | None) -> list[Finding]:
        found: list[Finding] = []
        for kind, call in hooks:
            try:
                for finding in (call() if subject is None else call(subject)) or ():
                    found.append(finding)  # Most yield nothing, which `extend` is slower to find out.
            except Exception as error:
                self.crashes[kind.name] = f"the {kind.name} detector crashed with {type(error).__name__}"
                self._hooks = {
                    name: [h for h in own if h[0] is not kind] for name, own in self._hooks.items()
                }
        return found


def _call_hook(action: Action) -> str:
    return "on_write" if action.may_write and not action.by_user else "on_call"


@cache
def _occasions(detector: type[Detector]) -> list[tuple[str, str]]:
    """Each occasion on which the detector is called, with the hook that takes it."""
    hooks = (hook for hook in _HOOKS if getattr(detector, hook) is not getattr(Detector, hook))
    return [(occasion, hook) for hook in hooks for occasion in (hook, *_NARROWER.get(hook, ()))]
