"""What the words in a tool's name or a command say about what it does."""

from collections.abc import Sequence
from itertools import pairwise

from rootstep.language.terms import vocabulary
from rootstep.model import Effect

READ_VERBS = vocabulary(
    """get list read search find fetch query check show view lookup look calculate compute think describe
    inspect verify validate display estimate retrieve browse visit grep glob ls cat count can is has download
    todo plan ask diff 查询 读取 搜索 获取 下载 检查 核对 查看"""
)
_WRITES = vocabulary(
    """write update edit modify set create add insert save toggle enable disable put patch replace append move
    mv cp copy rename mkdir touch apply restart reboot reset start stop install upload commit grant revoke
    assign change suspend resume lock unlock fill register activate deactivate reseat disconnect migrate
    schedule store import merge approve reserve invite
    share tag scale rotate restore provision configure upsert archive alter switch adjust allocate
    authorize attach detach upgrade downgrade promote rollback undo revert drain uninstall
    hold confirm draft queue enqueue sync bump build launch increase decrease record mark
    写入 更新 修改 创建 保存 添加 设置 入账"""
)
_IRREVERSIBLE = vocabulary(
    """delete remove rm rmdir drop purge destroy terminate wipe truncate send pay refund charge cancel book
    transfer purchase buy sell place publish deploy post submit return exchange close withdraw deposit issue
    push release wire ship erase 删除 发送 支付 退款 取消 转账 发布 提交 结账 下单"""
)
_EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(_WRITES, "write"),
    **dict.fromkeys(_IRREVERSIBLE, "irreversible"),
    **dict.fromkeys(READ_VERBS, "read"),
}
_ALSO_NOUNS = vocabulary(
    """release issue deploy build tag schedule compute store transfer record share queue refund return
    exchange charge"""
)
_ABOUT = vocabulary("status details history info summary stats policy")
_JOINS = vocabulary("and or then")
_NOT_ONLY_READS = vocabulary("list count check plan view estimate")
"""Also nouns, or verbs that change something: one renews a plan, and lists a car for sale."""
_PARTICLES = vocabulary("to into for on off in out at up")
GRAVITY = ("read", "write", "irreversible")
CREATES = vocabulary("create new register add insert allocate provision 创建 添加")
CLOSING_TOOLS = vocabulary(
    """answer attempt_completion done exit final_answer final_result finish mark_task_complete submit
    submit_answer task_complete task_done terminate"""
)
PASSES_ON = vocabulary("calculate calculator calc compute convert delegate handoff assign")
WAITS = vocabulary("wait sleep")
POLLS = vocabulary("finish final poll wait sleep status scroll next down progress")
MEANS_THE_OLD = vocabulary("delete remove rm rmi kill revert rollback undo compare")
TEST_RUNNERS = vocabulary("test tests spec specs pytest unittest")
PEOPLE = vocabulary("human user")
ASKS = vocabulary("ask consult")
RUNS_A_PROGRAM = vocabulary("python code interpreter")
FINISHES = vocabulary("final finish terminate")
PAYS = vocabulary("pay refund charge transfer wire withdraw")
TESTS = vocabulary("test tests pytest 测试")
CHECKS = TESTS | vocabulary("checks verify validate reconcile lint assert 核对 验证 校验")
SHELLS = vocabulary("bash shell sh terminal exec cmd command powershell zsh")
PROGRAMS = vocabulary("git gh aws gcloud az kubectl helm docker terraform")
"""A tool with such a name takes the rest of the command line."""
MESSAGES = vocabulary(
    "mail email slack sms message notify notification confirmation reminder chat comment note otp"
)
RUNS = vocabulary("run execute ssh")
ABOUT_AN_ORDER = vocabulary("status details history info items lines total by")
PARTIES = vocabulary("human agent agents assistant support expert operator")
REMOVES = vocabulary(
    "delete remove rm rmdir drop purge destroy terminate merge revoke disable block rb stop kill rename 删除"
)
STARTS = vocabulary("start restart reload enable up mount")
LOGS = vocabulary("log logs errors exceptions")
RUNS_CODE = vocabulary("python code interpreter execute ipython node")
ONE_MEANS_NO = vocabulary(
    "grep rg ag egrep fgrep zgrep diff cmp test which command type pgrep pidof lsof git [ [["
)


def effect_of(words: Sequence[str]) -> Effect | None:
    """The first verb decides: `get_refund` reads, and `cancel_search` does not.

    One that may be a noun gives way: `release list` and `refund_status` read, unlike `deploy_and_check`.
    """
    verbs = [word for word in words if word in _EFFECTS]
    if joint := next((at for at, word in enumerate(words) if word in _JOINS), None):
        # `get_or_create` does the graver of the two. In `get_name_and_city`, a second verb is not to be had.
        later = _EFFECTS.get(words[joint + 1]) if words[joint + 1 :] else None
        if verbs and (later is None or (joint > 1 and words[joint + 1] in _ALSO_NOUNS)):
            return None if joint == 1 and _EFFECTS[verbs[0]] == "read" else _EFFECTS[verbs[0]]
        return max((_EFFECTS[verbs[0]], later), key=GRAVITY.index) if later else None
    if tuple(words[:2]) in (("check", "out"), ("check", "in")):
        return None
    if verbs and words[-1] in _ABOUT and _ALSO_NOUNS.issuperset(verbs):
        return "read"
    return _EFFECTS[min(verbs, key=_ALSO_NOUNS.__contains__)] if verbs else None


def may_do_more(words: Sequence[str]) -> bool:
    """Whether the name of a read or a check can also be taken for that of a write.

    `list_car_for_sale`, `count_as_paid`, `renew_plan` and `list_delete` can, unlike `list_cars_for_user`.
    """
    at = next((at for at, word in enumerate(words) if word in READ_VERBS or word in CHECKS), len(words) - 1)
    verb, rest = words[at], words[at + 1 :]
    if verb not in _NOT_ONLY_READS and verb not in CHECKS:
        return bool(rest) and rest[0] == "to"
    if not rest:  # After a plural, as in `orders_list`, it is the verb.
        return at > 0 and verb not in CHECKS and not words[at - 1].endswith("s")
    acts_on_one = any(word in _PARTICLES and not it.endswith("s") for it, word in pairwise(words[at:]))
    ends_in_a_write = rest[-1] not in _ALSO_NOUNS and _EFFECTS.get(rest[-1], "read") != "read"
    joins = verb in CHECKS and not _JOINS.isdisjoint(rest)
    return acts_on_one or ends_in_a_write or joins or "as" in rest


FILTERS = vocabulary("head tail tee grep true cat")
PREPARES = vocabulary("cat echo printf cp mv rm mkdir touch chmod sed")
"""They seldom fail, and then give their own name."""
LISTS = vocabulary("grep rg glob find search ls list wc stat du tree info metadata exists")
"""They show that a file is there, and at most a few of its lines."""
REPLACES = vocabulary("write save put overwrite upload replace set update")
SEARCHES = vocabulary("grep rg glob find search ls list")
DATABASES = vocabulary("sql db database query")
RETURNS_NOTHING = vocabulary("think wait todo")
