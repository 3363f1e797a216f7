import numpy as np
import pytest

import autodiff as tf

Shape, Dimension = tf.TensorShape, tf.Dimension


def test_a_shape_is_made_from_many_forms():
    for form in [2, 3], (Dimension(2), np.int64(3)), np.array([2, 3]), Shape([2, 3]):
        assert Shape(form).as_list() == [2, 3]
    assert (Shape(3).as_list(), Shape([]).rank, Shape(None).ndims) == ([3], 0, None)


@pytest.mark.parametrize(
    ("dims", "error"), [([-1], ValueError), ([1.0], TypeError), ("a", TypeError)]
)
def test_a_size_is_a_whole_number_or_none(dims, error):
    with pytest.raises(error):
        Shape(dims)


def test_slicing_and_joining():
    shape = Shape([None, 2, 3])
    assert (shape[1:], shape[::-1], shape[-1].value) == ([2, 3], [3, 2, None], 3)
    assert shape[:1].concatenate(shape[2:]) == [None, 3]
    assert (shape + Shape([4]), (4,) + shape) == ([None, 2, 3, 4], [4, None, 2, 3])  # noqa: RUF005
    with pytest.raises(IndexError):
        shape[3]


def test_a_shape_of_unknown_rank_gives_what_can_be_known():
    unknown = Shape(None)
    assert (unknown[1:3], unknown[0].value, unknown.with_rank(1)) == ([None, None], None, [None])
    assert unknown[1:].rank is unknown[-2:].rank is unknown.concatenate([1]).rank is None
    assert not unknown
    assert Shape([])
    for ask in len, list, Shape.as_list:
        with pytest.raises(ValueError, match="unknown rank"):
            ask(unknown)


def test_merging_keeps_what_either_knows_and_relaxing_what_both_do():
    assert Shape([1, None]).merge_with([None, 2]) == [1, 2]
    assert Shape([1, 2]).most_specific_compatible_shape([1, 3]) == [1, None]
    assert Shape([1, None]).is_compatible_with(None)
    assert not Shape([1, None]).is_compatible_with([1])
    for check in (
        lambda s: s.merge_with([2, None]),
        lambda s: s.assert_has_rank(1),
        lambda s: s.with_rank_at_least(3),
        lambda s: s.with_rank_at_most(1),
        Shape.assert_is_fully_defined,
    ):
        with pytest.raises(ValueError, match=r"\(1, \?\)"):
            check(Shape([1, None]))


def test_counting_elements():
    assert [Shape(dims).num_elements() for dims in ([], [2, 3], [2, None])] == [1, 6, None]


def test_arithmetic_on_an_unknown_dimension_is_unknown():
    five, unknown = Dimension(5), Dimension(None)
    results = five + 1, 7 - five, five * five, five // 2, five % 2, unknown * 2, five + unknown
    assert [tf.dimension_value(size) for size in results] == [6, 2, 25, 2, 1, None, None]
    assert (five < 6, five == 5, unknown < 6, unknown == unknown) == (True, True, None, None)


def test_a_known_dimension_serves_as_an_integer(run):
    size = tf.zeros([2]).shape[0]
    assert (list(range(size)), np.zeros(size).shape, f"{size}") == ([0, 1], (2,), "2")
    assert run(tf.reshape(tf.range(4) * size, [-1, size])).tolist() == [[0, 2], [4, 6]]
    with pytest.raises(TypeError, match=r"tf\.shape"):
        int(Dimension(None))


def test_set_shape_adds_knowledge_and_the_run_checks_it(run):
    x = tf.placeholder(tf.int32)
    y = x + 1
    y.set_shape([None, 2])
    y.set_shape([3, None])
    assert y.get_shape() == [3, 2]
    with pytest.raises(ValueError, match="not compatible"):
        y.set_shape([4, 2])
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(y, {x: [[1, 2]]})


def test_shapes_print_as_tensorflows_do():
    assert [str(Shape(dims)) for dims in ([1], [None, 2], None)] == ["(1,)", "(?, 2)", "<unknown>"]
    assert repr(Shape([None, 2])) == "TensorShape([Dimension(None), Dimension(2)])"
