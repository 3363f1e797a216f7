import numpy as np
import pytest

import autodiff as tf
from tests.saveables import table, variable

ROWS = np.arange(12, dtype=np.float32).reshape(6, 2)


@pytest.fixture
def saved(sess, prefix):
    with tf.Session(graph=tf.Graph(), backend="numpy") as session:
        variable(5.0, "old/v"), table(2, ROWS, "old/table")
        return tf.train.Saver().save(session, prefix)


@pytest.mark.parametrize(
    "mapping",
    [
        lambda v, rows: {"old/": "new/old/"},
        lambda v, rows: {"/": "new/"},
        lambda v, rows: {"old/v": "new/old/v", "old/table": "new/old/table"},
        lambda v, rows: {"old/v": v, "old/table": list(rows)},
    ],
)
def test_initializers_give_the_saved_values(saved, mapping):
    v, rows = variable(0.0, "new/old/v"), table(3, 0 * ROWS, "new/old/table")
    follower = tf.Variable(v + 1)
    tf.train.init_from_checkpoint(saved, mapping(v, rows))
    tf.global_variables_initializer().run()
    assert (v.eval(), follower.eval()) == (5, 6)
    assert np.array_equal(tf.identity(rows).eval(), ROWS)


@pytest.mark.parametrize(
    ("mapping", "text"),
    [
        ({"old/w": "v"}, "old/w not found"),
        ({"old/table": "v"}, r"shape \(6, 2\)"),
        ({"old/v": "w"}, "No variable is named 'w'"),
        ({"old/": "new/"}, "No variable is in the scope"),
    ],
)
def test_a_wrong_map_is_refused(saved, mapping, text):
    tf.Variable(0.0, name="v")
    with pytest.raises(ValueError, match=text):
        tf.train.init_from_checkpoint(saved, mapping)
