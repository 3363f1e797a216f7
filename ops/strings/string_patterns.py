"""Regular expressions in TensorFlow's dialect, RE2, carried out by Python's `re`."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_first_input
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor

__all__ = ["regex_replace"]


def python_escape(escape: str) -> str:
    """One of RE2's escapes, as Python writes it inside a character class."""
    if escape.startswith(r"\x{"):
        return f"\\U{int(escape[3:-1], 16):08x}"
    # To RE2, a vertical tab is no space.
    spaces = {r"\s": r"\t\n\f\r ", r"\S": r"\0-\x08\v\x0e-\x1f!-\U0010ffff"}
    # These stay ASCII in a class that folds the case of other letters too.
    others = {r"\w": "0-9A-Za-z_", r"\d": "0-9", r"\D": r"\0-/:-\U0010ffff"}
    return (spaces | others).get(escape, escape)


def python_class(members: str) -> str:
    """The inside of one of RE2's character classes, as Python writes it."""
    import re

    named = {
        "alnum": "0-9A-Za-z",
        "alpha": "A-Za-z",
        "ascii": r"\x00-\x7f",
        "blank": r"\t ",
        "cntrl": r"\x00-\x1f\x7f",
        "digit": "0-9",
        "graph": r"!-\~",
        "lower": "a-z",
        "print": r" -\~",
        "punct": r"!-/:-@\[-`{-\~",
        "space": r"\s",
        "upper": "A-Z",
        "word": "0-9A-Za-z_",
        "xdigit": "0-9A-Fa-f",
    }

    def translated(match: Any) -> str:
        if match[1] is not None and match[1] not in named:
            raise ValueError(f"the class {match[0]} is not supported")
        if match[1]:
            return named[match[1]]
        return python_escape(match[0]) if match[0][0] == "\\" else "\\" + match[0]

    # Python reserves [ & | and ~ for operations on sets.
    return re.sub(r"\[:(\^?\w+):\]|\\x\{\w+\}|\\.|[\[&|~]", translated, members, flags=re.S)


def case_foldable(part: str) -> str:
    """One character or class of a pattern, whose letters `(?i)` folds beyond ASCII too."""
    is_wide = not part.isascii() or any(escape in part for escape in ("\\U", "\\x"))
    return f"(?u:{part})" if is_wide and "\\W" not in part else part


def python_pattern(pattern: str) -> Any:
    """RE2's pattern, compiled."""
    import re

    # RE2's $ matches before a newline only under the flag m, which is when ^ matches after one.
    others = {"$": r"(?=\Z|\n^)", r"\z": r"\Z", "{,": r"\{,"}

    def translated(match: Any) -> str:
        if match["members"] is not None:
            return case_foldable(f"[{match['negation']}{python_class(match['members'])}]")
        if match["quoted"] is not None:
            return "".join(case_foldable(re.escape(letter)) for letter in str(match["quoted"]))
        if match["escape"] is not None:
            return case_foldable(f"[{python_escape(match['escape'])}]")
        return others.get(match[0]) or case_foldable(str(match[0]))

    tokens = (
        r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<escape>\\[sS]|\\x\{\w+\})|\\x\w\w|\\.|\$|\{,"
        r"|[^\0-\x7f]"
        r"|\[(?P<negation>\^?)(?P<members>\]?(?:\[:\^?\w+:\]|\\.|[^\]])*)\]"
    )
    try:
        return re.compile(re.sub(tokens, translated, pattern, flags=re.S), re.ASCII)
    except re.error as error:
        raise ValueError(
            f"the pattern {pattern!r} is wrong or not supported: {error.msg}"
        ) from None


def rewrite_parts(rewrite: str, groups: int) -> list[Any]:
    """The replacement as pieces of text and numbers of groups."""
    import re

    parts: list[Any] = re.split(r"\\(.?)", rewrite, flags=re.S)
    for position, escaped in list(enumerate(parts))[1::2]:
        if escaped != "\\":
            if escaped not in list("0123456789")[: groups + 1]:
                raise ValueError(
                    f"the rewrite {rewrite!r} has \\{escaped}, but a backslash must come before "
                    f"another, or before a group's number from 0 to {min(groups, 9)}"
                )
            parts[position] = int(escaped)
    return parts


def replaced_matches(x: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    how = "utf-8", "surrogateescape"
    compiled = python_pattern(pattern.item().decode(*how))
    parts = rewrite_parts(rewrite.item().decode(*how), compiled.groups)

    def replaced(text: str) -> str:
        pieces: list[str] = []
        done = 0
        for match in compiled.finditer(text):
            # Unlike Python, RE2 takes no empty match where the last one ended.
            if pieces and (match.end() == done or not replace_global):
                continue
            pieces.append(text[done : match.start()])
            pieces += [part if isinstance(part, str) else match[part] or "" for part in parts]
            done = match.end()
        return "".join([*pieces, text[done:]])

    results = [replaced(text.decode(*how)).encode(*how) for text in x.flat]
    return np.array(results, object).reshape(x.shape)


def _infer_replace(x: Spec, pattern: Spec, rewrite: Spec, *, replace_global: bool) -> Spec:
    specs.same_dtype(x, pattern, rewrite, among=(dtypes.string,))
    specs.with_rank(pattern, 0, "the pattern")
    specs.with_rank(rewrite, 0, "the rewrite")
    return x


REGEX_REPLACE = Primitive(
    "RegexReplace",
    _infer_replace,
    numpy=replaced_matches,
    fresh=True,
    can_fail=True,
    batching=on_first_input,
)


def _expand_static(x: Tensor, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> Tensor:
    how = "utf-8", "surrogateescape"
    rewrite_parts(rewrite.decode(*how), python_pattern(pattern.decode(*how)).groups)
    return REGEX_REPLACE(x, as_tensor(pattern), as_tensor(rewrite), replace_global=replace_global)


STATIC_REGEX_REPLACE = Composite("StaticRegexReplace", _expand_static)


@public
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Return the strings with each match, or only the first, replaced. \1 is the first group.

    >>> tf.strings.regex_replace(["a1b22"], "([0-9]+)", r"<\1>").eval().tolist()
    [b'a<1>b<22>']
    """
    x, is_global = as_tensor(input, dtypes.string), bool(replace_global)
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        pattern, rewrite = (s.encode() if isinstance(s, str) else s for s in (pattern, rewrite))
        return STATIC_REGEX_REPLACE(
            x, pattern=pattern, rewrite=rewrite, replace_global=is_global, name=name
        )
    return REGEX_REPLACE(
        x, as_tensor(pattern), as_tensor(rewrite), replace_global=is_global, name=name
    )
