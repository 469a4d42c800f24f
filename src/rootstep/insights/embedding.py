"""Tells whether two names mean the same, with a small sentence-embedding model in ONNX."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from rootstep.errors import InputError, RootstepError, needs_extra
from rootstep.insights.causes import DETAIL_MARK
from rootstep.insights.grouping import detail_of

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_TOKENIZER = "tokenizer.json"
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 128
_SAME_MEANING = 0.45
_SAME_DETAIL = 0.7
"""One tool's complaints, like one policy's rules, are all on one topic, so they must be closer."""


class Embedder:
    """Its files are found at once, so that a missing model is known before any run is read."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        """`model` is a folder, or a repository on Hugging Face."""
        with needs_extra("semantic"):
            import onnxruntime
            import tokenizers  # noqa: F401
        onnxruntime.disable_telemetry_events()
        self._model = model
        self._tokenizer_file, self._network_file = (
            _in_folder(model) if Path(model).exists() else _from_hub(model)
        )
        self._vectors: dict[str, Any] = {}

    def alike(self, name: str, others: Sequence[str]) -> int | None:
        cosines = [float(self._vector(name) @ self._vector(other)) for other in others]
        least = _SAME_DETAIL if DETAIL_MARK in name else _SAME_MEANING
        return cosines.index(max(cosines)) if max(cosines) >= least else None

    def _vector(self, name: str) -> Any:
        if name not in self._vectors:
            try:
                self._vectors[name] = self._embed(detail_of(name))
            except Exception as error:  # Neither library has a base class for its errors.
                raise InputError(self._model, f"not a sentence-embedding model in ONNX ({error})") from error
        return self._vectors[name]

    def _embed(self, text: str) -> Any:
        """One text at a time: a quantised model's answer depends on what else is in its batch."""
        import numpy
        from tokenizers import Truncation

        ids = numpy.array(
            [self._tokenizer.encode(text, padding=None, truncation=Truncation(_MOST_TOKENS)).ids],
            dtype=numpy.int64,
        )
        given = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        wanted = {port.name: given[port.name] for port in self._network.get_inputs()}
        mean = self._network.run(None, wanted)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(self._tokenizer_file).compile()

    @cached_property
    def _network(self) -> Any:
        """Loaded late, because its threads must not be there when workers are forked."""
        import onnxruntime

        return onnxruntime.InferenceSession(self._network_file, providers=["CPUExecutionProvider"])


def _in_folder(folder: str) -> tuple[str, str]:
    network = next((path for name in _NETWORKS if (path := Path(folder, name)).is_file()), None)
    if network is None or not Path(folder, _TOKENIZER).is_file():
        raise InputError(folder, f"a model's folder needs {_TOKENIZER}, and model.onnx or onnx/model.onnx")
    return str(Path(folder, _TOKENIZER)), str(network)


def _from_hub(repository: str) -> tuple[str, str]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with needs_extra("semantic"):
        from huggingface_hub import hf_hub_download
    try:
        return hf_hub_download(repository, _TOKENIZER), hf_hub_download(repository, _NETWORKS[0])
    except Exception as error:  # They come from the hub's client, its HTTP library and the disk.
        raise RootstepError(
            f"`{repository}` is no folder, and {_TOKENIZER} and {_NETWORKS[0]} could not be fetched for it"
            f" from Hugging Face ({type(error).__name__}). Give a model's folder with --embedder"
        ) from error
