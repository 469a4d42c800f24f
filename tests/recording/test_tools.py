import asyncio
import contextvars
import functools
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rootstep
from rootstep.guard import Guard, GuardGate
from rootstep.recording import Substitute, tool


@tool
def echo(text, *more, loud=False):
    """Say it again."""
    return text


@tool(name="wait")
async def slow_echo(text):
    await asyncio.sleep(0)
    return text


def dialogue():
    try:
        heard = yield "hello"
        yield heard
    except KeyError:
        yield "caught"
    return "bye"


async def async_dialogue(log):
    try:
        heard = yield "hello"
        yield heard
    except KeyError:
        yield "caught"
    finally:
        log.append("closed")


def texts(run):
    return [step.text for step in run.steps]


def test_a_tool_keeps_its_shape_and_works_outside_any_run():
    assert (echo("a"), echo.__doc__, str(inspect.signature(echo))) == (
        "a",
        "Say it again.",
        "(text, *more, loud=False)",
    )
    assert inspect.iscoroutinefunction(slow_echo)
    assert inspect.isgeneratorfunction(tool(dialogue)) and inspect.isasyncgenfunction(tool(async_dialogue))
    assert list(tool(dialogue)()) == ["hello", None]


def test_arguments_results_exceptions_retries_and_effect(tmp_path, read):
    answers = [OSError("busy"), OSError("busy"), None]

    @tool(irreversible=True)
    def pay(amount):
        if error := answers.pop(0):
            raise error
        return "paid"

    with rootstep.record("t", tmp_path):
        value = ["same object"]
        assert echo(value, 1, loud=True) is value
        for expected in answers[:2]:
            with pytest.raises(OSError) as raised:
                pay(5)
            assert raised.value is expected
        pay(amount=5)
    first, *payments = read().steps
    assert first.calls[0].arguments == {"text": ["same object"], "more": [1], "loud": True}
    assert [(s.results[0].text, s.declared and s.declared.retries) for s in payments] == [
        ("OSError: busy", None),
        ("OSError: busy", 1),
        ("paid", 2),
    ]
    assert {step.calls[0].effect for step in payments} == {"irreversible"}


def test_generators_keep_their_protocol(tmp_path, read):
    with rootstep.record("t", tmp_path):
        talk = tool(dialogue)()
        assert [next(talk), talk.send("hi"), talk.throw(KeyError())] == ["hello", "hi", "caught"]
        with pytest.raises(StopIteration, match="bye"):
            next(talk)
        cut_short = tool(dialogue)()
        next(cut_short)
        cut_short.close()
    assert [step.results[0].text for step in read().steps] == [
        '["hello", "hi", "caught", "bye"]',
        '["hello"]',
    ]


def test_async_generators_keep_their_protocol(tmp_path, read):
    async def work():
        log = []
        async with rootstep.record("t", tmp_path):
            talk = tool(async_dialogue)(log)
            said = [await anext(talk), await talk.asend("hi"), await talk.athrow(KeyError())]
            await talk.aclose()
            assert (said, log) == (["hello", "hi", "caught"], ["closed"])
            talk = tool(async_dialogue)(log)
            await anext(talk)
            with pytest.raises(ValueError):
                await talk.athrow(ValueError("no"))

    asyncio.run(work())
    assert [s.results[0].text for s in read().steps] == [
        '["hello", "hi", "caught"]',
        '["hello", "ValueError: no"]',
    ]


def test_concurrent_runs_and_subagents_keep_their_own_steps(tmp_path):
    async def helper(run, name):
        with run.subagent(name):
            await slow_echo(name)

    async def work(task):
        with rootstep.record(task, tmp_path) as run:
            await asyncio.gather(helper(run, f"{task}1"), helper(run, f"{task}2"))
            await asyncio.to_thread(echo, task)

    async def both():
        await asyncio.gather(work("a"), work("b"))

    asyncio.run(both())
    seen = {run.task: [(s.agent, s.results[0].text) for s in run.steps] for run in rootstep.read(tmp_path)}
    assert seen == {t: [(f"{t}1", f"{t}1"), (f"{t}2", f"{t}2"), (None, t)] for t in "ab"}


def test_threads_share_a_run(tmp_path, read):
    with rootstep.record("t", tmp_path), ThreadPoolExecutor(8) as pool:
        list(pool.map(echo, range(400)))
    assert sorted(texts(read())) == sorted(f"echo(text={n})\n{n}" for n in range(400))
    assert read().gaps == ()


