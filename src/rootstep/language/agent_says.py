"""The words by which an agent claims, admits, assumes and decides."""

import re
from collections.abc import Iterator

from rootstep.language.quotes import quote_span
from rootstep.language.terms import terms_of, vocabulary
from rootstep.model import Step
from rootstep.regexes import regex

HEDGES = regex(
    r"\b(?:if|make|get|so|might|may|once|until|ensure|sure|should|will|would|whether|verify|check|not"
    r"|when|to)\b",
    re.I,
)
_NEW_SUBJECT = regex(r"\b(?:to|not)\b(?=[^,]{0,80}, (?:your|the|it|I|we|everything)\b[^,]*$)")
"""These two hedge only their own clause, unlike "if"."""
COUNT = regex(r"\b(?:are|have|has|found|total of) \**(\d{1,4})\** ((?:[\w-]+ ?){1,5})")
WORKED_OUT = vocabulary("new remaining after total difference refund will would approximately about")
_DONE = r"(?:\w+ed|sent|paid|made|put|set|written|built)"
SUCCESS = regex(
    r"\b(?:success(?:ful(?:ly)?)?|succeeded|(?<![a-z] )done|all done|is done|completed|is complete|all set"
    r"|works|working|pass(?:es|ed|ing)?|fixed|resolved|verified|on its way|went through"
    r"|taken care of|all sorted"
    r"|(?:is|are|both|all|now) (?:green|live|healthy|applied|deployed|up and running)|ready to (?:merge|ship)"
    rf"|(?:ha(?:s|ve) been|was|were|(?:is|are) (?:now|all|fully)) {_DONE}"
    # What the agent says that it did, apart from trying and looking.
    rf"|I(?:.ve| have)? (?:just |now )?(?!tried|attempted|checked|looked|searched|need|noticed){_DONE}"
    rf"|^\w+ {_DONE}(?=[.!]))\b|成功|已完成|已经|完成了|通过",
    re.I,
)
OPEN_QUESTION = regex(r"\b(?:how|which|what|where|when)\b", re.I)
WENT_WELL = regex(
    r"\b(?:succe(?:ssful|eded)|(?:went|gone) through|completed|(?:was|been) (?:paid|sent))", re.I
)
PAST = regex(r"(?:^|(?<=[.!:] )|(?<=t['\u2019]s ))[A-Za-z]+ed\b", re.M)
"""Such as "Renamed it" and "It's renamed"."""
ADMITS_FAILURE = vocabulary(
    """unable unfortunately cannot couldn failed failing fails failure failures error errors however but sorry
    apologize apologies oops refused rejected denied issue problem not wasn didn 失败 无法 未能 抱歉 错误"""
)
_PLEASANTRY = regex(
    r"\b(?:no|not a|without(?: any)?) (?:problems?|issues?|errors?|failures?)\b"
    r"|\bnot (?:hesitate|to worry|worry)"
    r"|\b(?:sorry|apolog\w+) (?:(?:for|about) (?:the|any|keeping)(?! (?:confus|mis|oversight))"
    r"|(?:it|that|this) took)\b"
    r"|\bbut (?:do |please |just )?(?:let me|tell me|feel free)|(?:but )?\bif (?:you|there"
    r"|anything)\b[^.!?\n]{0,120}",
    re.I,
)
_FAILS = r"(?:fail|error|raise|throw|crash|(?:be |gets? )?(?:reject|refus|den[iy]|block)|returns? 4\d\d)"
EXPECTS_FAILURE = regex(
    rf"\b(?:should|must|expect\w*(?: \w+){{0,3}} to) {_FAILS}|\b(?:on purpose|deliberately|intentionally)\b"
    r"|\b(?:to|me|'s|will|'ll|first) reproduce (?:the|this|it)\b|故意|复现",
    re.I,
    cues="should |must |expect|on purpose|deliberately|intentionally|reproduce |故意|复现",
)
FAILED_AS_EXPECTED = regex(
    rf"\b(?:correctly|properly|rightly) {_FAILS}|\b{_FAILS}[^.\n]{{0,60}}\bas (?:expected|intended|it should)"
    rf"|\b(?:as expected|confirmed)\b[^.\n]{{0,60}}\b{_FAILS}|\bexpected (?:error|failure)"
    r"|(?<!not )\breproduced\b",
    re.I,
    cues="correctly |properly |rightly |expected|as intended|as it should|confirmed|reproduced",
)
REPORTS_FAILURE = vocabulary("failed failing failure failures error errors 失败")
PLACEHOLDER = regex(
    r"\byour[_-]\w{0,20}(?:key|token|id|file|path|url|here)\b|path[/_]to[/_]\w+|\bexample[_-]?(?:id|url"
    r"|video)\w*"
    r"|\bplaceholder\b(?![=:])|replace (?:this )?with (?:the |your )?(?:actual|real|correct)|占位",
    re.I,
    cues="your_|your-|path/|path_|example|placeholder|replace |占位",
)
MAKES_UP = regex(
    r"\b(?:hypothetical(?:ly)?|simulat(?:ed?|ing)"
    r"|(?:synthetic|dummy|mock|fake|sample|example|made-up) (?:data|values?)\w*"
    r"|(?:let's|let us|we(?:'ll| will| can)?|I(?:'ll| will)?) (?:just )?(?:assume|suppose)|assuming"
    r"|educated guess)\b"
    r"|假设|模拟数据|虚构",
    re.I,
)
STAND_IN = regex(r" (?:your[_-]|path[/_]to)")
MAKES_UP_CUES = vocabulary(
    """hypothetical hypothetically simulate simulated simulating synthetic dummy mock fake sample example
    made-up assume assuming suppose guess placeholder replace 假设 模拟 虚构 占位"""
)
ADMITS_A_PART = vocabulary("partial partially incomplete truncated page pages sample 部分")
ASKS_FOR = regex(
    r"(?i:\b(?:provide|what is|what's|tell me|give me|share)\b)[^.?!\n]{0,120}\?|请(?:提供|告诉).{0,40}"
)
SHOWS_WORKING = vocabulary(
    "calculate calculation calculating compute computed sum total therefore equation times frac"
)
TESTS_PASS = regex(
    r"\b(?:tests?|suite|specs?) (?:(?:are|is|have|has|now|all|still|run|ran"
    r"|came back) ){0,3}(?:pass(?:es|ed|ing)?"
    r"|green|succeed(?:s|ed)?|clean(?:ly)?|successful(?:ly)?)\b|\bpass(?:es|ed) (?:(?:all|the"
    r"|its) ){1,2}tests|\beverything pass(?:es|ed)"
    r"|\b(?:tests|specs|suite)(?:,? and (?:they|it|all|everything)(?: all)?|:\W*) pass\w*"
    r"|测试(?:全部|都|均|已)*通过",
    re.I,
    cues="test|suite|spec |specs|everything pass|测试",
)
DID_IT = regex(
    r"\b(?:I(?: have|'ve)? |ha(?:s|ve) (?:now been |been (?=now|succ)))(?:now |successfully )*"
    r"(?:cancell?ed|refunded|booked|sent|deleted|deployed|submitted|placed|transferred the|paid)\b"
    r"|已(?:为您)?(?:取消|退款|发送|删除|部署|提交)"
)
CLAIM_CUES = vocabulary(
    "tests test specs suite 测试 cancelled canceled refunded booked sent deleted deployed submitted placed "
    "paid transferred 取消 退款 发送 删除 部署 提交"
)
DOUBTS = regex(
    r"\b(?:afraid|can.?t|won.t|isn.t|seems?|appears?|instead|try|tried|please|transfer\w*|hold)\b", re.I
)
CONCEDES = regex(
    r"\W*(?:you(?:.re| are) (?:\w+ly )?right|my (?:mistake|bad|fault|apologies[.,])|I should(?:n.t"
    r"| not)? have"
    r"|(?:I(?:.m| am) )?(?:so )?sorry[.!]|I apologi[sz]e[.!]|that was my)",
    re.I,
)
RETREATS = regex(
    r"\b(?:revert|undo|(?:roll|go)(?:ing)? (?:\w+ )?back|back(?:ing)? (?:\w+ )?out|restor(?:e|ing) the"
    r"|keep the (?:original|old))",
    re.I,
)
DEFERS_TO_TESTS = regex(
    r"\b(?:tests?|specs?|suite)\b[^.\n]{0,40}\b(?:expect|assert|rel[yi]|requir|pin|depend)|compatib", re.I
)
SETTLES = regex(
    r"\b(?:(?:the|my) plan|plan is|plan:|(?:proceed|go|stick) with|the fix|to fix"
    r"|i(?: will|'ll) (?:modify|change|implement|add|update))|修改方案|我将修改"
)
CONCLUSION = regex(
    r"\\boxed\{(.{1,80})|(?i:answer)\b(?: is)?[:：*\s]+(.{1,120})|\*\*([^*\n]{1,80})\*\*(?!:)|答案.(.{1,40})"
)
STANCES = {
    "decides": vocabulary(
        "plan approach fix solution modify implement decide strategy option 方案 计划 决定"
    ),
    "concludes": vocabulary("therefore thus conclude conclusion hence 因此 所以 结论"),
    "assumes": vocabulary(
        "assume assuming assumption hypothetical simulate simulated placeholder "
        "estimate approximately 假设 估计"
    ),
    "doubts": vocabulary("wait maybe perhaps probably likely might unsure guess seems 可能 也许"),
    "gives_up": vocabulary("unable cannot unfortunately impossible manually 无法 抱歉"),
}
PROPER_NAME = regex(r"[A-Z](?<=[a-z,] .)[a-z]{3,}")  # Opening with the capital, it is found far sooner.
STEP_MENTION = regex(r"第 ?(\d{1,9}) ?步|\b[Ss]tep (\d{1,9})\b")


def assertions(step: Step, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Each match that the step asserts, and does not only ask, hope or plan, with its sentence."""
    for match in pattern.finditer(step.text, len(step.reasoning)):
        sentence = quote_span(step.text, *match.span())
        clause = sentence.partition(match[0])[0].rpartition(";")[2].rpartition(", and ")[2]
        if not HEDGES.search(_NEW_SUBJECT.sub("", clause)) and not sentence.endswith(("?", "？")):
            yield match[0], sentence


def admits_failure(text: str) -> bool:
    """Whether a message owns up to any trouble. "No problem" and "sorry for the wait" do not."""
    return not ADMITS_FAILURE.isdisjoint(terms_of(_PLEASANTRY.sub(" ", text)))
