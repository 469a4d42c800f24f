"""What all of a workspace's workers know."""

from functools import cached_property

from msgspec import Struct

from rootstep.diagnosis import Weights, engine_id
from rootstep.readers.reading import ReadOptions
from rootstep.settings import Settings


class Job(Struct, frozen=True, dict=True):
    """How to read and diagnose runs. It is sent to each worker once."""

    options: ReadOptions = ReadOptions()
    settings: Settings = Settings()
    weights: Weights | None = None

    @cached_property
    def engine(self) -> str:
        return engine_id(self.settings, self.weights)