def on_a_thread(function, *args):
    """What the function returns or raises there."""
    ended = []

    def work():
        try:
            ended.append(function(*args))
        except Exception as error:
            ended.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return ended[0]


def test_another_threads_call_is_a_gap_and_no_step(tmp_path, read, warnings):
    with rootstep.record("a", tmp_path):
        assert on_a_thread(echo, "whose?") == "whose?"
    assert (read().steps, [gap.kind for gap in read().gaps]) == ((), ["capture_error"])
    assert "copy_context" in warnings()[0]


@pytest.fixture
def pay():
    @tool(irreversible=True)
    def pay(account):
        pay.made.append(account)

    pay.made = []
    return pay


def guarded(account, folder, **options):
    return rootstep.record(f"Pay the rent to {account}.", folder, gate=GuardGate(Guard(**options)))


def test_calls_through_an_executor_are_checked_and_recorded_by_their_own_run(tmp_path, pay):
    async def work(account, slip):
        async with guarded(account, tmp_path):
            for given in (slip, account):
                await asyncio.get_running_loop().run_in_executor(None, pay, given)

    async def both():
        await asyncio.gather(work("ACC-48213", "ACC-48231"), work("ACC-90517", "ACC-90571"))

    asyncio.run(both())
    assert sorted(pay.made) == ["ACC-48213", "ACC-90517"]
    for run in rootstep.read(tmp_path):
        assert [step.results[0].status for step in run.steps] == ["refused", "ok"]
        assert run.steps[1].calls[0].arguments["account"] in run.task


def test_a_pools_thread_does_not_stay_in_the_run_that_started_it(tmp_path, read):
    with ThreadPoolExecutor(1) as pool:
        with rootstep.record("t", tmp_path):
            pool.submit(echo, text="mine").result()
        pool.submit(echo, "not mine").result()
    assert texts(read()) == ['echo(text="mine")\nmine']


def test_no_call_goes_round_an_open_guard(tmp_path, pay):
    with guarded("ACC-48213", tmp_path):
        assert isinstance(on_a_thread(pay, "ACC-48231"), rootstep.RootstepError)
        with rootstep.record("a part", tmp_path):
            assert "was not run" in pay("ACC-48231")
    without_a_block = guarded("ACC-48213", tmp_path)
    with pytest.raises(rootstep.RootstepError, match="cannot be checked"):
        pay("ACC-48231")
    without_a_block.finish()
    assert pay.made == []
    with guarded("ACC-48213", tmp_path, shadow=True):
        on_a_thread(pay, "ACC-48231")
    assert pay.made == ["ACC-48231"]


class Worker:
    """A task that serves every run, started inside the first one that uses it."""

    def __init__(self, function, in_senders_context=False):
        self.function, self.in_senders_context = function, in_senders_context
        self.jobs, self.task = asyncio.Queue(), None

    async def ask(self, argument):
        self.task = self.task or asyncio.create_task(self.serve())
        self.jobs.put_nowait((argument, contextvars.copy_context(), answer := asyncio.Future()))
        return await answer

    async def serve(self):
        while True:
            argument, context, answer = await self.jobs.get()
            job = self.do(argument)
            answer.set_result(
                await (asyncio.create_task(job, context=context) if self.in_senders_context else job)
            )

    async def do(self, argument):
        try:
            return self.function(argument)
        except rootstep.RootstepError as error:
            return error


def rent(account, folder, is_guarded):
    return guarded(account, folder) if is_guarded else rootstep.record(f"Pay the rent to {account}.", folder)


def filed(folder):
    """By each run's account: the accounts in its calls, and its number of gaps."""
    return {
        run.task[-10:-1]: ([c.arguments["account"] for s in run.steps for c in s.calls], len(run.gaps))
        for run in rootstep.read(folder)
    }


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_a_worker_that_outlives_its_run_belongs_to_none(tmp_path, pay, first, second):
    async def work():
        worker = Worker(pay)
        with rent("ACC-11111", tmp_path, first):
            await worker.ask("ACC-11111")
        with rent("ACC-48213", tmp_path, second):
            return await worker.ask("ACC-48231")

    is_refused = isinstance(asyncio.run(work()), rootstep.RootstepError)
    assert is_refused == (first or second) == ("ACC-48231" not in pay.made)
    assert filed(tmp_path) == {"ACC-11111": (["ACC-11111"], 0), "ACC-48213": ([], int(not is_refused))}


