import pytest

from rootstep.language import carried_on, quote_term, terms_of
from rootstep.links import link
from rootstep.model import Call, Step
from rootstep.settings import Settings, ToolSettings
from tests.diagnosis.cases import logged, shell
from tests.runs import act, result, run, say, user


def action(call, answer="ok", settings=None, **fields):
    return link(run(call, result(answer, **fields)), settings).actions[0]


def kinds(links, position):
    return {source: why.kind for source, why in links.nodes[position].sources.items()}


def test_a_number_has_one_spelling():
    assert terms_of("合计 8,544,000.00") >= {"8544000", "合计"}
    assert quote_term("first\nsecond", "") == "first"
    assert "5432" not in terms_of("port 15432")
    assert quote_term("dev: 15432\nprod: 5432", "5432") == "prod: 5432"
    assert quote_term("a\ntotal 8,544,000.00\nb", "8544000") == "total 8,544,000.00"


def test_links_results_values_names_and_state():
    links = link(
        run(
            user("Hello, this is Marisol."),
            act("find_user", name="Marisol"),
            result("usr_4417"),
            act("write_file", path="note.txt", content="usr_4417"),
            result("ok"),
            act("read_file", path="./note.txt"),
            task="Leave a note.",
        )
    )
    assert [kinds(links, position) for position in (1, 2, 3, 5)] == [
        {0: "value"},
        {1: "result"},
        {2: "value"},
        {3: "state"},
    ]


def test_links_chinese_names_and_lines_of_code():
    line = "total = sum(item.price for item in cart)"
    links = link(
        run(
            user("请查询王小明的订单"),
            act("查询订单", 客户="王小明"),
            say(f"```\n{line}\n```"),
            act("edit", new=f"\n{line}\n"),
            task="查单",
        )
    )
    assert 0 in links.nodes[1].sources
    assert 2 in links.nodes[3].sources


def test_an_echo_is_not_a_source():
    links = link(
        run(act("write_file", path="a", content="port=5433"), result("wrote port=5433"), say("5433"))
    )
    assert links.is_coined("5433")


def test_declared_links_count_only_where_they_vary():
    def declared(*sources):
        return link(run(*(logged("t", "a", "b", source) for source in sources))).dependencies()

    assert declared(-1, 0, 0) == {0: [], 1: [0], 2: [0]}
    assert declared(-1, 0, 1) == {0: [], 1: [], 2: []}


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("getRefundStatus", "read"),
        ("mcp__crm__update_contact", "write"),
        ("cancel_search", "irreversible"),
        ("transfer_to_billing_agent", "read"),
        ("transfer_funds", "irreversible"),
        ("deploy_diff", "read"),
        ("deploy_and_verify", "irreversible"),
        ("refund_status", "read"),
        ("update_refund_status", "write"),
        ("删除记录", "irreversible"),
    ],
)
def test_effects_from_names(name, effect):
    assert action(act(name)).effect == effect


@pytest.mark.parametrize(
    ("command", "effect", "writes", "is_check"),
    [
        ("cd src && grep -n 'a > b' x.py 2>/dev/null", "read", set(), False),
        ("sed -i 's/a/b/' src/x.py", "write", {"src/x.py"}, False),
        ("cat <<'EOF' > t.py\nrm -rf /\nEOF", "write", {"t.py"}, False),
        ("git push --force", "irreversible", set(), False),
        ("psql -c 'DELETE FROM users'", "irreversible", set(), False),
        ("python -m pytest tests/ | tail", "read", set(), True),
        ("npm run test", "read", set(), True),
        ("helm upgrade web chart", "write", set(), False),
        ("aws --region eu ec2 terminate-instances", "irreversible", set(), False),
        ("make test && helm upgrade web chart", "write", set(), True),
        ("svc stop web && svc delete web", "irreversible", set(), False),
        ("helm uninstall logs", "write", set(), False),
        ("svc deploy logs", "read", set(), False),
        ("systemctl status restart-timer", "read", set(), False),
        ("gh release list", "read", set(), False),
        ("kubectl set image web --dry-run", "read", set(), False),
        ("systemctl status web", "read", set(), False),
        ("echo delete", "read", set(), False),
        ("ssh -p 22 web 'cd app && sed -i s/a/b/ x.env'", "write", {"x.env"}, False),
        ("curl -o feed.csv $FEED", "write", {"feed.csv"}, False),
    ],
)
def test_effects_from_commands(command, effect, writes, is_check):
    made = action(act("bash", command=command))
    assert (made.effect, made.writes, made.is_check) == (effect, writes, is_check)


