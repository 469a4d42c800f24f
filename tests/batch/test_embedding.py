"""With the real model, from Hugging Face or its cache."""

from pathlib import Path

import pytest

from rootstep import RootstepError
from rootstep.insights.embedding import Embedder
from rootstep.insights.grouping import share_words
from tests.batch.shop import as_json, rootstep, save, trial

pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def embedder():
    try:
        return Embedder()
    except RootstepError as error:
        pytest.skip(str(error))


def test_it_finds_a_paraphrase_that_shares_no_word(embedder):
    others = ["the disk was full", "it fabricated a sample dataset"]
    assert embedder.alike("made-up example data was used", others) == 1
    assert share_words("made-up example data was used", others) is None
    assert embedder.alike("the user was greeted twice", others) is None


def test_one_complaint_in_two_wordings_is_one_pattern_by_name_or_from_a_folder(embedder, tmp_path):
    complaints = [
        "Insufficient gift card balance to pay",
        "Gift card balance is not enough",
        "Order is locked",
    ]
    trials = (
        trial(f"r{n}", f"W{n}", ("pay", {}), answer=f"Error: {text}") for n, text in enumerate(complaints)
    )
    path = save(tmp_path / "runs.jsonl", *trials)
    folder = Path(embedder._tokenizer_file).parent
    for options, sizes in (([], [1, 1, 1]), (["--semantic"], [2, 1]), (["--embedder", folder], [2, 1])):
        assert [pattern["runs"] for pattern in as_json("patterns", path, *options)["patterns"]] == sizes


def test_a_folder_that_holds_no_model_is_refused_before_any_run_is_read(tmp_path):
    refused = rootstep("patterns", "absent", "--embedder", tmp_path)
    assert refused.exit_code == 2
    assert "a model's folder needs tokenizer.json" in refused.stderr