def test_work_left_behind_by_a_guarded_run_does_not_run_unchecked(tmp_path, pay):
    with guarded("ACC-48213", tmp_path) as run:
        left_behind = contextvars.copy_context()
        run.finish()
        assert "was not run" in pay("ACC-48231")
    with pytest.raises(rootstep.RootstepError, match="after its end"):
        left_behind.run(pay, "ACC-48231")
    assert pay.made == []


def side_by_side(folder, first, second, ask):
    """What a second run gets for a mistyped account while the first, which asked before it, is still open."""

    async def later(has_asked):
        await has_asked.wait()
        with rent("ACC-48213", folder, second):
            return await ask("ACC-48231")

    async def both():
        other = asyncio.create_task(later(has_asked := asyncio.Event()))
        with rent("ACC-11111", folder, first):
            await ask("ACC-11111")
            has_asked.set()
            return await other

    return asyncio.run(both())


def test_an_unguarded_runs_worker_is_no_way_round_another_runs_guard(tmp_path, pay):
    assert "nothing awaits" in str(side_by_side(tmp_path, False, True, Worker(pay).ask))
    assert pay.made == ["ACC-11111"]
    assert filed(tmp_path) == {"ACC-11111": (["ACC-11111"], 0), "ACC-48213": ([], 0)}


@pytest.mark.parametrize("both", [False, True])
def test_a_call_that_may_be_misfiled_is_warned_of(tmp_path, pay, warnings, both):
    side_by_side(tmp_path, both, both, Worker(pay).ask)
    assert ["nothing awaits" in warning for warning in warnings()] == [True]
    assert ("ACC-48231" in pay.made) != both


@pytest.mark.parametrize("first", [False, True])
def test_a_job_in_its_senders_context_is_its_senders(tmp_path, pay, warnings, first):
    side_by_side(tmp_path, first, True, Worker(pay, in_senders_context=True).ask)
    assert (pay.made, warnings()) == (["ACC-11111"], [])
    assert filed(tmp_path) == {"ACC-11111": (["ACC-11111"], 0), "ACC-48213": (["ACC-48231"], 0)}


def test_child_tasks_stay_in_their_run_beside_a_guarded_one(tmp_path, pay, warnings):
    async def job(account):
        pay(account)

    async def work():
        with rent("ACC-11111", tmp_path, False):
            pay("a")
            await asyncio.gather(job("b"), asyncio.wait_for(job("c"), 60))
            await asyncio.to_thread(pay, "d")
            async with asyncio.TaskGroup() as group:
                group.create_task(job("e"))

    async def both():
        other = asyncio.create_task(work())
        with guarded("ACC-48213", tmp_path):
            while not other.done():
                await asyncio.sleep(0)

    asyncio.run(both())
    assert (filed(tmp_path), warnings()) == ({"ACC-11111": ([*"abcde"], 0), "ACC-48213": ([], 0)}, [])


class Doorman:
    def __init__(self):
        self.seen = []

    def check(self, call):
        if call.arguments["text"] == "stop":
            raise PermissionError("stopped")
        if call.name == "wait":
            return asyncio.sleep(0, Substitute("not now"))
        return Substitute("think again") if call.effect == "irreversible" else None

    def observe(self, step):
        self.seen.append(step.text)


def test_a_gate_sees_the_run_and_may_hold_up_a_call(tmp_path, read):
    gate, sent = Doorman(), []
    with rootstep.record("task", tmp_path, gate=gate) as run:
        run.step("plan", output="a plan")
        assert echo("fine") == "fine"
        assert run.tool(lambda text: sent.append(text), name="send", irreversible=True)("x") == "think again"
        assert asyncio.run(slow_echo("y")) == "not now"
        with pytest.raises(PermissionError):
            echo("stop")
    assert sent == []
    assert gate.seen == ["task", *texts(read())]
    assert [step.results[0].status for step in read().steps[1:]] == ["ok", "refused", "refused", "refused"]


def test_above_a_descriptor_a_tool_is_bound_as_before(tmp_path, read):
    class Shop:
        @tool
        @staticmethod
        def price(item):
            return item

        @tool(name="open")
        @classmethod
        async def create(kind, city):
            return kind

        @tool
        @property
        def stock(self):
            return 3

        @tool
        @functools.cached_property
        def rent(self):
            return 9

    class Kiosk(Shop): ...

    with rootstep.record("t", tmp_path):
        assert (Shop.price(1), Shop().price(2), Shop().stock, Shop().rent) == (1, 2, 3, 9)
        assert asyncio.run(Kiosk().create("Oslo")) is Kiosk
    calls = [call.text for step in read().steps for call in step.calls]
    assert calls == ["price(item=1)", "price(item=2)", "stock()", 'open(city="Oslo")']