def test_running_ones_own_script_does_what_it_does():
    script = shell("cat <<EOF > fix.py\nopen('src/x.py', 'w').write(s)\nEOF")
    assert link(run(*shell("find", "src/x.py"), *script, *shell("python fix.py"))).actions[2].writes == {
        "src/x.py"
    }


def test_settings_win_over_annotations_and_those_over_names():
    annotated = Step(0, "", "agent", calls=(Call("c", "get_quote", {}, effect="write"),))
    assert action(annotated).effect == "write"
    assert (
        action(annotated, settings=Settings(tools=ToolSettings(irreversible=("get_*",)))).effect
        == "irreversible"
    )


@pytest.mark.parametrize(
    ("answer", "failed"),
    [
        ("FileNotFoundError: a.txt", True),
        ('{"ok": false}', True),
        ("could not connect to the server", True),
        ("请求超时", True),
        ("httpx.exceptions.ReadStalled: no reply", True),
        ("ftplib.Hangup: the peer left", True),
        ("Job for web failed: status=2", True),
        ("mount: /a: wrong type", True),
        ("9 passed, 0 failed.", False),
        ("QuotaExceeded: 5 of 5 in use", True),
        ('{"status": "declined"}', False),
        ('{"error": null, "rows": 3}', False),
        ("# Handling errors\nWhen a call has failed, retry it.", False),
    ],
)
def test_failures_are_read_from_text(answer, failed):
    assert action(act("fetch"), answer).failed == failed


@pytest.mark.parametrize(
    "answer", ['{"status": "declined"}', '{"message": "you are not authorised"}', "<title>502</title>"]
)
def test_a_write_can_be_turned_down_without_an_error(answer):
    assert action(act("charge"), answer).failed


@pytest.mark.parametrize("output", ["npm ERR! code E404", "a.c:3:9: error: expected ;", "BUILD FAILED in 2s"])
def test_a_build_tool_fails_without_an_exit_code(output):
    assert action(act("bash", command="./build"), output).failed


def test_not_finding_what_was_just_removed_is_no_failure():
    def lookup_after(tool):
        steps = act(tool, id="U-71"), result("ok"), act("get_user", id="U-71"), result("404 Not Found")
        return link(run(*steps)).actions[1]

    assert not lookup_after("delete_user").failed
    assert lookup_after("update_user").failed


def test_a_tool_named_for_a_program_takes_its_command_line():
    assert action(act("kubectl", args="delete pod web-1")).effect == "irreversible"
    assert action(act("kubectl", args="kubectl get pods")).effect == "read"


def test_a_search_with_no_match_has_not_failed():
    assert not action(act("bash", command="grep x a.py"), "", exit_code=1).failed
    assert action(act("bash", command="make"), "", exit_code=1).failed


def test_a_quote_that_only_leads_in_is_carried_on():
    text = "I see. The plan is:\n1. Move the lock out of `save`, so that it is taken once.\n2. Test it."
    assert (
        carried_on(text, "The plan is:")
        == "The plan is:\n1. Move the lock out of `save`, so that it is taken once."
    )
    whole = "Move the lock out of `save`, so that it is taken once."
    assert carried_on(text, whole) == whole
