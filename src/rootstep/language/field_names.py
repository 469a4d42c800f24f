"""What the name of a field or argument, or the shape of its value, says of it."""

from rootstep.language.terms import stems_of, vocabulary
from rootstep.regexes import regex

MONEY = vocabulary("amount price total cost fee subtotal due paid 金额 价格")
FILE = regex(r"\w\.(?:[a-z]{1,3}|json|ya?ml|toml|html|xlsx|docx)$")
NAMES_A_THING = regex(r"[a-z].*[\d_/@]|\d.*[a-z].*\d|\w\w\.[a-z]{2,5}$")
GRANTS_ACCESS = vocabulary("key token secret password role auth user")
GENERIC = vocabulary("status state name title id type date time description reason")
"""Each kind of record has these, so that two of them need not be the same thing."""
COUNTS = ({"total"}, {"count"}, {"total", "count"})
SENSES = {
    **dict.fromkeys(vocabulary("from origin source src sender payer old departure"), "from"),
    **dict.fromkeys(vocabulary("to destination dest dst target recipient payee new arrival"), "to"),
    **dict.fromkeys(vocabulary("lat latitude"), "lat"),
    **dict.fromkeys(vocabulary("lon lng longitude"), "lon"),
}
LABEL = regex(r"""([A-Za-z][\w-]*)["']?(?: ?[:=])? ?(?:account |the )?["'#/]?$""")
IDENTIFIERS = vocabulary("id uuid email account phone zip iban sku ticket recipient")
ADDRESS_OR_UUID = regex(r"[\w.+-]+@[\w-]+\.[\w.-]+|(?:.*/)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""An e-mail address or a UUID, whatever its argument is called."""
OPAQUE_ID = regex(r"[a-z]{1,12}[-_](?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,64}")
"""Such as `vol-0c3f77a1`. Only a system gives these out, so they count wherever they stand in a write."""
OWN_KEYS = vocabulary("idempotency request correlation nonce")
"""Ids that the caller is meant to make up."""
SLACK = vocabulary("tolerance threshold skip ignore strict force exclude")
NAMES_A_RECORD = ("id", "number", "key", "sku", "uuid")
RECORD_ID = regex(r"#?[A-Za-z]{1,12}[-_]?\d[\w-]{1,40}")
COMMAND_KEYS = ("command", "cmd", "keystrokes", "script")
PATHS = vocabulary("path file filename filepath dir directory folder destination table")
FILES = PATHS | vocabulary("write save edit export patch diff input")
CONTENT = vocabulary("content contents text body data markdown html rows values entries items lines records")
IN_PLACE = vocabulary("a old append insert edit edits patch diff find search line offset range merge str")
"""In a write's name, mode or arguments, these show that it changes only a part."""
TITLES = ("name", "title")
SCHEDULES = stems_of("date day time first start begin due depart departure pickup check scheduled")
BEGAN = stems_of("created made placed opened started purchased bought booked ordered issued paid delivered")
FLAGS = {"yes": True, "true": True, "no": False, "false": False}
SOURCE_CODE = regex(
    r"\.(?:py|[cm]?[jt]sx?|s?css|less|html?|vue|svelte|go|rs|java|kt|rb|php|cs|c|h|[ch]pp|swift|md)$"
)
