"""Reads a flat protocol buffer in its text format, as TensorFlow does for the state file."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    rb"""(?P<blank>\s+|\#.*)|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\w.+-]+|(?s:.)"""
)
_WORD = re.compile(rb"[\w.+-]+")
_ESCAPE = re.compile(
    rb"""\\([0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U00[01][0-9a-fA-F]{5}"""
    rb"""|[abfnrtv\\"'])"""
)
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))

Scalar = bytes | str
"""The bytes of a quoted string, or the text of a number or another bare word."""


def parse_fields(data: bytes) -> dict[str, list[Scalar]]:
    """The values of each field, in order. Text that breaks the format raises ValueError."""
    tokens, fields = _Tokens(data), dict[str, list[Scalar]]()
    while tokens.next:
        name = tokens.word()
        tokens.expect(b":")
        fields.setdefault(name, []).extend(_values(tokens))
        tokens.skip(b";", b",")
    return fields


def number(value: Scalar) -> float:
    if not isinstance(value, str):
        raise ValueError(f"{value[:80]!r} is not a number")
    return float(re.sub(r"(?<=[\d.])[fF]$", "", value))


def _values(tokens: _Tokens) -> list[Scalar]:
    if not tokens.skip(b"["):
        return [_scalar(tokens)]
    values: list[Scalar] = []
    while not tokens.skip(b"]"):
        if values:
            tokens.expect(b",")
        values.append(_scalar(tokens))
    return values


def _scalar(tokens: _Tokens) -> Scalar:
    """Strings that follow one another are joined."""
    parts = []
    while len(tokens.next) > 1 and tokens.next[:1] in b"\"'":
        parts.append(_ESCAPE.sub(_unescaped, tokens.take()[1:-1]))
    return b"".join(parts) if parts else tokens.word()


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[:1] in b"uU":
        return chr(int(code[1:], 16)).encode()
    if code.startswith(b"x"):
        return bytes([int(code[1:], 16)])
    return bytes([int(code, 8) if code.isdigit() else _LETTERS.get(code[0], code[0])])


class _Tokens:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._matches = (match for match in _TOKEN.finditer(data) if not match["blank"])
        self.next, self._start = b"", 0
        """Empty at the end."""
        self.take()

    def take(self) -> bytes:
        taken, match = self.next, next(self._matches, None)
        self.next, self._start = (match[0], match.start()) if match else (b"", self._start)
        return taken

    def skip(self, *marks: bytes) -> bool:
        return self.next in marks and bool(self.take())

    def expect(self, mark: bytes) -> None:
        if not self.skip(mark):
            raise self._error()

    def word(self) -> str:
        if not _WORD.fullmatch(self.next):
            raise self._error()
        return self.take().decode()

    def _error(self) -> ValueError:
        line = self._data.count(b"\n", 0, self._start) + 1
        return ValueError(f"line {line} is not of the form name: value")
