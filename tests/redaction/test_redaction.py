import json
import random
import re
import string
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootstep.errors import RootstepError
from rootstep.model import Call, Capture, Failure, Gap, Receipt, Result, Run, Step
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import RedactionSettings
from tests.runs import act, result, run, say, user

DEFAULT = RedactionSettings()
RANDOM = "Zq7" + "x9Kd2Lm4Np" * 4
HEX = "9f8e7d6c5b4a3928" * 2
KEY = "sk-proj-" + RANDOM
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM[::-1]}\n-----END RSA PRIVATE KEY-----"

# The text around each secret, the secret, and its kind.
PLANTED = [
    ("use {} for this", KEY, "api-key"),
    ("密钥{}可用", "sk-ant-api03-" + RANDOM, "api-key"),
    ("\x1b[32m{}\x1b[0m", "AKIA" + "QWERTYUIOP123456", "api-key"),
    ("https://maps.test/v1?key={}&q=1", "AIza" + RANDOM[:35], "api-key"),
    ("stripe\n{}", "sk_live_" + RANDOM[:24], "api-key"),
    ("git push https://{}@host.test/a.git", "ghp_" + RANDOM[:36], "token"),
    ("slack {}.", "xoxb-" + "1234-5678-abcdEFGH", "token"),
    ("got {} back", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "token"),
    ("-H 'Authorization: Bearer {}' url", "a1b2c3d4e5f6", "token"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz", "token"),
    ("Cookie: {}\nHost: a", "theme=dark; sid=9f8e7d6c5b4a", "token"),
    ("cat id_rsa\n{}\ndone", PEM, "private-key"),
    ("{} [cut]", PEM[:60], "private-key"),
    ("postgres://app:{}@db.test:5432/main", "s3cr3t!", "password"),
    ("redis://:{}@cache.test", "p@ss:w0rd", "password"),
    ("https://app:{}@db.test", "pa/ss+w0rd", "password"),
    ("user=bob, password={}, port=1", "swordfish", "password"),
    ("DB_PASSWORD={}", "super_secret", "password"),
    ("Password: {}", "Summer.Rain2024", "password"),
    ("refresh_token={}", "abcdefghij", "token"),
    ("amqp://guest:{}@queue.test", "guest", "password"),
    ("login password={} user=bob", "hunter2", "password"),
    ("login password={} user=bob", "swordfish", "password"),
    ("export DB_PASSWORD={}\n", "mysecretpassword", "password"),
    ("PGPASSWORD='{}' psql", "two words", "password"),
    ("db:\n  password: {}\n  port: 5432", "swordfish", "password"),
    ("[db]\npassword = {}\n", "swordfish", "password"),
    ("password: {}", "Tr0ub4dor&3", "password"),
    ("**Password:** {}", "hunter2", "password"),
    ("Server=a;Pwd={};Database=b", "Xy!9zzzz", "password"),
    ("my password is {}.", "hunter2", "password"),
    ("数据库密码：{}，请连接", "Zx81kkq0", "password"),
    ("connect(user='a', password=\"{}\")", "letmein", "password"),
    ('env["API_KEY"] = "{}"', "abcd1234efgh", "api-key"),
    ("x-api-key: {}", "0123456789abcdef0123456789abcdef", "api-key"),
    ("aws_secret_access_key = {}", "wJalr/K7MDENG+bPxRfi" * 2, "api-key"),
    ("/cb?access_token={}&state=7", "abc123xyz456", "token"),
    ("client_secret: {}", "9f8e7d6c5b4a", "secret"),
    ('{{"user": "a", "password": "{}"}}', 'a\\"b c', "password"),
    ('{{"body": "{{\\"apiKey\\": \\"{}\\"}}"}}', "abcd1234efgh", "api-key"),
    ("{{'password': '{}'}}", "letmein", "password"),
    ("- name: DB_PASSWORD\n  value: {}\n", "hunter2", "password"),
    ("deploy --api-key {} --fast", "abcd1234efgh", "api-key"),
    ("deploy --password={}", "hunter2", "password"),
    ("curl -s -u bob:{} https://a.test", "hunter2", "password"),
    ("mysql -u root -p{} shop", "hunter2", "password"),
    ("AZURE_OPENAI_KEY={}", HEX, "api-key"),
    ('SEARCH_KEY: "{}"', RANDOM, "api-key"),
    ("MAIL_KEY={}", "123e4567-e89b-12d3-a456-426614174000", "api-key"),
    ("x-functions-key: {}", RANDOM[:20] + "/" + RANDOM[:21] + "==", "api-key"),
    ('{{"openaiKey": "{}"}}', HEX, "api-key"),
    ("https://api.test/v1?key={}&q=1", HEX, "api-key"),
    ("see https://api.test/v1?q=1&key={}.", HEX, "api-key"),
    ('{{"api_keys": ["unset", "{}"]}}', "k1a2b3c4d5e6", "api-key"),
    ("api_keys:\n  - 'first'\n  - {}\nport: 1", "k1a2b3c4d5e6", "api-key"),
    ('{{"user": "a", "pass": "{}"}}', "hunter2", "password"),
    ("user: a\npass: {}", "Zx81kqp0", "password"),
    ("/login?user=a&pass={}", "Zx81kqp0", "password"),
    ("<password>{}</password>", "Qw3rty!9zz", "password"),
    ('<ws:Password Type="text">\n  {}\n</ws:Password>', "swordfish", "password"),
    ("<apiKey><![CDATA[{}]]></apiKey>", "abcd1234efgh", "api-key"),
    ('<add key="DbPassword" value="{}"/>', "swordfish", "password"),
    ('["mysql", "--password", "{}", "shop"]', "swordfish", "password"),
    ("run(['mysql', '-u', 'root', '-p{}'])", "hunter2", "password"),
    ('["curl","-u","bob:{}"]', "hunter2", "password"),
    ("[('Accept', 'a'), (b'X-Api-Key', b'{}')]", "q9w8e7r6t5y4", "api-key"),
    ('[\n  "password",\n  "{}"\n]', "Zx81kqp0", "password"),
]

ORDINARY = [
    "order #W2378156 for sara_doe_496, card credit_card_9513926",
    "123e4567-e89b-12d3-a456-426614174000 at commit 5fac0c1d9e8b7a6f5e4d3c2b1a09f8e7d6c5b4a3",
    "call_Zq7x9Kd2Lm4Npx9Kd2Lm4Np toolu_01A09q90qw90lq917835lq9",
    "max_tokens=100, input_tokens: 123456789, key=value, sort_key=created_at",
    "token = get_token()",
    "token = tokens[0]",
    "def login(user, password=None, api_key: str = None, token: Optional[str] = None):",
    "connect(password=password, token=self.token, api_key=api_key, secret=client_secret)",
    "    password = candidate\n    self.secret = generated",
    "password = os.environ['DB_PASSWORD']",
    "PASSWORD=$DB_PASSWORD API_KEY=${KEY} TOKEN=<your token> SECRET=******",
    r'{"password": "\u2022\u2022\u2022\u2022"}',
    "postgres://app:${PASSWORD}@db.test and http://localhost:8080/a@b",
    "if password == other_value: pass",
    "password: required",
    "    sas_token: SignedAccessConfig\nuser, password = credentials",
    "login(password=password1, token=Config.TOKEN); f({ password: userPassword })",
    "The password is incorrect. Enter password: then press return",
    '{"password": "This field is required.", "next_page_token": "CiAKGjBpNDd2", "token": "hello"}',
    "Bearer authentication needs a token; task-0123456789abcdef0123; sk-learn-compatible-estimator",
    "PWD=/home/app OLDPWD=/srv bypass=enabled has_password=abc123",
    "docker login --password-stdin; mkdir -p build; docker run -u 1000:1000 app",
    "write to sara@example.com",
    f"primary_key=id sort_key=name SORT_KEY=created_at_descending CACHE_KEY={HEX} file_key={HEX}",
    f'{{"Bucket": "b", "Key": "{HEX}", "idempotency_key": "{HEX}"}} S3_KEY={HEX} --key {HEX}',
    f"/get?key=uploads/{HEX} /get?key={HEX}.png /get?key=quarterly-report-2024 REPORT_KEY=2024/q1/{HEX}",
    '{"pass": true} {"pass": "passed"} {"pass": 12345} {"pass": "round_2"} bypass=abc123 compass: N12345',
    "--- PASS: Login2FA (0.00s)\nPASS: utf8mb4\nin a later pass: utf8mb4",
    "usage: login <user> <password> </dev/null; <password>${DB_PASSWORD}</password> <token>word</token>",
    """["password", "email"] ("token", "expires_at") ["X-Api-Key", "Content-Type"] ["secret", "a1b2.txt"]""",
    """option("--password", "-p") option("--api-key", "api_key") ["mysql", "-p", "shop"]""",
    '{"secrets": ["db-password"], "type": "password", "x1y2z3": 1}',
]


@pytest.mark.parametrize(("around", "secret", "kind"), PLANTED)
def test_only_the_secret_is_replaced(around, secret, kind):
    redacted = redact_run(run(say(around.format(secret))), DEFAULT)
    assert redacted.steps[0].text == around.format(f"[{kind}#1]")
    assert redact_run(redacted, DEFAULT) is redacted


@pytest.mark.parametrize(("around", "secret", "kind"), PLANTED)
def test_a_secret_is_found_in_json_inside_a_string(around, secret, kind):
    redacted = redact_run(run(say(json.dumps({"out": around.format(secret)}, ensure_ascii=False))), DEFAULT)
    assert json.loads(redacted.steps[0].text) == {"out": around.format(f"[{kind}#1]")}


@pytest.mark.parametrize("text", ORDINARY)
def test_identifiers_and_code_stay(text):
    plain = run(say(text))
    assert redact_run(plain, DEFAULT) is plain


def red(text):
    return redact_run(run(say(text)), DEFAULT).steps[0].text


def planted(line, chance):
    """The line with a random secret in its place, and the secret. A harmless line has none."""
    line = line.replace("↵", "\n")
    if code := re.search(r"§(\d+)", line):
        return line.replace("§", ""), code[1]
    secret = "".join(chance.choices(string.ascii_letters + string.digits, k=14 if "§" in line else 36))
    text = re.sub("[§¤]", secret, line)
    return text, secret if text != line else None


def test_ordinary_places_are_found_and_their_look_alikes_stay():
    lines = Path(__file__).with_name("places.txt").read_text("utf-8").splitlines()
    chance = random.Random(0)
    cases = [planted(line, chance) for line in lines if not line.startswith("# ")]
    for wrap in (str, lambda text: json.dumps({"out": text}, ensure_ascii=False)):
        assert [text for text, secret in cases if not secret and red(wrap(text)) != wrap(text)] == []
        through = [text for text, secret in cases if secret and secret in red(wrap(text))]
        # Now and then, random characters read like words.
        assert len(through) <= 2, through


def test_the_shared_places_are_found(shared):
    for line in (shared / "cases/secrets.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        secret = case.get("secret") or (RANDOM * 3)[: case.get("length", 16)]
        text = case["text"].replace("{secret}", secret)
        assert red(text) == text if case.get("harmless") else secret not in red(text)


def test_json_fields_are_judged_by_their_name():
    arguments = {
        "db": {"password": "abc", "port": 5432, "admin_password": 123456},
        "env": [{"value": "t0ps3cret", "name": "CLIENT_SECRET"}],
        "api_keys": ["abcd1234"],
        "max_tokens": 100000,
        "secret": None,
        "Authorization": "Token abc123def",
        KEY: "as a key",
    }
    assert redact_run(run(act("deploy", **arguments)), DEFAULT).steps[0].calls[0].arguments == {
        "db": {"password": "[password#1]", "port": 5432, "admin_password": "[password#2]"},
        "env": [{"value": "[secret#1]", "name": "CLIENT_SECRET"}],
        "api_keys": ["[api-key#2]"],
        "max_tokens": 100000,
        "secret": None,
        "Authorization": "Token [token#1]",
        "[api-key#1]": "as a key",
    }


@pytest.mark.parametrize(
    ("items", "secret"),
    [
        (["mysql", "--password", "{}", "shop"], "two words"),
        (["sudo", "mysql", "-u", "root", "-p{}"], "abc"),
        (["redis-cli", "-a", "{}", "ping"], "abc"),
        (["curl", "-s", "-u", "bob:{}"], "abc"),
        (["X-Api-Key", "{}"], "q9w8e7r6t5y4"),
        (["Host", "a.test", "X-Functions-Key", "{}"], HEX),
    ],
)
def test_an_item_of_a_list_is_judged_by_those_before_it(items, secret):
    planted = run(act("start", given=[[item.format(secret) for item in items]]))
    (redacted,) = redact_run(planted, DEFAULT).steps[0].calls[0].arguments["given"]
    assert [re.sub(r"\[[a-z-]+#1\]", "{}", item) for item in redacted] == items


def test_lists_of_names_and_vague_fields_stay():
    arguments = {
        "columns": ["password", "email"],
        "row": ["user", "token", "a1b2c3d4"],
        "command": ["mysql", "--password", "--host", "db1", "-p", "shop"],
        "pass": 12345,
        "key": HEX,
    }
    assert Redactor().value(arguments) is arguments


def test_a_secret_is_replaced_earlier_and_later_and_in_other_spellings():
    steps = user("try p@ss/w0rd1"), act("login", password="p@ss/w0rd1"), result("GET /?p=p%40ss%2Fw0rd1")
    redacted = redact_run(run(*steps), DEFAULT)
    assert [step.text for step in redacted.steps] == [
        "try [password#1]",
        'login(password="[password#1]")',
        "GET /?p=[password#1]",
    ]


def test_a_common_word_or_part_of_a_word_is_replaced_only_where_it_is_the_password():
    text = Redactor().text("postgres://a:postgres@db password=hunter2 hunter22 hunter2")
    assert text == "postgres://a:[password#1]@db password=[password#2] hunter22 [password#2]"


def test_every_field_is_covered():
    step = Step(0, KEY, KEY, KEY, KEY, (Call(KEY, KEY, KEY),), (Result(KEY, KEY, error_code=KEY),), agent=KEY)
    capture = Capture(inputs=(KEY,), receipts=(Receipt(KEY),))
    planted = Run(KEY, KEY, (step,), failure=Failure(KEY), gaps=(Gap(KEY, reason=KEY),), capture=capture)
    expected = msgspec.json.encode(planted).replace(KEY.encode(), b"[api-key#1]")
    assert msgspec.json.encode(redact_run(planted, DEFAULT)) == expected


def test_a_password_does_not_change_the_outcome():
    assert redact_run(run(say("password=succeeded"), outcome="succeeded"), DEFAULT).outcome == "succeeded"


def test_new_secrets_do_not_take_the_numbers_of_old_placeholders():
    assert Redactor().value([KEY, "was [api-key#1]"]) == ["[api-key#2]", "was [api-key#1]"]


def test_written_calls_and_results_stay_inside_their_message():
    step = say("run `login abc` password: 1234", calls=(Call("c", "sh", written="login abc"),))
    step = msgspec.structs.replace(step, results=(Result("1234"),))
    (redacted,) = redact_run(run(step), DEFAULT).steps
    assert redacted.text == "run `login abc` password: [password#1]"
    assert (redacted.calls[0].written, redacted.results[0].text) == ("login abc", "[password#1]")


def test_lone_surrogates_are_kept():
    assert redact_run(run(say(f"\ud83d {KEY}")), DEFAULT).steps[0].text == "\ud83d [api-key#1]"


def test_own_patterns():
    redactor = Redactor(RedactionSettings(patterns=(r"^ACME-\d+", r"pin (\d+)", r"#\d")))
    once = redactor.value(["ACME-17 pin 42", "not ACME-9"])
    assert once == ["[secret#1] pin [secret#2]", "not ACME-9"]
    assert redactor.value(once) == once


def test_a_bad_pattern_is_named():
    with pytest.raises(RootstepError, match=r"`\(\?<=a\)b` is not valid"):
        redact_run(run(say("a")), RedactionSettings(patterns=("(?<=a)b",)))


def test_personal_data_is_opt_in():
    text = (
        "a@b.org, 4111 1111 1111 1111, GB82WEST12345698765432, 078-05-1120, +1 415 555 0100, 4111111111111112"
    )
    redacted = redact_run(run(say(text)), RedactionSettings(personal_data=True))
    assert (
        redacted.steps[0].text
        == "[email#1], [card#1], [iban#1], [national-id#1], [phone#1], 4111111111111112"
    )


def test_redaction_can_be_off():
    assert redact_run(run(say(KEY)), RedactionSettings(enabled=False)).steps[0].text == KEY


def test_thousands_of_secrets_keep_their_own_placeholders():
    redactor = Redactor()
    for number in range(1, 1001):
        assert redactor.text(f"password=pw{number:06}x") == f"password=[password#{number}]"
    assert redactor.text("pw000001x pw000777x") == "[password#1] [password#777]"


PIECES = [around.format(secret) for around, secret, _ in PLANTED] + ORDINARY
texts = st.lists(st.sampled_from(PIECES) | st.text("ab1 \"'\\:=\t", max_size=4), max_size=5).map("\n".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(texts, st.sampled_from(["note", "password", "X-Api-Key", "cookie", "pass", "MAPS_KEY"]))
def test_the_fast_check_never_hides_a_secret_and_twice_is_once(text, field):
    once = Redactor().value({field: text})
    if once != {field: text}:
        assert Redactor().may_change(msgspec.json.encode({field: text}))
    assert Redactor().value(once) == once


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("the security code on the back is §", "482"),
        ("The CVV for my Visa ending in 4242 is §, thanks", "482"),
        ("the three digits on the back of the card are §", "482"),
        ("PIN for the debit card: §", "4821"),
        ("The verification code you just sent me was **§**", "482913"),
        ("snmpwalk -v2c -c § 10.0.0.1 system", "n0cread"),
        ("snmpbulkget -c§ -v 2c switch1 ifTable", "monitoring"),
        ('["snmpset", "-v1", "-c", "§", "switch1"]', "n0cwrite"),
        ("snmp-server community § RO", "n0cread"),
        ("rocommunity § 10.0.0.0/8", "n0cread"),
        ("SNMP_COMMUNITY=§", "n0cread"),
    ],
)
def test_a_code_in_a_sentence_and_a_community_string_are_found(text, secret):
    assert red(text.replace("§", secret)) == text.replace("§", "[password#1]")


@pytest.mark.parametrize(
    "text",
    [
        "The security code on the back is 3 digits long.",
        "The pin on the map is 200 metres away.",
        "The OTP lifetime for the app is 300 seconds.",
        "The status code on the backend is 503.",
        "The number on the back is 100.",
        "snmpwalk -v2c -c public localhost | head -c 4000",
        "snmpget -c $COMMUNITY host; ping -c 100 host",
        "usage: snmpwalk -c COMMUNITY HOST",
        "snmp_community = config.get(name)",
        "Set rocommunity or rwcommunity in the file.",
    ],
)
def test_talk_of_codes_and_communities_stays(text):
    assert red(text) == text
