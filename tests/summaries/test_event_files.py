"""Event files are read back by TensorBoard itself."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from tensorboard.compat.proto import summary_pb2

import autodiff as tf


def accumulated(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder), {"scalars": 0}).Reload()


def number(value):
    return tf.Summary(value=[tf.Summary.Value(tag="x", simple_value=value)])


def points(folder):
    return [(event.step, event.value) for event in accumulated(folder).Scalars("x")]


def test_tensorboard_reads_every_kind_and_the_graph(tmp_path, graph, run):
    x = tf.placeholder(tf.float32, [None, 2, 2, 1], name="input")
    with tf.control_dependencies([tf.no_op(name="first")]):
        tf.summary.scalar("x", tf.reduce_sum(x))
    tf.summary.histogram("spread", x)
    tf.summary.image("picture", x)
    tf.summary.text("note", "é")
    merged = tf.summary.merge_all()
    writer = tf.summary.FileWriter(tmp_path / "é b", graph)
    for step in np.arange(3):
        writer.add_summary(run(merged, {x: np.full((1, 2, 2, 1), step)}), step)
    writer.flush()

    events = accumulated(tmp_path / "é b")
    assert points(tmp_path / "é b") == [(0, 0), (1, 4), (2, 8)]
    assert events.Histograms("spread")[-1].histogram_value.sum == 8
    assert events.Images("picture/image/0")[-1].width == 2
    assert events.Tensors("note")[0].tensor_proto.string_val == ["é".encode()]
    assert events.SummaryMetadata("note").plugin_data.plugin_name == "text"
    nodes = {node.name: node for node in events.Graph().node}
    assert (nodes["x"].op, nodes["x"].input) == ("ScalarSummary", ["Sum", "^first"])
    (shape,) = nodes["input"].attr["_output_shapes"].list.shape
    assert [dimension.size for dimension in shape.dim] == [-1, 2, 2, 1]


def test_a_summary_built_by_hand_has_protobufs_bytes():
    def build(Summary, HistogramProto):
        summary = Summary(value=[Summary.Value(tag="zero", simple_value=0), {"tag": "é"}])
        summary.value.add().simple_value = np.float64(0.1)
        histogram = HistogramProto(min=-1, num=2)
        histogram.bucket.extend([1, 1.0])
        histogram.bucket_limit.append(0.5)
        summary.value.add(tag="h", histo=histogram)
        summary.value.add().histo.CopyFrom(histogram)
        summary.value.add(image=Summary.Image(height=300, encoded_image_string=b"\0"))
        return summary

    ours = build(tf.Summary, tf.HistogramProto)
    theirs = build(summary_pb2.Summary, summary_pb2.HistogramProto)
    assert ours.SerializeToString() == theirs.SerializeToString()
    assert tf.Summary.FromString(theirs.SerializeToString()) == ours == copy.deepcopy(ours)
    assert [value.HasField("simple_value") for value in ours.value[:2]] == [True, False]


def test_what_is_not_a_summary_is_refused(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer:
        for mistake, error, words in [
            (lambda: number("1"), TypeError, "simple_value"),
            (lambda: number(tf.constant(1.0)), TypeError, "simple_value"),
            (lambda: tf.Summary.Value(simple=1), ValueError, "no field 'simple'"),
            (lambda: writer.add_summary(tf.summary.scalar("x", 1)), TypeError, "session.run"),
            (lambda: writer.add_summary(number(1), tf.Variable(1)), TypeError, "session.run"),
            (lambda: writer.add_summary(0.5), TypeError, "bytes of a Summary"),
            (lambda: writer.add_summary(b"junk"), ValueError, "not a serialised Summary"),
            (lambda: writer.add_graph("graph"), TypeError, "session.graph"),
        ]:
            with pytest.raises(error, match=words):
                mistake()


def test_a_closed_writer_loses_nothing_and_can_be_reopened(tmp_path):
    with tf.summary.FileWriter(tmp_path, filename_suffix=".mine") as writer:
        writer.add_summary(number(1), 1)
    with pytest.warns(UserWarning, match="closed"):
        writer.add_summary(number(2), 2)
    writer.reopen()
    writer.add_summary(summary_pb2.Summary(value=[{"tag": "x", "simple_value": 3}]), 3)
    assert points(tmp_path) == [(1, 1), (2, 2), (3, 3)]
    assert len(list(tmp_path.glob("*.mine"))) == 2


def test_tensorboard_reads_the_metadata_of_a_traced_run(run, tmp_path):
    x, metadata = tf.placeholder(tf.int32), tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    with tf.summary.FileWriter(tmp_path) as writer:
        for step in range(2):
            assert run(x + 1, {x: step}, options, metadata) == step + 1
            writer.add_run_metadata(metadata, f"step{step}", step)
        with pytest.raises(ValueError, match="already used"):
            writer.add_run_metadata(metadata, "step0")
        with pytest.raises(TypeError, match="RunMetadata"):
            writer.add_run_metadata("step2", metadata)
    events = accumulated(tmp_path)
    assert events.Tags()["run_metadata"] == ["step0", "step1"]
    (device,) = events.RunMetadata("step1").step_stats.dev_stats
    (whole,) = device.node_stats
    assert whole.node_name == "Session.run" and whole.all_end_rel_micros > 0
    run(x, {x: 0}, run_metadata=metadata)
    assert not metadata.step_stats.dev_stats
    with pytest.raises(TypeError, match="RunOptions"):
        run(x, {x: 0}, {"trace_level": 3})


def test_threads_share_a_writer(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: writer.add_summary(number(k), k), range(100)))
    assert sorted(points(tmp_path)) == [(k, k) for k in range(100)]


def test_the_iterator_stops_at_an_unfinished_event_and_raises_at_a_damaged_one(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(number(0.5), -1)
        writer.add_summary(number(1.5), 2)
    (path,) = tmp_path.iterdir()
    sound = path.read_bytes()
    path.write_bytes(sound[:-1])
    events = tf.train.summary_iterator(path)
    assert [(e.step, v.simple_value) for e in events for v in e.summary.value] == [(-1, 0.5)]
    path.write_bytes(sound[:-6] + b"?" + sound[-5:])
    with pytest.raises(tf.errors.DataLossError, match="checksum"):
        list(tf.train.summary_iterator(path))


WITHOUT_TENSORBOARD = """
import sys, warnings
sys.modules["tensorboard"] = sys.modules["google.protobuf"] = None
import autodiff as tf
warnings.simplefilter("always", UserWarning)
for step in range(2):
    writer = tf.summary.FileWriter(sys.argv[1], tf.get_default_graph())
    writer.add_summary(tf.Summary(value=[{"tag": "x", "simple_value": 5}]), step)
