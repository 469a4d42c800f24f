"""What an agent may read, and the workspaces that are kept open between its calls."""

import dataclasses
import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from rootstep.errors import InputError, RootstepError
from rootstep.readers.bounds import OUT_OF_BOUNDS, is_in_bounds
from rootstep.readers.locations import log_folders, project_sessions
from rootstep.settings import Settings, load_settings
from rootstep.workspace.following import LiveWorkspace
from rootstep.workspace.inputs import Inputs

_SESSIONS = {"@last": 1, "@sessions": 10}
_KEPT_OPEN = 4


class Sources:
    def __init__(self, folders: Sequence[str], store: str | None) -> None:
        self._folders = tuple(folders) or (".",)
        self._store = store
        self.bounds: list[str | Path] = [*self._folders, *filter(None, [store]), *log_folders()]
        self._workspace = lru_cache(_KEPT_OPEN)(_workspace)

    def open(self, path: str) -> LiveWorkspace:
        """The runs at a path as they are now. There is at least one."""
        paths = self._paths(path)
        workspace = self._workspace(paths, None if paths else self._store, redacting_settings())
        workspace.update()
        if not workspace.chosen():
            where = ", ".join(paths) or self._store
            errors = "".join(f"\n{error}" for error in workspace.inputs.tally.errors[:3])
            raise RootstepError(f"found no runs in {where}. Give a `path`, or @sessions{errors}")
        return workspace

    def _paths(self, path: str) -> tuple[str, ...]:
        if path in _SESSIONS:
            sessions = filter(is_in_bounds, project_sessions(Path.cwd()))
            if paths := tuple(map(str, islice(sessions, _SESSIONS[path]))):
                return paths
            raise RootstepError(f"found no Claude Code, Codex or Gemini CLI session of {Path.cwd()}")
        if not path:
            return () if self._store else self._folders
        if "\0" in path or not is_in_bounds(path := os.path.expanduser(path)):  # noqa: PTH111
            folders = ", ".join(map(os.path.realpath, self._folders))
            raise InputError(path, f"{OUT_OF_BOUNDS}: {folders}, and the coding CLIs' logs")
        if path == "-" or not (Path(path).is_file() or Path(path).is_dir()):
            raise InputError(path, f"no such file or folder in {Path.cwd()}")
        return (path,)


def redacting_settings() -> Settings:
    """The user's settings as they are now, with redaction on whatever they say."""
    settings = load_settings()
    return replace(settings, redaction=replace(settings.redaction, enabled=True))


def _workspace(paths: tuple[str, ...], store: str | None, settings: Settings) -> LiveWorkspace:
    return LiveWorkspace(dataclasses.replace(Inputs.of(*paths, settings=settings, nearby=True), store=store))
