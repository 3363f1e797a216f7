import numpy as np

from tests.samples import Sample


def replaced(name, texts, pattern, rewrite, results, **options):
    return Sample(
        f"regex_replace-{name}",
        lambda tf, x: tf.strings.regex_replace(x, pattern, rewrite, **options),
        lambda x: np.array(results),
        texts,
        native=False,
    )


SAMPLES = [
    replaced("groups", [["éaab"]], "(a+)|.", r"<\1\0\\>", [["<é\\><aaaa\\><b\\>"]]),
    replaced("first", "a.b.c", r"\.", "", "ab.c", replace_global=False),
    replaced("empty-matches", ["abc", "aab", ""], "a*", "-", ["-b-c-", "-b-", "-"]),
    replaced("end", ["c\n", "c"], "c$", "-", ["c\n", "-"]),
    replaced("lines", ["c\nc"], "(?m)c$", "-", ["-\n-"]),
    replaced("ascii-words", ["é1"], r"\w", "-", ["é-"]),
    replaced("any-case", ["ÉéÀЖßx"], r"(?i)é+|[\dà]|\x{436}", "-", ["---ßx"]),
    replaced("one-case", ["Éé٣1"], r"[\dé]", "-", ["É-٣-"]),
    replaced("named-classes", ["a1,[b]~"], "[[:digit:][:punct:]]", "", ["ab"]),
    replaced("marks-in-a-class", ["a]$[|b"], r"[^]$[|]", "", ["]$[|"]),
    replaced("quoted", ["a.*b"], r"\Q.*\E", "-", ["a-b"]),
    Sample(
        "regex_replace-fed",
        lambda tf, *xs: tf.regex_replace(*xs),
        lambda *xs: np.array(["a-c"]),
        ["abbc"],
        "b+",
        "-",
        native=False,
    ),
]
