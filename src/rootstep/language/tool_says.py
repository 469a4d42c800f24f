"""The words by which a result reports a failure, a change or a doubt."""

import re

from rootstep.language.terms import vocabulary
from rootstep.regexes import regex

SAVED = vocabulary(
    "committed completed confirmed created delivered done ok published saved sent stored succeeded "
    "success true"
)
NOT_SAVED = vocabulary(
    "aborted canceled cancelled declined denied error failed failure false refused rejected rolled_back"
)
OUTAGE = regex(
    r"time[d_ ]*out|rate[ _]limit|too many requests|\b(?:429|50[0234]|529)\b|unavailable|overloaded|quota"
    r"|bad gateway|internal[ _](?:server[ _])?error|unexpected error|try again|temporar|name resolution"
    r"|connection ?(?:reset|aborted|error)|stream disconnected|network (?:error|is|un)"
    r"|no space left|out of memory"
    r"|超时|限流|网络|不可用"
)
BAD_ARGUMENTS = regex(
    r"invalid|validation|required|unexpected keyword|unrecognized|unknown (?:option|argument|parameter)"
    r"|must be|should (?:be|match)|usage:|malformed|\b(?:400|422)\b|参数|无效"
)
FLAG = regex(r"""["'](\w{3,40})["']: ?([Tt]rue|[Ff]alse)""")
NO_ACCESS = vocabulary("401 403 unauthorized unauthorised forbidden")
MORE = regex(
    r"""\b(?:has_?more|has_?next(?:_?page)?|(?:is_?)?truncated|incomplete_results)["']?[:=] ?true"""
    r"""|\bnext_?(?:page_?)?(?:token|cursor|page|link|url|offset)["']: ?(?!null|none|false|0\b|""|'')\S"""
    r"""|["']next["']: ?["'](?:https?:|/|\?)"""
    r"|\b(?:showing|displaying|first|page|returned) (?:rows "
    r"|results )?(?:\d+ ?[-–] ?)?(?P<shown>\d[\d,]{0,12})"
    r"(?: \w+)? (?:of|/) (?P<all>\d[\d,]{0,12})"
    r"|仅显示前|还有更多|已截断",
    re.I,
    cues="more|next|truncated|incomplete| of | / |仅显示前|还有更多|已截断",
)
EMPTY = regex(
    r"""\s*(?:\[\s*\]|\{\s*\}|""|null|None|(?i:no |0 )(?:results?|rows?|records?|data)\b.{0,40})?\s*"""
)
EMPTY_RECORD = regex(r"""\{(?=.*\[\])(?: ?"\w+": ?(?:\[\]|0|null|true|"ok"),?)+\}""")
_FLAWED = "(?:malformed|corrupt(?:ed)?|stale|outdated|garbled)"
DOUBTFUL = regex(
    r"\bNaN\b|\bundefined\b|\[object Object\]|<title>[45]\d\d|(?i:try again later|still (?:generating"
    r"|loading|processing))"
    # Such a word is a warning only where it is said of the result. In a record's label or title it is data.
    rf"|\ufffd|(?i:\b(?:(?:warn\w*|not(?:e|ice)|caution|quality)\b[^\n]{{0,80}}{_FLAWED}"
    rf"|{_FLAWED}(?:\W{{1,4}}true|(?=[:)\]]))"
    rf"|(?:be|is|are|looks?|seems?|possibly) {_FLAWED}|{_FLAWED} (?:data|results?|values?|response|cache)"
    r"|partial (?:result|data)s?|incomplete (?:result|data)s?|(?:unexpected|unusual|different) format)\b)"
    r"|格式(?:异常|错误|.{0,4}不同)|乱码|不完整|已过期|数据异常|[为返]回?空"
)
DOUBTFUL_CUES = vocabulary(
    "title later still "
    "nan undefined object malformed corrupt corrupted stale outdated garbled partial incomplete format"
)
NOTHING = ("", "[]", "{}", "0", "None", "null", "False")
UNCHANGED = regex(
    r"(?i)[^\n.]{0,60}\b(?:(?:was|is|were|are) already|no changes?|nothing to)\b[^\n.]{0,60}\.?$"
)
"""The whole of a write's result, where there was nothing for it to do."""
CHANGED = regex(
    r"(?i:successfully (?!retriev|fetch|read|found|load|connect)"
    r"|[^\n]{0,40}\b(?:added|created|updated|saved|stored|written|sent|posted|queued|applied|deleted"
    r"|removed)\W{0,3}$)"
    r"|已(?:创建|保存|写入|更新|发送|删除|提交|发运)"
)
OWN_MESSAGE = regex(
    r"""\{\s*(?:["'](?:ok|success|status)["']: ?[^,]{1,12},\s*)?["']message["']: ?["']([^"']+)"""
)
"""What a tool says of its work at the head of a JSON object. Further down, a message is a record's."""
ANNOUNCED = regex(
    r"""[\s"'\[(<*❌]*(?:\w+:? ){0,2}?"""
    r"""(?:(?i:error|exception|fatal|failed|failure)\b(?!s| ?[:=] ?(?:0|null|None|false))"""
    r"""|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b|(?i:an error occurred)|tool_use_error)"""
    r"""|\s*(?:(?:[a-z_]+\.)+[A-Z]\w*[a-z]|[A-Z]\w+(?:Exceeded|Denied|NotFound|Malformed|Invalid)"""
    r"""|(?:UNKNOWN|INVALID|MISSING)_[A-Z_]+): """
    r"""|\s*(?:HTTP\S* |(?i:status(?: code)?:? ))[45]\d\d\b|\s*[45]\d\d(?: [A-Z][a-z]| [45]\.\d\.)"""
    r"""|\s*[45]\d\d: (?i:not found|bad |unauth|forbidden|too many|internal|service|gateway|invalid)"""
    r"""|\s*(?:错误|失败|异常)"""
)
FLAGGED = regex(
    r"""["'](?:errors?|error_code|error_message)["']: ?(?!null|None|false|False|0|""|''|\[\]|\{\}| )"""
    r"""|["'](?:success|ok|passed|valid)["']: ?[Ff]alse"""
    r"""|["']status(?:_code)?["']: ?(?:["'](?i:error|fail)|[45]\d\d\b)"""
)
PRINTED_FLAGS = ("isError=True", "isError=True)", "is_error=True", "is_error=True)", "'isError': True}")
PRINTED_RESULT = regex(r"""(?:CallToolResult\(|meta=|content=\[|\{'(?:_?meta|content)': )""")
"""How an MCP result that is an error ends and starts, where Python has turned it into text."""
FAILED_STATE = regex(r"""["'](?:status|state)["']: ?["'](?i:failed)["']""")
TURNED_DOWN = regex(r"""["'](?:status|state|result)["']: ?["'](?i:declined|denied|bounced)|<title>[45]\d\d""")
EXPLANATION = regex(r"""["'](?:message|detail)["']: ?["']([^"']+)""")
DESCRIBED = regex(
    r"could not|couldn't|cannot |can't |unable to|failed to|no such |not found|does not exist|denied"
    r"|refused|timed out|not allowed|not permitted|unauthori[sz]ed|forbidden|invalid[ _]|rejected"
    r"|declined|mismatch"
    r"|does not match|not (?:delivered|sent|saved|applied)|bounced|insufficient|exceeds|rate limit"
    r"|unavailable|not authori[sz]ed|lacks |[a-z] failed(?::| with)|^\S+: .{0,60}\b(?:wrong|bad) "
    r"|失败|无法|超时|不存在|拒绝|不一致"
    r"|未找到|无效"
)
CRASHED = regex(
    r"^(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b.*|^(?:│ |rsync |\[)?(?i:error|fatal)\b[]: ].*"
    r"|^.{0,80}command not found"
    r"|^npm (?:ERR!|error).*|^make: \*\*\*.*|^BUILD FAIL.*|^\S{1,200}: (?:fatal|aborting"
    r"|error(?: \w+)?:).*|^error\[.*|^Found [1-9]\d* errors?.*",
    re.M,
)
CHECK_FAILED = regex(
    r"^(?:--- |BUILD )?FAIL(?:ED|URE)?\b.*|\b[1-9]\d* (?:tests? |checks? )?(?:failed|failing|failures?)\b"
    r"|^AssertionError.*|[.:] FAIL(?:ED)?$|^\S{1,200}\.go:\d+:\d+: .*",
    re.M,
    cues="fail|assertionerror|.go:",
)
DECLINED = regex(
    r"(?i:[^\n]{0,30}\b(?:user (?:has )?(?:declined|rejected|denied|refused|doesn't want)"
    r"|(?:declined|rejected|denied|cancell?ed) by (?:the )?user))|用户(?:拒绝|取消)了?(?:此|该"
    r"|本次)?(?:操作|调用|执行)"
)
HELD_UP = regex(r"\W{0,2}`[^`\n]{1,200}` was not run: ")
"""What the guard tells the agent in place of a result."""
LOGGED = regex(r"^(?:[\d:.TZ+\[\] -]{0,35})\[?(?:ERROR|FATAL|FAIL(?:ED)?|CRITICAL|NOK)\b.*", re.M)
_EXIT = r"\[?(?:(?:command|process) )?(?:exit(?:ed with)?|failed with exit) (?:code|status):? ([1-9]\d*)"
BAD_EXIT = regex(rf"\A(?:error: )?{_EXIT}\W*?(?:\n|\Z)|{_EXIT}\W*\Z", re.I, cues="exit")
COMPLAINT = regex(r"^(?:(?:/\S*/)?([\w.-]+): \S|Error\b|usage:|.{0,200}No such file or directory).*", re.M)
"""From a program that only prints, with the name that it gives itself."""
GAVE_UP = regex(r"fail|error|cannot|can't|could not|unable|denied|no such|no space|exists", re.I)
BAD_STATUS = regex(r"[45]\d\d\b")
NOT_FOUND = regex(r"not[ _]?found|no such|does not exist|不存在|未找到")
SHUT_OUT = regex(r"\b40[13]\b|unauthori|forbidden|denied|refused")
DOWN = regex(r"\b(?:429|50[0234])\b|unavailable")
NUMBERED_LINE = regex(r"(?:[\w./-]{1,200}:)?\d+[:\t→](?!\d)")
"""A line of a file, as a search or a reader prints it."""
CUT = regex(
    r"[\[(<.…][^\n\[(<]{0,30}\b(?:truncated|clipped|omitted|more (?:lines|rows|characters|bytes))\b"
    r"|\b(?:lines|rows|bytes|characters) \d+ ?(?:[-\u2013]|to) ?(?P<shown>\d{1,9}) (?:of"
    r"|/) (?P<all>\d[\d,]{0,12})"
    r"|\b\d+ (?:(?:more|remaining) (?:lines|rows)|\w+ (?:not shown|hidden|omitted))|\bpreview only\b"
    r"""|\bonly the (?:beginning|start|first)\b|"complete": ?false"""
    r"|\b(?:file|output|content|document|page) (?:has more|continues|(?:was |is )?(?:truncated|limited|cut))",
    re.I,
)
ENTRY_BREAK = regex(r"\}, ?\{|\n|\\n|; ")
SIZE = regex(
    r"""\d ?(?:[kmg]i?b?|bytes|lines|words|rows|entries|items|pages|char\w+)\b"""
    r"""|(?:(?:size|length|count)\w*|[a-z]{3}[^\Wsu]s)["']?[:=] ?["']?[1-9]""",
    re.I,
)
NO_SIZE = regex(r"(?<![\w.:-])0\b(?!\.)|\bempty\b(?!\.)")
MASK = regex(
    r"""[:=] ?\\?["']?([\w-]{0,12}(?:(?:[*•●]{3,80}|#{5,80})(?![*A-Za-z]{5})|\b[xX]{6,80}\b)\w{0,4}"""
    r"""|[\[<*_({$]{0,3}(?:REDACTED|MASKED|FILTERED|HIDDEN)\w*[\]>*)}]{0,3}"""
    r"""|[\[<(*]{1,3}(?i:redacted|masked|hidden|filtered|scrubbed|sensitive"""
    r"""|secret)[\w :-]{0,30}[\]>)*]{1,3})""",
    cues="*|•|●|#####|xxxxxx|redacted|masked|filtered|hidden|scrubbed|sensitive|secret",
)
"""A tool's own mask, as a value. Rootstep's placeholders stand for a value that the agent did see."""
CHANGED_FILE = regex(
    r"^(?:(?:[ MA]?[MA][ \t]+|(?:\\t|\s){0,8}modified: +|diff --git a/)(?P<tracked>[\w./-]+)"
    r"|(?:\?\? |(?:\t|\\t)(?=[\w./-]+$))(?P<new>[\w./-]+)| ?(?P<stat>[\w./-]+\.\w+)(?: +\| +\d|$))",
    re.M,
)
TEST_NAME = regex(r"\b[Tt]est[_A-Z]\w+\b(?![./]|::)")
FAILED_TEST = regex(r"^(?:--- |_+ )?(?:FAIL(?:ED)?|ERROR|(?<=_ )test)\b.*|^.{0,200} FAILED\b", re.M)
NO_TEST_RAN = regex(
    r"\bno (?:tests?|specs?|test (?:files|suites))\b|(?<![\d.])0 (?:tests?|examples|specs|passing"
    r"|passed|runs)\b"
    r"|^1\.\.0|\b(?:collected|tests(?: run)?|passed):? +0\b|\b\d+ (?:skipped|deselected)\b"
    r"|\btests are skipped"
    r"|:test (?:NO-SOURCE|SKIPPED)",
    re.I | re.M,
)
A_TEST_RAN = regex(
    r"\b[1-9]\d* (?:tests?|examples?|specs?|pass(?:ed|ing))\b(?! skipped)|\b(?:tests(?: run)?"
    r"|pass(?:ed)?):? +[1-9]"
    r"\d*\b(?! skipped)|^ok\b(?!.*no tests).*\d",
    re.I | re.M,
)
UNSURE = regex(
    r"time[d_ ]*out|deadline|\b50[0234]\b|gateway|internal|connection|socket|broken pipe|\beof\b|econn"
    r"|network"
    r"|no (?:response|reply|ack)|(?:decod|pars|read|invalid|malformed|empty)\w*.{0,30}(?:response"
    r"|reply)|unknown|超时",
    re.I,
)
"""The answer was lost, which leaves it open whether the call took effect."""
WRAPPING = regex(
    r"""\\n|(?:\A\{|(?<=[^\\])",|(?<=\d),) ?"(?:output|stdout|stderr)": ?"|", ?(?="\w+": )|"\}\Z"""
)
WRAPPED_EXIT = regex(r"""(?<!\\)"(?:exit_?[cC]ode|return_?code|exit_status)": ?(\d{1,3})\b""")
"""Of a shell whose result is a JSON object."""


def is_a_part(mark: re.Match[str]) -> bool:
    """Whether a match of `MORE` or `CUT` leaves something out, unlike "lines 1-8 of 8"."""
    return not mark["all"] or int(mark["shown"].replace(",", "")) < int(mark["all"].replace(",", ""))
