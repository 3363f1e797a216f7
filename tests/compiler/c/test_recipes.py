"""The cache by program: it spares the loops and the C, and is never stale."""

import math
import os
import time

import numpy as np
import pytest

import autodiff as tf
from autodiff import base
from autodiff.base import dtypes
from autodiff.compiler import executable, native
from autodiff.compiler.c import cache, recipes
from autodiff.compiler.codegen import arranging
from autodiff.graph import op_types
from autodiff.ops.base.pointwise import pointwise


@pytest.fixture(autouse=True)
def translations(monkeypatch):
    monkeypatch.delenv("AUTODIFF_STAGES")
    monkeypatch.setattr(base, "imported_at", math.inf)  # The checkout may be a second old.
    calls, translate = [], native.translate
    monkeypatch.setattr(native, "translate", lambda p: calls.append(p) or translate(p))
    return calls


def compiled(build, shape=(3,)):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float64, shape)
        return tf.compile([x], build(x), "native")


def key(build):
    program = compiled(build)._version((np.ones(3),)).partitioned
    return recipes.key_of(native._regions(program), program.mutable)


def test_a_recalled_program_has_its_constants_lists_and_errors(translations):
    def build(x):
        y = tf.foldl(lambda y, k: y * tf.gather([2.0, 3, 4], tf.to_int32(k)), x, 1.0)
        return [y, tf.scan(tf.add, x) * np.arange(3.0)]

    reports = []
    for _ in range(2):
        function = compiled(build)
        assert [y.tolist() for y in function([0, 1, 2])] == [24, [0, 1, 6]]
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)7.*iteration 1") as caught:
            function([0, 7, 2])
        reports.append(str(caught.value))
    assert len(translations) == 1 and reports[0] == reports[1]


def test_a_recalled_program_has_its_named_sizes(translations, monkeypatch):
    monkeypatch.setattr(executable, "MOST_VERSIONS", 1)
    function = compiled(lambda x: tf.concat([x, x[1:]], 0), [None])
    function.explain(np.ones(2))
    assert function([1, 2, 3]).tolist() == [1, 2, 3, 2, 3]
    again = native.native_function(function._version((np.ones(3),)).partitioned)
    assert executable.finish(again)(np.arange(4.0))[0].tolist() == [0, 1, 2, 3, 1, 2, 3]
    assert len(translations) == 1


def test_the_key_covers_ops_constants_attributes_names_and_lines():
    def build(x, op=tf.add, number=0.0, reverse=False, name=None):
        return tf.cumsum(op(x, number, name=name), reverse=reverse)

    edits = [{}, {}, {"op": tf.multiply}, {"number": -0.0}, {"reverse": True}, {"name": "other"}]
    keys = [key(lambda x, edit=edit: build(x, **edit)) for edit in edits]
    keys.append(key(lambda x: tf.cumsum(tf.add(x, 0.0))))
    assert keys[0] == keys[1] and len(set(keys) - {None}) == len(keys) - 1


def test_the_key_covers_thresholds_and_our_files(monkeypatch, tmp_path):
    (file := tmp_path / "ours.py").write_text("1")
    monkeypatch.setattr(base, "__path__", [str(tmp_path / "base")])
    monkeypatch.setattr(recipes, "_code_version", recipes._code_version.__wrapped__)
    edits = [
        lambda: None,
        lambda: monkeypatch.setattr(arranging, "_LONGEST_FUNCTION", 8),
        lambda: os.utime(file, (0, time.time() + 5)),
        lambda: monkeypatch.setattr(base, "imported_at", time.time()),
    ]
    keys = [edit() or key(tf.sin) for edit in edits]
    assert len(set(keys)) == 4 and keys[-1] is None


def test_code_of_the_users_and_large_constants_have_no_key():
    cube = tf.define_op("Cube", lambda x: x**3, infer=lambda x: x, c="x * x * x")
    assert key(cube) is None
    assert key(lambda x: tf.gather(np.arange(1e6), tf.to_int32(x))) is None


def test_a_primitive_from_outside_the_library_has_no_key(monkeypatch):
    """Its name is all that a key could hold of it, and another program may give that to another."""
    monkeypatch.setattr(op_types, "DEFINITIONS", dict(op_types.DEFINITIONS))
    assert key(pointwise("Twice", dtypes.FLOATS, "2 * {0}", lambda x: 2 * x, None)) is None


def test_a_program_that_calls_python_keeps_no_recipe(translations):
    for _ in range(2):
        assert compiled(tf.linalg.det, (2, 2))(np.zeros((2, 2))) == 0
    assert len(translations) == 2


@pytest.mark.parametrize("lost", ["*.json", "*.so"])
def test_a_damaged_recipe_or_library_is_made_again(translations, monkeypatch, tmp_path, lost):
    monkeypatch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path))
    for _ in range(2):
        assert compiled(tf.negative)([1, 2, 3]).tolist() == [-1, -2, -3]
        (entry,) = cache.folder().glob(lost)
        entry.unlink()
        entry.write_text("[]")
    assert len(translations) == 2
