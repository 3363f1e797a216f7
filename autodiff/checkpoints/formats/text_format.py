"""Reads a flat protocol buffer in its text format, as TensorFlow does for the state file."""

from __future__ import annotations

import re

_BLANK = rb"(?:\s+|\#.*)*+"
_WORD = rb"[\w.+-]++"
_STRING = rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
# Strings that follow one another are one value. Each part takes the blanks and comments after it.
_SCALAR = rb"(?:(?:(?:%b)%b)++|%b%b)" % (_STRING, _BLANK, _WORD, _BLANK)
_LIST = rb"\[%b(?:%b(?:,%b%b)*+)?\]%b" % (_BLANK, _SCALAR, _BLANK, _SCALAR, _BLANK)
_FIELD = re.compile(
    rb"(%b)%b:%b(%b|%b)(?:[;,]%b)?" % (_WORD, _BLANK, _BLANK, _SCALAR, _LIST, _BLANK)
)
_OPENING = re.compile(_BLANK)
_VALUES = re.compile(rb"\#.*|(%b)|(%b)" % (_WORD, _SCALAR))
_STRINGS = re.compile(rb"(%b)%b" % (_STRING, _BLANK))
_ESCAPE = re.compile(
    rb"""\\([0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U00[01][0-9a-fA-F]{5}"""
    rb"""|[abfnrtv\\"'])"""
)
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))

Scalar = bytes | str
"""The bytes of a quoted string, or the text of a number or another bare word."""


def parse_fields(data: bytes) -> dict[str, list[Scalar]]:
    """The values of each field, in order. Text that breaks the format raises ValueError."""
    fields: dict[str, list[Scalar]] = {}
    position = _OPENING.match(data).end()  # type: ignore[union-attr]
    while position < len(data):
        if not (field := _FIELD.match(data, position)):
            line = data.count(b"\n", 0, position) + 1
            raise ValueError(f"line {line} is not of the form name: value")
        found = _VALUES.findall(field[2])  # A comment gives neither a word nor strings.
        values = [word.decode() or _joined(strings) for word, strings in found if word or strings]
        fields.setdefault(field[1].decode(), []).extend(values)
        position = field.end()
    return fields


def number(value: Scalar) -> float:
    if not isinstance(value, str):
        raise ValueError(f"{value[:80]!r} is not a number")
    return float(re.sub(r"(?<=[\d.])[fF]$", "", value))


def _joined(strings: bytes) -> bytes:
    return b"".join([_ESCAPE.sub(_unescaped, x[1:-1]) for x in _STRINGS.findall(strings)])


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[:1] in b"uU":
        return chr(int(code[1:], 16)).encode()
    if code.startswith(b"x"):
        return bytes([int(code[1:], 16)])
    return bytes([int(code, 8) if code.isdigit() else _LETTERS.get(code[0], code[0])])
