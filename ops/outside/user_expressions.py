"""The C expression of a user's op, checked word by word and turned into a template."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

_MATH = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs
    fdim floor fma fmax fmin fmod hypot ldexp lgamma log log10 log1p log2 nearbyint nextafter pow
    remainder rint round sin sinh sqrt tan tanh tgamma trunc
"""
_FUNCTIONS = {
    *(name + suffix for name in _MATH.split() for suffix in ("", "f", "{f}")),
    *("isfinite", "isinf", "isnan", "signbit"),
}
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


def c_template(expression: str, parameters: Sequence[str]) -> str:
    """The expression with `{0}`, `{1}` for the inputs, however it names them."""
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
    return f"({' '.join(words)})"


def _role(word: str) -> str:
    """A letter for a type, a function, a binary operator or a value. Other signs stay."""
    if word in ("(", ")", "+", "-", "!", "~"):
        return word
    if word in _TYPES or word in _FUNCTIONS:
        return "t" if word in _TYPES else "f"
    return "v" if re.search(r"\w", word) else "o"


def inputs_used(template: str) -> int:
    """How many inputs the op must have for this template."""
    return max((int(number) + 1 for number in re.findall(r"\{(\d+)\}", template)), default=0)


def may_divide_by_zero(template: str, *, has_integers: bool) -> bool:
    """Whether it may divide integers by anything but a number that is written out and not zero."""
    has_integers = has_integers or re.search(r"\b(int|long)", template) is not None
    return has_integers and re.search(r"[/%] (?![1-9]|\d*\.)", template) is not None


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
