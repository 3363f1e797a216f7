"""A search for a span of words in string tensors."""

import autodiff as tf

TEXT = "the cat sat on the mat and the cat ran off"


def find_span(text, phrase):
    """The first place of the phrase among the words, or -1, and the text from there on."""
    words, wanted = (tf.string_split([string]).values for string in (text, phrase))
    length = tf.size(wanted)

    def matches_at(start):
        def agrees(k):
            return tf.cond(k < length, lambda: tf.equal(words[start + k], wanted[k]), lambda: False)

        return tf.equal(tf.while_loop(agrees, lambda k: k + 1, [0]), length)

    _, place = tf.while_loop(
        lambda start, place: (place < 0) & (start + length <= tf.size(words)),
        lambda start, place: (start + 1, tf.where(matches_at(start), start, place)),
        (0, -1),
    )

    def rest():
        return tf.foldl(lambda joined, word: joined + " " + word, words[place:])

    return place, tf.cond(place < 0, lambda: tf.constant(""), rest)


def find_span_in_python(text, phrase):
    words, wanted = text.split(), phrase.split()
    for start in range(len(words)):
        if words[start : start + len(wanted)] == wanted:
            return start, " ".join(words[start:]).encode()
    return -1, b""


def test_the_search_finds_the_first_whole_match(backend):
    strings = [tf.placeholder(tf.string, []) for _ in range(2)]
    f = tf.compile(strings, find_span(*strings), backend)
    for phrase in [
        "the cat",
        "the cat ran",
        "off",
        "off we go",
        "cat the",
        "ca",
        TEXT,
        TEXT + " x",
    ]:
        assert tuple(f(TEXT, phrase)) == find_span_in_python(TEXT, phrase)
    assert tuple(f("", "cat")) == (-1, b"")
