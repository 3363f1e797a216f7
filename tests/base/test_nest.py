from collections import OrderedDict, UserList, defaultdict, deque, namedtuple

import numpy as np
import pytest

import autodiff as tf
from autodiff import nest

Pair, Other = namedtuple("Pair", "a b"), namedtuple("Other", "a b")


@pytest.mark.parametrize("leaf", [None, "text", b"bytes", {1}, np.ones(2), tf.TensorShape([1])])
def test_what_counts_as_a_leaf(leaf):
    (found,) = nest.flatten([leaf])
    assert found is leaf


def test_dicts_flatten_by_key_and_come_back_in_their_own_order():
    structure = OrderedDict(b=0, a=0)
    assert nest.flatten(OrderedDict(b=1, a=2)) == [2, 1]
    assert list(nest.pack_sequence_as(structure, [2, 1]).items()) == [("b", 1), ("a", 2)]


def test_mapping_keeps_each_containers_type():
    mapped = nest.map_structure(str, [Pair(1, (2,)), deque([3]), defaultdict(list, k=4), []])
    assert mapped == [Pair("1", ("2",)), deque(["3"]), {"k": "4"}, []]
    assert (type(mapped[0]), mapped[2].default_factory) == (Pair, list)


def test_a_range_and_a_dicts_values_come_back_as_lists(run):
    assert nest.map_structure(abs, range(-1, 1)) == [1, 0]
    assert run({"a": tf.constant(1)}.values()) == [1]


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        ([1], [1, 2], ValueError),
        ([1], 1, ValueError),
        ({"a": 1}, {"b": 1}, ValueError),
        ([1], (1,), TypeError),
        (Pair(1, 2), Other(1, 2), TypeError),
        (Pair(1, 2), (1, 2), TypeError),
    ],
)
def test_a_difference_is_refused_and_located(a, b, error):
    with pytest.raises(error, match=r"differ at \['k'\]"):
        nest.assert_same_structure({"k": a}, {"k": b})


def test_types_may_go_unchecked():
    assert nest.map_structure(max, [1, 5], (2, 3), check_types=False) == [2, 5]


def test_packing_needs_a_list_with_one_item_for_each_leaf():
    with pytest.raises(ValueError, match="2 leaves, but 1"):
        nest.pack_sequence_as([0, 0], [1])
    with pytest.raises(TypeError, match="list"):
        nest.pack_sequence_as([0, 0], "ab")


def test_a_sparse_tensor_is_one_leaf_unless_it_is_expanded(run):
    sparse = tf.SparseTensor([[1]], [5], [3])
    assert nest.flatten([sparse]) == [sparse]
    assert len(nest.flatten([sparse, 1], expand_composites=True)) == 4
    (doubled,) = nest.map_structure(tf.add, [sparse], [sparse], expand_composites=True)
    assert [part.tolist() for part in run(doubled)] == [[[2]], [10], [6]]
    with pytest.raises(ValueError, match="differ"):
        nest.assert_same_structure([sparse], [1], expand_composites=True)


def test_the_keys_of_a_dict_are_not_taken_for_leaves():
    with pytest.raises(TypeError, match="list"):
        nest.pack_sequence_as([0, 0], {"a": 1, "b": 2})


def test_a_list_of_ones_own_is_a_list():
    class Layers(list):
        pass

    assert nest.map_structure(max, Layers([1, 4]), [2, 3]) == [2, 4]
    assert nest.flatten(UserList([1, [2]])) == [1, 2]
