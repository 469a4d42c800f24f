"""How sums, prices and units are written."""

import re

from rootstep.language.terms import vocabulary
from rootstep.regexes import regex

PRICE = regex(r"[$€£¥](\d[\d,]{0,20}+(?:\.\d+)?)(?![\w%])")
SMALL_UNITS = vocabulary("cents ms millis milliseconds bytes minor")
CURRENCIES = tuple("$€£¥")
YEAR = regex(r"(?:19|20)\d\d")
DECIMAL_COMMA = regex(r"""(?<![\w,.\[(])\d{1,6},\d{1,2}(?![\w,.\])])""")
_AMOUNT = r"[$¥€£]?\d[\d,]{0,20}+(?:\.\d+)?+"
EQUATION = regex(rf"({_AMOUNT}(?: [-−–+*/×÷x] {_AMOUNT}){{1,20}}+) = \**[-−–]?({_AMOUNT})")
MATHS_BEFORE = regex(
    r"(?:[\d)\]}a-zA-Z%] ?[-−–+*/×÷^·] ?| x |[\w.,:^_{\\/-]|\\(?:times|cdot|div) |\d |[)}] )$"
)
MATHS_AFTER = regex(r"\**(?: ?[-−–+*/×÷^·] ?[\d($\\]| x |[a-zA-Z(\\{:^]| \d| ?\\| \(?mod| remainder| R)")
TOTALS = vocabulary("total totals totalling totaling sum altogether 合计 总计 总额 一共 总共")
TOTAL = regex(rf"(?:{'|'.join(sorted(TOTALS))})[^\d\n]{{0,30}}?({_AMOUNT})", re.I)
DASH_BEFORE_PRICE = regex(r"\d+ [-–] [$¥€£]")
_KINDS = (
    ("cent cents 分", "usd eur gbp cny dollar dollars euro euros $ € £ 元"),
    (
        "ms millis milliseconds 毫秒",
        "s sec secs second seconds 秒",
        "min mins minute minutes 分钟",
        "hour hours 小时",
        "day days 天",
    ),
    ("byte bytes", "kb", "mb mib", "gb gib"),
    ("mg", "g gram grams 克", "kg kilograms 千克 公斤", "lb lbs pounds", "tonnes tons 吨"),
    ("mm", "cm", "meters metres 米", "km kilometers kilometres 公里", "miles", "feet ft", "inches"),
    ("celsius °c c", "fahrenheit °f f"),
)
UNITS = {
    word: (kind, unit)
    for kind, units in enumerate(_KINDS)
    for unit, words in enumerate(units)
    for word in words.split()
}
UNIT_AFTER = regex(r"""["']? ?(°?[A-Za-z]{1,12}|毫秒|分钟|小时|千克|公[斤里]|[^\x00-\x7f])""")
_SPELT_OUT = frozenset(word for word in UNITS if word.endswith("s") and len(word) > 4)
STATED_UNIT = regex(rf"\bin ({'|'.join(sorted(_SPELT_OUT))})\b|以(分|元|毫秒|秒|克|千克)为单位")
STATED_UNIT_CUES = _SPELT_OUT | {"单位"}
