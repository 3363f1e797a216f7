import pytest

import autodiff as tf


def test_strings_keep_every_byte(run):
    odd = [b"a\0", b"\xff\0\0", b""]
    x = tf.placeholder(tf.string)
    for tensor in x, tf.constant(odd), tf.string_join([x, ""]), tf.regex_replace(x, "z", ""):
        assert run(tensor, {x: odd}).tolist() == odd
    assert run(tf.strings.length(x[0]), {x: odd}) == 2


def test_a_zero_byte_at_the_end_counts_in_a_comparison(run):
    x = tf.placeholder(tf.string, [2])
    assert not run(tf.equal(x[0], x[1]), {x: [b"a\0", b"a"]})


def test_a_string_variable_holds_text(session):
    v = tf.Variable(["a", "b"])
    session.run(v.initializer)
    session.run(v.assign(tf.string_join([v, "!"])))
    assert session.run(v).tolist() == [b"a!", b"b!"]


def test_plus_joins_strings(run):
    assert run("<" + tf.constant(["a", "b"]) + ">").tolist() == [b"<a>", b"<b>"]


def test_no_gradient_passes_through_text():
    x = tf.constant(1.0)
    assert tf.gradients(tf.cast(tf.strings.length(tf.as_string(x)), tf.float32), x) == [None]


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: tf.as_string(1, precision=2), ValueError, "for floats"),
        (lambda: tf.as_string(1.0, scientific=True, shortest=True), ValueError, "exclude"),
        (lambda: tf.as_string(1, width=3, fill="x"), ValueError, "fill"),
        (lambda: tf.string_join([["a"], ["b", "c"]]), ValueError, "not compatible"),
        (lambda: tf.string_join(["a", tf.constant(1)]), TypeError, "int32"),
        (lambda: tf.string_join(tf.constant(["a"])), TypeError, "must be a list"),
        (lambda: tf.reduce_join(["a"], 1), ValueError, "out of range"),
        (lambda: tf.reduce_join([["a"]], [0, -2]), ValueError, "twice"),
        (lambda: tf.reduce_join(["a"], 0, reduction_indices=0), ValueError, "both"),
        (lambda: tf.string_split("a b"), ValueError, "rank 1"),
        (lambda: tf.strings.split(["a"], result_type="RaggedTensor"), ValueError, "result_type"),
        (lambda: tf.strings.length("a", unit="WORD"), ValueError, "unit"),
        (lambda: tf.strings.format("{} {}", [1]), ValueError, "2 placeholders for 1"),
        (lambda: tf.regex_replace("a", "(", ""), ValueError, "pattern"),
        (lambda: tf.regex_replace("a", r"\pL", ""), ValueError, "not supported"),
        (lambda: tf.regex_replace("a", "(a)", r"\2"), ValueError, "from 0 to 1"),
        (lambda: tf.constant("a") * 2, TypeError, "string"),
    ],
)
def test_bad_input_raises_at_once(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_bad_input_that_is_fed_raises_in_the_run(run):
    x, y, axis = tf.placeholder(tf.string), tf.placeholder(tf.string), tf.placeholder(tf.int32)
    for tensor, feeds in [
        (tf.string_join([x, y]), {x: ["a"], y: ["b", "c"]}),
        (tf.reduce_join(x, axis), {x: ["a"], axis: 1}),
        (tf.string_split(x), {x: "a"}),
        (tf.regex_replace(x, y, ""), {x: "a", y: "("}),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(tensor, feeds)


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("a\v b", r"\s", "a\v_b"),
        ("a\v b", r"[^\S]", "a\v_b"),
        ("aé", r"\x{e9}|[\x{61}]", "__"),
        ("a{,2}", "a{,2}", "_"),
        ("a\nb\n", "a(?m:$)|b$", "_\nb\n"),
    ],
)
def test_a_pattern_means_what_it_does_to_re2(run, text, pattern, expected):
    assert run(tf.regex_replace(text, pattern, "_")) == expected.encode()