"""
UNDER_THE_ALIAS = """
import sys, autodiff
autodiff.install_as_tensorflow()
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
tf.summary.FileWriter(sys.argv[1]).add_summary(tf.Session().run(tf.summary.scalar("x", 5)))
print(EventAccumulator(sys.argv[1]).Reload().Scalars("x")[0].value)
"""


def python(script, folder):
    command = [sys.executable, "-c", script, folder]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def test_without_tensorboard_there_is_one_warning_and_nothing_is_lost(tmp_path):
    assert python(WITHOUT_TENSORBOARD, tmp_path).stderr.count("pip install tensorboard") == 1
    assert points(tmp_path) == [(0, 5), (1, 5)]


@pytest.mark.full
def test_tensorboard_works_in_a_process_where_we_stand_in_for_tensorflow(tmp_path):
    assert python(UNDER_THE_ALIAS, tmp_path).stdout == "5.0\n"


@pytest.mark.filterwarnings("ignore:.*[tT]ensor[bB]oard")
def test_a_sessions_graph_def_stands_for_its_graph_and_holds_nothing(tmp_path):
    tf.constant(1.0, name="drawn")
    graph_def = tf.Session().graph_def
    tf.summary.FileWriter(tmp_path, graph_def).close()
    assert b"drawn" in next(tmp_path.iterdir()).read_bytes()
    with pytest.raises(AttributeError, match="GraphDef, are left out"):
        graph_def.SerializeToString()


def test_a_write_that_fails_spoils_no_later_event(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with tf.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(number(1), 1)
        (path,) = tmp_path.iterdir()
        with pytest.raises(tf.errors.ResourceExhaustedError, match="tfevents"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 9, limits[1]))
            try:
                writer.add_summary(number(2), 2)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        with pytest.raises(ValueError, match="64 bits"):
            writer.add_summary(number(2), 2**64)
        writer.add_summary(number(3), 3)
    assert points(tmp_path) == [(1, 1), (3, 3)]
    with pytest.raises(tf.errors.AlreadyExistsError, match="Cannot write summaries"):
        tf.summary.FileWriter(path)
