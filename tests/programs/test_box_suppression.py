"""Non-maximum suppression of boxes in tiles, with an inner loop that runs to a fixed point."""

import numpy as np

import autodiff as tf
from tests.programs.comparing import (
    assert_close,
    assert_gradients,
    dense_gradients,
    placeholders_for,
)

COUNT, TILE, THRESHOLD = 24, 8, 0.3


def overlaps(a, b):
    """Whether intersection over union is above the threshold, for each pair of boxes."""
    a, b = a[:, None], b[None]
    sides = tf.maximum(tf.minimum(a[..., 2:], b[..., 2:]) - tf.maximum(a[..., :2], b[..., :2]), 0)
    shared = sides[..., 0] * sides[..., 1]
    areas = [(x[..., 2] - x[..., 0]) * (x[..., 3] - x[..., 1]) for x in (a, b)]
    return shared > THRESHOLD * (areas[0] + areas[1] - shared)


def suppress(boxes, scores):
    """The boxes by falling score, with zeros for those that a better, kept box overlaps."""
    tiles = tf.reshape(tf.gather(boxes, tf.argsort(scores, direction="DESCENDING")), [-1, TILE, 4])
    is_earlier = tf.range(TILE)[:, None] < tf.range(TILE)

    def finish_tile(i, done):
        tile = tiles[i]

        def against_earlier_tile(j, alive):
            return j + 1, alive & ~tf.reduce_any(overlaps(done.read(j), tile), axis=0)

        _, alive = tf.while_loop(
            lambda j, _: j < i, against_earlier_tile, (0, tf.ones([TILE], tf.bool))
        )
        beats = overlaps(tile, tile) & is_earlier

        # A box that is suppressed suppresses no other, so those that it beat may come back.
        def settle(kept, _):
            following = alive & ~tf.reduce_any(beats & kept[:, None], axis=0)
            return following, tf.reduce_any(tf.not_equal(following, kept))

        kept, _ = tf.while_loop(lambda _, changed: changed, settle, (alive, True))
        return i + 1, done.write(i, tf.where(kept, tile, tf.zeros_like(tile)))

    count = tf.shape(tiles)[0]
    done = tf.TensorArray(boxes.dtype, count, element_shape=[TILE, 4], clear_after_read=False)
    _, done = tf.while_loop(lambda i, _: i < count, finish_tile, (0, done))
    return tf.reshape(done.stack(), [-1, 4])


def suppress_in_numpy(boxes, scores):
    def overlap(a, b):
        shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
        return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

    result = np.zeros_like(boxes)
    for k, box in enumerate(boxes[np.argsort(-scores)]):
        if all(overlap(box, kept) <= THRESHOLD for kept in result[:k] if kept.any()):
            result[k] = box
    return result


def test_tiled_suppression_keeps_the_boxes_that_the_greedy_one_keeps(backend):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 2, (COUNT, 2))
    scattered = [
        np.hstack([corners, corners + random.uniform(1, 2, (COUNT, 2))]),
        random.random(COUNT),
    ]
    # Each box overlaps only its neighbours, so the fixed point takes a step for each box of a tile.
    chain = [np.arange(COUNT)[:, None] * [0.4, 0, 0.4, 0] + [0, 0, 1, 1], -np.arange(COUNT * 1.0)]
    boxes, scores = placeholders_for(scattered)
    kept = suppress(boxes, scores)
    f = tf.compile([boxes, scores], [kept, dense_gradients(kept**2, [boxes])], backend)
    assert f(*chain)[0].any(axis=1).tolist() == [True, False] * (COUNT // 2)
    kept, gradients = f(*scattered)
    assert_close([kept], [suppress_in_numpy(*scattered)])
    assert_gradients(gradients, lambda *point: np.sum(suppress_in_numpy(*point) ** 2), scattered)
    assert f.explain(*scattered).fallbacks == []
