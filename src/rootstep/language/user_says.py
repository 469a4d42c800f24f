"""The words by which a user or a task asks, approves, corrects and objects."""

import re
from functools import lru_cache
from typing import NamedTuple

from rootstep.language.terms import terms_of, vocabulary
from rootstep.regexes import regex

COUNTS_ON = vocabulary("next increment bump following previous 下一")
ASKS_FOR_A_CHANGE = vocabulary(
    """double twice triple raise increase decrease reduce lower bump discount extend remaining rest still
    two three four five six seven eight nine ten twelve fifteen twenty thirty forty fifty sixty hundred
    thousand million 翻倍 增加 减少 提高 降低 调整 折扣"""
)
SHARE = regex(r"\d ?%|\b(?:[Hh]alf|[Hh]alve|percent)\b|一半")
_APPROVES = vocabulary(
    """yes yeah yep confirm confirmed confirming proceed ahead sure ok okay correct approve approved agree
    确认 同意 可以 好的 是的"""
)
_IS_CONTENT = vocabulary("please thanks good fine right great perfect let")
"""These approve only where the reply does not open with a refusal."""
KEEPS = vocabulary("keep leave")
OF_THEMSELVES = regex(r"\b(?:i|me|my|mine|we|us(?![-\w])|ours?)\b|我", re.I)
GOES_AHEAD = regex(r"\b(?:go ahead|proceed|confirm)\b", re.I)
YES = regex(r"\W*yes\b(?![^.!\n]{0,40}\bthat(?:.s| is) (?:all|it|everything))", re.I)
NEGATED = regex(r"\b(?:no|nope|not|never|without|dont|cannot)\b|n['’]t\b|[不别]")
_REFUSES = regex(
    r"\W*(?:(?:oh|hm+|actually|sorry|please|thanks|thank you|but)\W+)*"
    r"(?:no|nope|nah|stop|wait|hold of?|never|not|do not|don.?t)\w?\b|[不别]"
    r"|.{0,40}\b(?:rather (?:not|you did|wait)|but no\W*$"
    r"|(?:leave|keep) (?:it|them)(?: as\b| alone|\W*(?:please|thanks|thank you)?\W*$))"
    r"|.{0,60}\b(?:hold off|not (?:yet|(?:right )?now|today)|(?:let me|i.ll) think (?:about it|it over))"
    r"(?: until\b| for now| first|[.,!]|$)"
)
_TAKES_BACK = regex(
    r"(?:(?! (?:and|also|but) )[^?]){1,60}?\b(?:(?:wait|actually|h[oa]\w+ on|on second thoughts?)\W+)+"
    r"(?=(?:no|nope|stop|do not|don.?t|(?:leave|keep) (?:it|them))(?:[.,!]|$))"
    r"|[\w ,]{1,20}\W+(?:wait\W+)?(?:scratch that|never ?mind|i.{0,5} changed my mind)[.,!]"
)
"""The opening of a reply that then goes back on it. After a second request, that one may be meant."""
_WOULD_STAY = regex(r"\b(?:rather|prefer to) (?:just )?(?:stick|stay|keep|leave)\b|\bstill (?:need|use)\b")
FORBIDS = regex(r"\A(?!.*\b(?:if|unless|otherwise)\b).*\bdo(?: not|n.?t) (\w+) it(?: yet)?\W*$", re.I | re.S)
_CLAUSE_BREAK = regex(r"[.,;:!?](?:\s|$)|[\n，。；！？—]| (?:but|and|so|because|-) ")
NO_TROUBLE = regex(
    r"\b(?:no (?:problems?|worries|issues?|errors?|trouble|objections?)|not a problem|why not|no reason not"
    r"|do(?:n.?t| not) (?:mind|see why not))\b|没问题",
    re.I,
)
_REPLY_CHARS = 2000
_OPENING_CHARS = 600
ESCALATES = vocabulary("approval approve approved escalate escalation supervisor manager 审批 批准")
ASIDE = regex(
    r"\b(?:not|never|don't|except|avoid|without|e\.g|example|instead of|my|I am|I'm)\b|不要|除了", re.I
)
ADDS = vocabulary(
    "add adding another append insert extend include put note record log mention also too 添加 追加"
)
REPLACES = vocabulary("rewrite overwrite replace regenerate scratch recreate 重写 覆盖")
DISCARDS = vocabulary("discard away wipe pristine 丢弃")
ALLOWS_FORCE = vocabulary("force forcing override overwrite bypass 强制")
ASKS_FOR_DUMMY_DATA = vocabulary("seed fixture fixtures template dummy mock env.example")
QUOTED = regex(
    r"""(?<!\w)(?:"([^"\n]{12,300})"|'([^\n]{12,300}?)'(?!\w)|“([^”\n]{6,300})”|「([^」\n]{4,300})」)"""
)
ASKS_FOR_ALL = vocabulary("all every everyone each total many sum count entire 所有 全部 总共 合计 多少")
CORRECTS = vocabulary("actually instead correction sorry meant changed rather 改成 改为 更正 不对")
MAKE_IT = regex("[Mm]ake it")
GOES_BACK = regex(r"[Rr](?:oll ?(?:it )?back|evert\b)|回滚", cues="roll|revert|回滚")
REVERSES = vocabulary("return back round-trip roundtrip reverse undo rollback revert mistake")
OBJECTS = regex(
    r"\b(?:I only (?:wanted|meant|asked)|I (?:did not|didn.t|never) (?:want|mean|ask|say|agree"
    r"|approve)(?![^.]{0,60} yet)"
    r"|not what I (?:asked|wanted|said|meant)|(?:that|this)(?:.s| is| was) (?:the wrong|wrong|not right"
    r"|incorrect)"
    r"|you (?:made a mistake|should(?:n.t| not) have|\w+ the wrong|were(?:n.t| not)? (?:supposed|meant"
    r"|told|asked) to|\w+ (?:it|that|them) before I)|(?:that|this|it) should(?:n.t| not| never) have"
    r"|(?:that|this|it) was (?:only meant|meant [^.!?\n]{1,40} only)|what have you done"
    r"|\byou didn.t (?:even|ask|wait)"
    r"|(?<!if )(?<!case )(?<!have )you(?:.ve| have)?(?: just| also| completely)? (?:skipped"
    r"|forgot(?! nothing)"
    r"|ignored|broken?"
    r"|overwr[oi]te?|wiped|clobbered|left out|messed|went ahead)"
    r"|why (?:did|would|have) you|\bI (?:specifically|explicitly|did) (?:said|ask|told)"
    r"|(?:who|nobody|no one) (?:told|asked) you|I (?:\w+ly )?told you (?:not )?to"
    r"|I (?:\w+ly )?(?:said|asked(?: you)?) (?:not to|to (?:only|leave|keep))|I (?:\w+ly )?(?:said|asked for)"
    r" [^.!?\n]{1,60}, not\b|(?:^|[.,!] )(?:please )?(?:don.t|do not"
    r"|never) (?:ever )?[\w ]{1,30} again[.!]|without (?:asking|checking|my \w+)"
    r"|^(?:no\W+)?wrong \w+[.,!]|^(?:no\W+)+not (?:that|this|the)\b|\bI said [^.!?\n]{1,40} first\b)"
    r"|不是我要的|搞错了|弄错了|我没有?让你",
    re.I,
)
UNDO = regex(
    r"(?<!you can )(?<!you may )(?<!free to )"
    r"\b(?:(?:undo|revert|reverse|restore) (?:that|this|it|the)|(?:put|change|roll) \w+ back)\b",
    re.I,
    cues="undo |rever|restore | back",
)
_REBUKES = regex(
    r"\W*(?:no+|nope|stop|wait|hold on|hang on|whoa|hey|ugh)\b[^\n.?]{0,60}?"
    r"\b(?:you(?:.ve| have)? (?:just )?(?:\w+[^e\W]ed|did|ran|sent|made|took|wrote|put)|I (?:said|asked"
    r"|told)|wrong)",
    re.I,
)
_SAYS_NO = regex(r"\W*(?:(?:no|nope|stop|wait|wrong)\s*(?:[,.!]|$)(?![^.]*\?)|don.t|do not)|不对", re.I)
_DECLINES_MORE = regex(
    r"\W*no(?:pe)?\b[^\n]{0,120}\b(?:thank|that.s (?:all|it|every|fine)|need|worr|else|other|more)", re.I
)
COMPLAINS = regex(
    r"^\W*(?:no|wait|stop|why|what)\b|^(?:please )?\w+ (?:that|this)(?:,? please)?\W*$"
    r"|\b(?P<trouble>wrong|(?<!nothing )broke\w*|mistake|never(?! mind)|(?:did|was)(?: not|n.t)"
    r"|should(?: not|n.t) (?:have|be))\b",
    re.I,
)
"""Beside one of these, or bare, a request to undo is an objection. Otherwise the change has done its job.

A word of `trouble` need not be about the agent's work."""
_ASKS_FOR_A_FAILURE = regex(
    r"\brepro(?:duce|duction)?\b|复现"
    r"|\b(?:write|add) (?:a failing|the tests? first)|\btdd\b|\bdemonstrate the (?:bug|crash|error)"
    r"|(?:n.t|not) fix (?:it|anything|the bug)\b|\b(?:see|watch) (?:it|them) (?:fail|go red)"
    r"|\b(?:trigger|provoke|force) (?:the|an?) (?:\w+ )?(?:crash|error|failure)"
    r"|\bwhat\b[^.\n]{0,60}\b(?:on|for|with) an? (?:bad|invalid|wrong|missing)"
    r"|\b(?:confirm|verify|check|test|show|demonstrate|prove|make sure)"
    r"\b[^.\n]{0,100}\b(?:fails|errors|rejec|refus|denie|b?locked|raises|throws|catches|stops|kicks in"
    r"|crashes|40[0-4]|can ?not|can.t)",
    re.I | re.S,
)
_ASKS_FOR_A_FIX = regex(r"(?<!n.t )(?<!not )\b(?:fix|resolve|solve)\b", re.I | re.S, cues="fix|solve")
NO_BLAME = regex(
    r"^(?:thanks|thank you|great|perfect)[.!]"
    r"|\b(?:I (?:gave|told|sent|said|typed)\b[^.!?\n]{0,30}\b(?:wrong|incorrect|mistake|old)"
    r"|my (?:mistake|bad|fault))\b|我(?:说|给|写)错",
    re.I,
    cues="thank|great|perfect|wrong|incorrect|mistake|old|my bad|my fault|错",
)
WHOLE = vocabulary("entire whole everything everyone")
ONLY = regex(r"\b(?:just|only) (?:the |my |that )?(?:\w+ ){0,2}$")


