from rootstep.judge.keeping import content_key, open_cache
from tests.judge.scripted import refund_run


def named(judge, *shops):
    runs = [refund_run(instructions=f"Shop {shop}") for shop in shops]
    opinions = [(content_key(run), opinion) for run, opinion in judge().opinions(runs)]
    return [opinion.cause for opinion in judge().name_causes(opinions)]


def test_causes_keep_their_keys_from_batch_to_batch_and_cost_one_call(model, judge):
    groups = [
        {"name": "Refunds opened items.", "faults": [1, 2, 2, 9]},
        {"name": "Pays twice", "faults": [2, 3]},
    ]
    model.script["causes"] = {"causes": groups}
    refunds, same, other, left_out = named(judge, *"abcd")
    assert (refunds.name, same, other.name, left_out) == ("Refunds opened items", refunds, "Pays twice", None)

    model.script["causes"] = {"causes": [{"name": "refunds opened items", "faults": [1]}]}
    assert named(judge, "e") == [refunds]
    assert "- Refunds opened items" in model.requests[-1].text
    assert named(judge, *"ace") == [refunds, other, refunds]
    assert model.stages.count("causes") == 2
    assert open_cache().newest(content_key(refund_run(instructions="Shop c"))).cause == other
