"""The words with which a run ends badly: a call that is only text, a promise, a framework's stock reply."""

import re

from rootstep.language.terms import vocabulary
from rootstep.regexes import regex

CALL_AS_TEXT = regex(
    r"(?<!`)(?:<(?:\w+:)?(?:tool[_ ]?(?:calls?|use|code)|function(?:_calls?|=\w+)|invoke)\b"
    r"|<[|\uff5c](?:tool.call|python_tag)|\[TOOL_(?:CALLS?|REQUEST)\]|\bto=(?:functions\.|\w+_)\w+)"
    r"|```tool_(?:code|call)"
    r"|^\W{0,4}(?:Action|Tool|Function)\W{1,5}[\w.-]+\W{0,3}\n\W{0,4}(?:\w+ )?(?:Input|Arg\w+"
    r"|Param\w+)\W{0,2}:"
    r"|^\W{0,2}(?:(?:Tool|Function)[ _]call|Call(?:ing|ed)(?: tool| function)?"
    r"|Action): ?[\w.-]+ ?(?:[(\[{]|with)"
    r"""|["'](?:name|tool(?:_name)?|function|action|recipient_name)["']: ?["'][\w.-]+["'],\s{0,20}"""
    r"""["'](?:\w+_)?(?:arguments|args|parameters|params|input)["']:"""
    r"""|^\{\s{0,9}["'](?:arguments|args|parameters)["']: ?\{""",
    re.I | re.M,
)
BARE_CALL = regex(
    r"(?:^[`\[ ]{0,3}(?:\w+\(?\w*\.|<\w+>|(?i:call(?:ing)?)[: ] ?|\[[\w ]+\] )?|\{\"\w+\": ?\")"
    r"([a-z]+(?:_\w+|[A-Z]\w+))(?:\((?:\w+ ?= ?|\{|[\"'])|(?: with|</\w+>)? ?\{| \w+=|\", ?\")"
    r"|^<(\w+_\w+)>\s{0,9}<\w+>",
    re.M,
)
"""Code and markup look the same, so it takes a tool's name or the run's own ids."""
RESULT_AS_TEXT = regex(
    r"(?<!`)<(?:(?:tool|function)[_ ]?(?:res(?:ult|ponse)|output)s?|observation)\b[^>\n]{0,80}>"
    r"|^\W{0,4}(?:Observation|(?:Tool |Function |API )?(?:Result|Output|Response|Returned)(?: \w+ \w+)?)"
    r"\W{0,2}[:\]]|\[TOOL_RESULTS?\]|^<result>|^RESULT ",
    re.I | re.M,
    cues="result|response|output|observation|returned",
)
ASKS_FOR_TEXT = vocabulary("example examples sample syntax schema json payload snippet template 示例")
"""A request with one of these may want to see a call, and not to have it made."""
PROMISE = regex(
    r"(?:\b(?:I|we)(?:['\u2019]ll| will| shall|(?:['\u2019](?:m|re)| am| are)(?: now)? (?:going|about) to)"
    r"|\blet(?: me|['\u2019]s)|\bnext(?: step)?,? (?:is|I need) to|\bnow,? I (?:\w+ )?need to"
    r"|(?:^|[,;] |\bI(?:['\u2019]m| am) )(?:proceeding|going ahead|starting|moving on) (?:to|with)(?: the)?"
    r"|\b(?:next up|on it)[:,]|\b(?:moment|hold|hold on|wait|second) while I)"
    r" (?:(?:now|just|also|first|then|next|quickly|go ahead and|proceed (?:to|with)|try to) ){0,3}(\w+)"
    r"|(?:^|[,;\u2014] ?)(?:now,? |I(?:['\u2019]m| am) now )(\w+ing)\b"
    r"|(?:^|[,;\u2014] ?|\bnext(?: step)?: |\bI(?:['\u2019]m| am) )"
    r"(\w+ing) [^\n]{0,120}\b(?:now|next|right away)\W*$"
    r"|(?:我(?:现在|马上|这就|将|来)|让我|接下来我?)(\w\w)",
    re.I,
)
NO_DEED = vocabulary(
    """be know wait await stand stay stop pause hold leave let keep remember avoid not never no need have hope
    assume say summarize summarise recap conclude see miss always end consider bear note everything nothing
    waiting awaiting working passing"""
)
NOT_YET = regex(
    r"[?？]|\b(?:if|once|when(?:ever)?|unless|until|after you|as soon as|should you|from (?:now|here)|future"
    r"|next (?:time|week)|going forward|tomorrow|later|let me know|(?:please )?(?:confirm|reply"
    r"|tell me) (?:and|so)"
    r"|please (?!hold|wait|stand|bear|give me a))\b|如果|以后"
    # An order to the user: "Close it and I'll go on".
    r"|^(?:just )?(?!(?:\w+(?:ed|ing)|found|got|made|ran|now|so)\b)\w+ (?:it|them|me|us|the|your|an?|one)\b"
    r"[^\n]{0,80}\b(?:and|then) (?:I|we)\b",
    re.I,
)
"""The deed waits for the user, or for another day."""
FILLER = regex(
    r"\W*(?:I.{0,4} (?:let you know|report back|update you)|.{0,50}\b(?:shortly|in a moment)|please"
    r"|just|one|give me|hold|hang|stand"
    r"|bear|this (?:may|will|should)|请稍).{0,50}",
    re.I,
)
SENTENCE_END = regex(r"(?<=[.!?])\s+|(?<=[。！])|\n+(?![-*\d])")
_STEPS = (
    r"(?:steps?|actions|iter(?:ations?)?|turns?|rounds?|loops?|recursion|(?:tool|model)[ _-]calls?|requests?)"
)
STEP_LIMIT = regex(
    rf"\bneeds? more {_STEPS}|\b(?:ran|run) out of {_STEPS}|\btoo many (?!requests){_STEPS}|\bLimitsExceeded"
    rf"|\b(?:exceeded|stopped after) \d+ {_STEPS}|error_max_turns|最大(?:步数|迭代|轮)"
    r"|\A(?!.*not (?:\w+ )?(?:reach|hit|exceed))"
    r"(?=.*(?:reach|exceed|\bhit\b|stop|exhaust|unable|fail|without|could ?n|halt|ended|terminat|used up)).*"
    rf"(?:(?:max\w*?|allowed|allotted|limit on|number of|within \d+)[ _-]?(?:\w+[ _]){{0,3}}{_STEPS}"
    rf"|{_STEPS}[ _](?:limit|budget|cap))",
    re.I | re.S,
)
PROVIDER_ERROR = regex(
    r"\W{0,3}(?:(?:API|LLM|Model|Provider)[ \w]{0,16}(?:error|failed)|Error(?: code)?: ?[45]\d\d"
    r"|Error (?:calling|from|in|while) \w*\W?(?:LLM|model|provider|generating)|[\w.]*[a-z](?-i:Error"
    r"|Exception):|The (?:model|provider) is \w* ?(?:overloaded|unavailable)|stream (?:error|disconnected))",
    re.I,
)
NO_WORDS = regex(r"[\s.(\[\"]*(?:no content|empty(?: response)?|<\|\w+\|>|null)?[\s)\]\"]*", re.I)
