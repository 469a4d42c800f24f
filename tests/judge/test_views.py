"""What a model is shown, and the budget that every prompt keeps to."""

import asyncio
import base64
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootstep.judge import Judge
from rootstep.judge.replies import parse
from rootstep.judge.tokens import line, shorten, tokens
from rootstep.judge.views import Views
from rootstep.model import Failure, Gap, Result, Step
from tests.judge.scripted import claim, direct
from tests.runs import act, result, run, say, system, user


def long_run(turns=100, **fields):
    steps = [system("Never use the staging database."), user("Migrate the accounts.")]
    steps += [act("read_config"), result("staging is DB-4471.internal")]
    for turn in range(turns):
        steps += [act("read_page", page=f"p{turn}"), result(f"page {turn} goes on about nothing much " * 20)]
    return run(*steps, act("migrate", host="db-4471.internal"), result("Migrated."), **fields)


def test_a_history_pasted_anew_in_every_step_is_sent_once():
    turns = [
        f"Turn {turn}: the agent looked at shelf {turn} and found nothing of note.\n" for turn in range(80)
    ]
    pasted = run(user("Search."), *(say("History:\n" + "".join(turns[:turn])) for turn in range(1, 81)))
    view = Views(pasted).whole(100_000)
    assert all(turn in view for turn in turns) and "[… as in step 79 …]" in view
    assert len(view) < sum(len(step.text) for step in pasted.steps) / 8


@pytest.mark.parametrize(
    "spelt",
    [
        lambda data: data.decode("latin-1"),
        lambda data: data.decode(errors="replace"),
        repr,
        base64.b64encode,
        base64.encodebytes,
    ],
)
def test_raw_bytes_are_left_out(spelt):
    data = spelt(random.Random(1).randbytes(50_000))
    text = f"%PDF-1.4\n{data if isinstance(data, str) else data.decode()}\nThe end."
    view = Views(run(user("Read it."), act("fetch"), result(text))).whole(100_000)
    assert len(view) < 2_500 and "binary or encoded data" in view and view.endswith("The end.")


def test_a_result_is_never_labelled_as_the_user():
    handed = Step(0, "", "user", "Observation: 3 files", results=(Result("3 files"),))
    assert "step 2: result of a tool" in Views(run(user("List."), say("ls"), handed)).whole(1_000)


def test_gaps_are_shown_as_gaps():
    gaps = (Gap("content_off", reason="no prompts"), Gap("truncated", 101, reason="cut"))
    view = Views(long_run(gaps=gaps)).around([101], (), 2000)
    assert "§§ gap: content off. no prompts" in view
    assert "§§ step 101: result of read_page\n§§ gap: truncated. cut\n" in view
    assert "§§ not shown: steps 2 to " in view


def test_a_long_run_is_read_whole_in_pieces_and_walked_backward(model, judge):
    late, early = (
        claim((204, "db-4471.internal"), (0, "Never use")),
        claim((2, "read_config"), (0, "Never use")),
    )

    def reply(request):
        first, last = map(int, re.search(r"steps (\d+) to (\d+);", request.question).groups())
        assert all(step.text in request.text for step in long.steps[first : last + 1])
        pieces.append((first, last))
        return direct(late) if last == 205 else direct(early) if first == 2 else {"critical": None}

    long, pieces = long_run(), []
    model.always(reply)
    assert judge(context_tokens=12_000).opinion(long).step == 2
    assert len(pieces) > 3 and [at for first, last in pieces for at in range(last, first - 1, -1)] == [
        *range(205, 1, -1)
    ]
    assert all("Error at step 204" in request.question for request in model.requests[1:])
    assert 'migrate(host="db-4471.internal")' in model.requests[-1].text


texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["word ", "1234.5,", "金额不一致", '{"a":[]}\n', "🙂", "§§ ", " "]),
    st.sampled_from([0, 1, 30, 400, 5_000]),
)
steps = st.one_of(
    st.builds(say, texts, agent=texts, kind=texts),
    *(st.builds(make, texts) for make in (user, system, result, lambda text: act("tool", value=text))),
)


@pytest.mark.parametrize("strategy", ["windows", "per-step", "direct"])
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.lists(steps, min_size=1, max_size=12), texts, texts, st.sampled_from([4096, 9000]))
def test_any_run_fits_the_budget(strategy, steps, task, reason, context):
    gaps = tuple(Gap(f"kind_{n}", n % 5 or None, reason=reason) for n in range(20))
    case = run(*steps, task=task, instructions=reason, gaps=gaps, failure=Failure(task))
    seen = [claim((s.number, s.text[:999]), (s.number, s.text[-200:]), problem=reason) for s in case.steps]

    async def ask(prompt):
        assert prompt.size <= context * 3 // 4
        return parse(
            json.dumps(
                {
                    **direct(seen[-1]),
                    "triggers": seen,
                    "errors": [],
                }
            ),
            prompt.form,
        )

    asyncio.run(
        Judge("claude-code", strategy=strategy, context_tokens=context)
        ._inquiry(case, None, None)
        .opinion(ask)
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(texts, texts, st.integers(5, 500))
def test_cut_text_keeps_to_its_budget(start, end, budget):
    assert tokens(shorten(start + "anchor" + end, budget, ["anchor"])) <= budget
    assert tokens(line(start + end, budget)) <= budget
