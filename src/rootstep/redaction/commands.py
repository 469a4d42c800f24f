"""Passwords on a command line, which is a text or a list of words."""

from collections.abc import Iterator

from rootstep.redaction import named, values
from rootstep.redaction.matching import Hit, compiled
from rootstep.regexes import regex

_THEN = f"(?: +|{named.COMMA})"
_OPEN = r"""[\\"']*"""
_VALUE = r"""([^\s\\"'`,-][^\s\\"'`]*)"""
OPTIONS = rf"{_THEN}(?:[^\n|;&]*?{_THEN})?"
# After these, any word is a password.
_SURE = (
    rf"(?:curl{OPTIONS}(?:-[uU]|--(?:proxy-)?user)(?:{_THEN}|=)?{_OPEN}[\w.@-]+:"
    rf"|sshpass{_THEN}-p{_THEN}?{_OPEN}|(?:mysql|mariadb)(?:-?dump|-?admin)?{OPTIONS}-p{_OPEN}"
    rf"|(?:(?:docker|podman|az|oc|registry){_THEN}login{OPTIONS}-p|redis-cli{OPTIONS}-a"
    rf"|(?:sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|unzip){OPTIONS}-P|ldap[a-z]+{OPTIONS}-w"
    rf"|mongo(?:sh|dump|restore|export|import)?{OPTIONS}-p){_THEN}{_OPEN}){_VALUE}"
)
# After these, a word that looks like one is.
_LIKELY = (
    rf"""(?:{_THEN}(?:-[pP]{_THEN}?|/p(?:ass)?[: ]|/user:\S+{_THEN}|-[awkANX]{_THEN}"""
    rf"""|(?:-[auU]|--[a-z-]*(?:user|auth|creds))(?:{_THEN}|=){_OPEN}(?:[\w.@-]*[:%,])?){_OPEN}){_VALUE}"""
    rf"""|{_VALUE}{_OPEN} *\| *(?:sudo -S|(?:sudo )?chpasswd|[^\n|]*(?:-stdin|--with-token))"""
)
TRIGGER = (
    rf"(?:curl|sshpass|mysql|mariadb|login|redis-cli|sqlcmd|bcp|ipmitool|mosquitto_|unzip|ldap|mongo)[a-z-]*{_THEN}"
    rf"""|{_THEN}-(?:[pP]{_THEN}?|(?:[awuUkANX]|-[a-z-]*(?:user|auth|creds))(?:{_THEN}|=)){_OPEN}[^\s"']{{6}}"""
    "| /(?:p|pass|user)[: ]|sudo -S|chpasswd|-stdin|--with-token"
)
_HAS_USER = regex(rb"""[ "'](?:-[uUD]|/u|--user(?:name)?|login)\b""")


def find(text: bytes) -> Iterator[Hit]:
    for match in compiled(_SURE).finditer(text):
        if not match[1].isdigit() and named.is_secret("password", "", match[1].decode(errors="replace")):
            yield Hit(match.start(1), match.end(1), "password")
    for match in compiled(_LIKELY).finditer(text):
        start, end = max(match.span(1), match.span(2))
        if match[2]:
            start += match[2].find(b":") + 1
        value = text[start:end].decode(errors="replace").rstrip(":")
        line = text[max(start - 200, 0) : start].rpartition(b"\n")[2].rpartition(b"\\n")[2]
        has_user = len(_HAS_USER.findall(line)) > bool(_HAS_USER.match(match[0]))
        is_marked = match[2] or has_user or line.endswith((b":", b"%", b","))
        if values.is_password(value) if is_marked else values.is_random(value) and not values.is_hex(value):
            yield Hit(start, start + len(value.encode()), "password")