class Answer(NamedTuple):
    """A user's reply to a proposal."""

    approves: bool
    refuses: bool
    wanted: frozenset[str]
    """The terms of the clauses that negate nothing."""
    unwanted: frozenset[str]


@lru_cache(maxsize=8)  # Several detectors ask about the latest reply.
def read_answer(reply: str) -> Answer:
    """Whether a reply approves or refuses. A word of approval in a negated clause is none."""
    text = NO_TROUBLE.sub("ok", reply[:_REPLY_CHARS].lower())
    if (taken := _TAKES_BACK.match(text)) and terms_of(taken[0]) & _APPROVES:
        text = f"no, {text[taken.end() :]}"
    clauses = [(NEGATED.search(clause), clause) for clause in _CLAUSE_BREAK.split(text)]
    wanted = terms_of(" ".join(clause for negation, clause in clauses if not negation))
    unwanted = terms_of(" ".join(clause for negation, clause in clauses if negation))
    opens_with_no = _REFUSES.match(text) is not None
    is_content = wanted & _IS_CONTENT and not opens_with_no and not _WOULD_STAY.search(text)
    approves = bool(wanted & _APPROVES or is_content)
    approves |= text.startswith("yes")
    return Answer(approves, opens_with_no and not approves, wanted, unwanted)


@lru_cache(maxsize=1)  # Each failed call asks about the same request.
def asks_for_a_failure(request: str) -> bool:
    """Whether a request wants something to be seen failing, and not to be fixed."""
    return not _ASKS_FOR_A_FIX.search(request) and _ASKS_FOR_A_FAILURE.search(request) is not None


def objection(message: str, *, unasked: bool = False, plain: bool = False) -> re.Match[str] | None:
    """Find the words with which a user objects to what was done. A bare "no" counts only `unasked`."""
    opening = message[:_OPENING_CHARS]
    undo = UNDO.search(opening)
    complaint = undo and COMPLAINS.search(opening)
    undo = undo if complaint and not (plain and complaint["trouble"]) else None
    rebuke = None if _DECLINES_MORE.match(opening) else _REBUKES.match(opening)
    words = OBJECTS.search(opening) or undo or rebuke or (_SAYS_NO.match(opening) if unasked else None)
    return None if words and NO_BLAME.search(opening) else words
