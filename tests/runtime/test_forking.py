"""The child of a fork goes on working, whatever another thread was in the middle of."""

import gc
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest

import autodiff as tf
from autodiff.checkpoints import saving, state_file
from autodiff.checkpoints.formats import storage
from autodiff.summaries import event_files

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork."),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),
]


def in_child(function):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()), daemon=True)
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "The child hangs."
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def in_child_during(work, function):
    """`work(pause)` runs in another thread, and the fork comes while that is in `pause`."""
    paused, forked = threading.Event(), threading.Event()
    thread = threading.Thread(target=work, args=[lambda: paused.set() or forked.wait()])
    thread.start()
    try:
        assert paused.wait(60)
        return in_child(function)
    finally:
        forked.set()
        thread.join()


def test_the_child_has_the_variables_as_another_threads_run_found_them(session):
    table, count = tf.Variable(np.zeros((2000, 4))), tf.Variable(0)
    writes = tf.scatter_add(table, [7], np.ones((1, 4))).op, count.assign_add(1).op
    totals = tf.reduce_sum(table), count
    session.run(tf.global_variables_initializer())
    session.run(writes)

    def work(pause):
        with session.graph.as_default(), tf.control_dependencies(writes):
            session.run(tf.py_func(pause, [], tf.bool))

    def child():
        before = session.run(totals)
        session.run(writes)
        return before, session.run(totals)

    assert in_child_during(work, child) == ((4, 1), (8, 2))
    assert session.run(totals) == (8, 2)


def test_the_child_differentiates_a_graph_that_another_thread_was_differentiating(session):
    x = tf.constant(3.0)

    def work(pause):
        @tf.custom_gradient
        def slow(x):
            return x + 1, lambda grad: pause() and grad

        tf.gradients(slow(x), x)

    def child():
        return gc.isenabled(), session.run(tf.gradients(x * x, x))

    assert in_child_during(work, child) == (True, [6])


def pausing_once(monkeypatch, owner, name, pause):
    original = getattr(owner, name)

    def paused(*arguments):
        monkeypatch.setattr(owner, name, original)
        pause()
        return original(*arguments)

    monkeypatch.setattr(owner, name, paused)


@pytest.mark.parametrize("stage", [(saving, "write_tensors"), (state_file, "replacing")])
@pytest.mark.parametrize("is_managed", [False, True])
def test_the_child_saves_while_another_thread_was_saving(tmp_path, monkeypatch, stage, is_managed):
    v, session = tf.Variable(5), tf.Session(backend="numpy")
    saver = tf.train.Saver()
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(v=v), tmp_path, 9)
    session.run(v.initializer)

    def save(step):
        with session.as_default():
            return manager.save(step) if is_managed else saver.save(session, tmp_path / "m", step)

    def work(pause):
        pausing_once(monkeypatch, *stage, pause)
        save(1)

    prefix = in_child_during(work, lambda: save(2))
    v.load(0, session)
    saver.restore(session, prefix)
    assert session.run(v) == 5


def test_the_child_reads_from_a_reader_that_another_thread_was_in(run, tmp_path, monkeypatch):
    wanted, found = {"a": np.arange(1e5), "b": -np.arange(1e5)}, []
    run([tf.Variable(value, name=name).initializer for name, value in wanted.items()])
    reader = tf.train.load_checkpoint(tf.train.Saver().save(run.__self__, tmp_path / "model"))
    monkeypatch.setattr(storage, "BLOCK_BYTES", 1 << 16)

    def work(pause):
        pausing_once(monkeypatch, storage, "crc32c", pause)
        found.append(reader.get_tensor("a"))

    found.append(in_child_during(work, lambda: reader.get_tensor("b")))
    np.testing.assert_array_equal(found, list(wanted.values()))


def test_the_child_adds_a_summary_while_another_thread_was_adding_one(tmp_path, monkeypatch):
    def work(pause):
        pausing_once(monkeypatch, event_files, "_append", pause)
        writer.add_summary(tf.Summary(), 1)

    with tf.summary.FileWriter(tmp_path) as writer:
        in_child_during(work, lambda: writer.add_summary(tf.Summary(), 2))
    (path,) = tmp_path.iterdir()
    assert [event.step for event in tf.train.summary_iterator(path)] == [0, 2, 1]


@pytest.mark.full
def test_forks_at_any_moment_of_a_busy_thread_see_whole_runs(session):
    table, count = tf.Variable(np.zeros((2000, 4))), tf.Variable(0)

    def body(i):
        with tf.control_dependencies([tf.scatter_add(table, [i], np.ones((1, 4)))]):
            return i + 1

    step = tf.while_loop(lambda i: i < 500, body, [0]), count.assign_add(1)
    session.run(tf.global_variables_initializer())
    session.run(step)
    stop = threading.Event()

    def work():
        while not stop.is_set():
            session.run(step)
            session.run(tf.gradients(tf.square(table[0, 0]), table)[0].op)

    def child():
        session.run(step)
        return session.run([tf.reduce_sum(table), count])

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(25):
            time.sleep(0.013)
            total, runs = in_child(child)
            assert total == 2000 * runs
    finally:
        stop.set()
        thread.join()
