"""Keeps an opinion that someone handed in, where every later command will find it."""

import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace

from rootstep.errors import RootstepError
from rootstep.judge.keeping import KeptOpinions, cache_folder, content_key, open_cache
from rootstep.model import Opinion, Run
from rootstep.settings import load_settings
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Workspace


def keep_submitted(workspace: Workspace, run: Run, opinion: Opinion) -> None:
    """Put it in the user's cache, and in the store that the run came from, as the newest on the run."""
    if (cache := open_cache(create=True)) is None:
        raise RootstepError(f"{cache_folder()} cannot be written, so the opinion is not kept")
    spellings = [run]
    if not load_settings().redaction.enabled:  # The user's commands then see the run with its secrets.
        unredacted = replace(Inputs.of(*workspace.inputs.paths), store=workspace.inputs.store).runs()
        spellings += (other for other in unredacted if (other.id, other.source) == (run.id, run.source))
    prompt = f"submitted {time.time_ns()}"  # A copy of the opinions takes in only the prompts that it lacks.
    contents = set(map(content_key, spellings))
    with closing(cache.connection):
        for content in contents:
            cache.put(content, prompt, opinion)
    if store := workspace.inputs.lone_store:
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(store)) as connection:
            for content in contents:
                KeptOpinions(connection).put(content, prompt, opinion)
    workspace.opinions.adopt_cached()
