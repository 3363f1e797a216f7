"""The C expression of a user's op, checked word by word."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.loops.expressions import divide
from autodiff.loops.functions import CALL_WEIGHT

_MATH = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs
    fdim floor fma fmax fmin fmod hypot ldexp lgamma log log10 log1p log2 nearbyint nextafter pow
    remainder rint round sin sinh sqrt tan tanh tgamma trunc
"""
_FUNCTIONS = {
    *(name + suffix for name in _MATH.split() for suffix in ("", "f", "{f}")),
    *("isfinite", "isinf", "isnan", "signbit"),
}
_INSTRUCTIONS = {"fabs", "copysign", "isnan", "isinf", "isfinite", "floor", "ceil", "rint", "sqrt"}
"""The functions that take no call."""
_TYPES = {"double", "float", "int", "int32_t", "int64_t", "long", "{T}"}
_WORDS = {*_FUNCTIONS, *_TYPES, "INFINITY", "NAN"}
_CONSTANTS = {
    "M_E": math.e,
    "M_LN2": math.log(2),
    "M_LN10": math.log(10),
    "M_PI": math.pi,
    "M_PI_2": math.pi / 2,
    "M_SQRT2": math.sqrt(2),
    "M_SQRT1_2": math.sqrt(0.5),
    "M_2_SQRTPI": 2 / math.sqrt(math.pi),
}
_TOKEN = re.compile(
    r"""(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(f|\{f\})?)
      | (?P<word>[A-Za-z_]\w*(\{f\})? | \{\w+\})
      | (?P<refused>\*\* | \+\+ | -- | // | /\* | \^)
      | (?P<operator><< | >> | [<>=!]= | && | \|\| | [-+*/%<>!?:,()&|~])
      | (?P<other>\S)""",
    re.VERBOSE | re.ASCII,
)
_TERM = r"(?:\(t+\)|f\(|[-+!~(])*v\)*"
_ARITHMETIC = re.compile(rf"{_TERM}(?:[-+o]{_TERM})*")
"""Over the letters of `_role`. It has no place for a pointer, which could crash the process."""


class UserExpression(NamedTuple):
    text: str
    """With `{0}`, `{1}` for the inputs, however the user named them."""
    inputs: int
    """How many the op must have."""
    weight: int
    divides: bool
    """Whether it divides by anything but a number that is written out and not zero."""
    casts_to_integers: bool


def parse(expression: str, parameters: Sequence[str]) -> UserExpression:
    inputs = {name: position for position, name in enumerate(parameters)}
    if not inputs.keys() & set(re.findall(r"\w+", expression)):
        inputs = {"x": 0, "y": 1, "z": 2}
    words, depth = [], 0
    for token in _TOKEN.finditer(expression):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth < 0:
            break
        words.append(_translated(token, inputs))
    if depth or not words:
        raise ValueError(f"`c` is empty, or its parentheses do not match: {expression!r}.")
    if not _ARITHMETIC.fullmatch("".join(map(_role, words))):
        raise ValueError(
            f"`c` is not arithmetic: {expression!r}. It lacks an operand or an operator, or it "
            "uses a pointer."
        )
    return _summary(words)


def _summary(words: list[str]) -> UserExpression:
    names = [word.removesuffix("{f}") for word in words if word in _FUNCTIONS]
    calls_library = not _INSTRUCTIONS.issuperset(names)
    divisions = words.count("/") + sum(name.startswith("sqrt") for name in names)
    divisors = [b for a, b in itertools.pairwise(words) if a in ("/", "%")]
    return UserExpression(
        f"({' '.join(words)})",
        max((int(word.strip("({})")) + 1 for word in words if word.startswith("({")), default=0),
        divide.weight * divisions + (CALL_WEIGHT if calls_library else 0),
        not all(re.match(r"[1-9]|\d*\.", divisor) for divisor in divisors),
        any(word.startswith(("int", "long")) for word in words),
    )


def _role(word: str) -> str:
    """A letter for a type, a function, a binary operator or a value. Other signs stay."""
    if word in ("(", ")", "+", "-", "!", "~"):
        return word
    if word in _TYPES or word in _FUNCTIONS:
        return "t" if word in _TYPES else "f"
    return "v" if re.search(r"\w", word) else "o"


def _translated(token: re.Match[str], inputs: dict[str, int]) -> str:
    text = token[0]
    name = text.strip("{}")
    if token["word"] and name in inputs:
        return f"({{{inputs[name]}}})"
    if numbered := re.fullmatch(r"\{(\d+)\}|x(\d+)", text):
        return f"({{{int(numbered[1] or numbered[2])}}})"
    if token["number"] or token["operator"] or text in _WORDS:
        return text
    if text in _CONSTANTS:
        return repr(_CONSTANTS[text])
    raise ValueError(
        f"`c` cannot hold {text!r}: {token.string!r}. It is one C expression for one element, made "
        "of numbers, operators, functions of <math.h> such as pow, fabs and fmax, and the inputs, "
        "written {0}, {1} or by the names of the kernel's parameters."
    )
