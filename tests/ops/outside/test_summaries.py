"""The results are parsed by protobuf with TensorBoard's definitions, and images by Pillow."""

import io

import numpy as np
import pytest
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary

import autodiff as tf


def values(data):
    return Summary.FromString(data).value


def tags(data):
    return [value.tag for value in values(data)]


def test_a_tag_is_the_cleaned_and_unique_name(run):
    with tf.name_scope("a"):
        tf.summary.scalar("loss x(1)", 1)
        tf.summary.scalar("loss", 1, family="f")
        tf.summary.histogram("/w:0", 1)
        assert tf.summary.histogram("/w:0", 1).name == "a/w_0_1:0"
    assert tags(run(tf.summary.merge_all())) == ["a/loss_x_1_", "f/a/f/loss", "a/w_0", "a/w_0_1"]


def test_merge_all_takes_a_collection_and_a_scope(run):
    assert tf.summary.merge_all() is None
    tf.summary.scalar("train/a", 1)
    tf.summary.scalar("test/a", 1)
    tf.summary.scalar("apart", 1, collections=["own"])
    assert tags(run(tf.summary.merge_all(scope="test"))) == ["test/a"]
    assert tags(run(tf.summary.merge_all("own"))) == ["apart"]


def test_a_summary_in_a_body_is_merged_only_there(session):
    def body(i, _):
        tf.summary.scalar("inner", i)
        return i + 1, tf.summary.merge_all()

    def branch():
        tf.summary.scalar("branch", 1)
        return 1

    tf.cond(tf.constant(True), branch, lambda: 2)
    assert tf.summary.merge_all() is None
    tf.summary.scalar("outer", 7)
    _, last = tf.while_loop(lambda i, _: i < 3, body, [0, ""])
    inside, outside = session.run([last, tf.summary.merge_all()])
    assert [(v.tag, v.simple_value) for v in values(inside)] == [("outer", 7), ("while/inner", 2)]
    assert tags(outside) == ["outer"]


def test_merge_all_runs_nothing_of_a_loop_or_a_branch(run):
    def step():
        tf.summary.scalar("inner", count := steps.assign_add(1))
        return count

    steps = tf.Variable(0)
    tf.cond(tf.placeholder(tf.bool, []), step, lambda: 0)
    tf.cond(tf.constant(True), step, lambda: 0)
    tf.while_loop(lambda i: i < 3, lambda _: step(), [0])
    tf.summary.scalar("outer", steps)
    run(steps.initializer)
    assert tags(run(tf.summary.merge_all())) == ["outer"]
    assert run(steps) == 0


def test_each_bucket_counts_the_values_below_its_limit(run):
    x = np.append(np.random.default_rng(0).normal(size=999) * 50, [0, 1e-12, 1e30, -1e30])
    histogram = values(run(tf.summary.histogram("h", x)))[0].histo
    below = [(x < limit).sum() for limit in histogram.bucket_limit]
    assert np.cumsum(histogram.bucket).tolist() == below
    assert (histogram.min, histogram.max, histogram.num) == (-1e30, 1e30, 1003)
    assert histogram.sum_squares == pytest.approx(2e60)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (np.uint8([[1, 2, 3, 4], [5, 6, 7, 8]]), [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ([[0.0], [1.0], [4.0]], [0, 63, 255]),
        ([[-2.0], [0.0], [1.0]], [1, 128, 191]),
        ([[0.0], [1e-9]], [0, 0]),
        ([[9, np.nan, 9], [0, 1, 1]], [[255, 0, 0], [0, 255, 255]]),
    ],
)
def test_an_image_is_scaled_into_a_png(run, given, shown):
    (value,) = values(run(tf.summary.image("i", np.array([[given]] * 2), max_outputs=1)))
    assert (value.tag, value.image.height, value.image.width) == ("i/image", 1, len(given))
    assert np.array(Image.open(io.BytesIO(value.image.encoded_image_string))).tolist() == [shown]


@pytest.mark.parametrize(
    ("build", "fed", "cause"),
    [
        (lambda x: tf.summary.scalar("s", x), [1, 2], "rank"),
        (lambda x: tf.summary.histogram("h", x), [1, np.nan], "'h' was given NaN"),
        (lambda x: tf.summary.image("i", x), np.ones((1, 2, 2, 2)), "1, 3 or 4 channels"),
        (lambda x: tf.summary.merge([tf.summary.scalar("s", x)] * 2), 1, "have the tag"),
        (lambda x: tf.summary.merge([tf.as_string(x)]), 1, "not a summary"),
    ],
)
def test_a_bad_value_raises_in_the_run(run, build, fed, cause):
    x = tf.placeholder(tf.float32)
    summary = build(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        run(summary, {x: fed})


def test_a_letter_that_no_name_may_hold_is_replaced(run):
    assert b"co_t" in run(tf.summary.scalar("coût", 1))
