from rootstep.insights.causes import pattern_key
from rootstep.insights.facts import facts_of
from rootstep.judge.keeping import content_key, open_cache
from rootstep.model import Claim, Evidence, NamedCause
from tests.diagnosis.test_opinion import opinion, sum_run, weighed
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


def test_a_named_cause_groups_a_run_that_a_rule_located_later():
    claim = Claim("plan", 1, "it works in dollars", (Evidence(1, "in dollars"),))
    diagnosis = weighed(opinion(claim, "acme:small", cause=NamedCause("k1", "Wrong currency")), sum_run())
    assert (diagnosis.verdict, diagnosis.critical_step, pattern_key(diagnosis)) == ("located", 3, "k1")
    failure = facts_of(sum_run(), diagnosis).failure
    assert (failure.example.step, failure.example.confidence, failure.located) == (1, None, False)
