"""What a function reads from outside is never stale, and what it does there happens once."""

import dataclasses
import functools
import io
import logging
import os
import pickle
import random
import statistics
import subprocess
import sys
import types

import numpy as np
import pytest

import autodiff as ad

SCALE = 2.0
TABLE = np.array([1.0, 2.0])
OPTIONS = {"power": 2, "terms": [1.0]}
HISTORY = []
CALLS = 0


def helper(x):
    return SCALE * x


@dataclasses.dataclass
class Model:
    weights: np.ndarray
    rate: float = 1.0
    shift = 0.0

    def __call__(self, x):
        return self.rate * (self.weights @ x + self.shift) ** 2


def test_a_changed_global_takes_effect_also_in_a_helper(monkeypatch):
    slope = ad.grad(lambda x: helper(x) * x)
    for scale in (2.0, 3.0, 5.0, 7, 2.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert slope(1.0) == 2 * scale
    monkeypatch.setitem(globals(), "helper", np.sin)
    assert slope(0.0) == 0


def test_changed_elements_and_items_take_effect(monkeypatch):
    table, options = TABLE.copy(), {"power": 2, "terms": [1.0]}
    slope = ad.grad(lambda x: table.sum() * x ** options["power"] * sum(options["terms"]))
    assert slope(1.0) == 6
    table[0] = 2
    assert slope(1.0) == 8
    options["power"] = 3
    assert slope(1.0) == 12
    options["terms"].append(1.0)
    assert slope(1.0) == 24
    table = np.ones(5)
    assert slope(1.0) == 30


def test_changed_attributes_take_effect(monkeypatch):
    model = Model(np.ones(1))
    slope = ad.grad(model)
    assert slope(np.ones(1)) == 2
    model.rate = 2.0
    assert slope(np.ones(1)) == 4
    monkeypatch.setattr(Model, "shift", 1.0)
    assert slope(np.ones(1)) == 8
    model.shift = 2.0
    model.weights *= 2
    assert slope(np.ones(1)) == 32


def test_changed_defaults_sets_modules_and_partials_take_effect(monkeypatch):
    module, chosen, weights = types.ModuleType("settings"), {"a"}, np.ones(1)
    module.rate = 1.0

    def f(y, x, scale=1.0):
        return y[0] * x * scale * module.rate * len(chosen) * (2 if "b" in chosen else 1)

    slope = ad.grad(functools.partial(f, weights))
    changes = [
        lambda: setattr(module, "rate", 2.0),
        lambda: chosen.add("b"),
        lambda: weights.fill(3),
        lambda: setattr(f, "__defaults__", (5.0,)),
    ]
    for change in [lambda: None, *changes]:
        change()
        assert slope(1.0) == f(weights, 1.0)


def test_a_function_without_source_sees_the_present_globals():
    scope = {"np": np, "rate": 1.0}
    exec("def f(x): return np.sum(rate * x**2) if x[0] > 0 else x[1]", scope)
    slope = ad.grad(scope["f"])
    assert slope(np.ones(2)).tolist() == [2, 2]
    scope["rate"] = 2.0
    assert slope(np.ones(2)).tolist() == [4, 4]
    assert slope(-np.ones(2)).tolist() == [0, 1]


def test_a_file_that_was_edited_after_its_import_is_not_believed(tmp_path, monkeypatch):
    (path := tmp_path / "edited_later.py").write_text("def f(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    import edited_later

    del sys.modules["edited_later"]
    path.write_text("def f(x):\n    return 30 * x\n")
    assert ad.grad(edited_later.f)(1.0) == 2


def test_a_cached_helper_gives_what_its_cache_holds():
    rate = [2.0]

    @functools.cache
    def weights(n):
        return rate[0] * np.ones(n)

    slope = ad.grad(lambda x: x * weights(2).sum())
    assert slope(1.0) == 4
    rate[0] = 3.0
    assert slope(1.0) == 4
    weights.cache_clear()
    assert slope(1.0) == 6


def test_writes_outside_happen_once_with_plain_values_also_when_a_guard_fails(monkeypatch, capsys):
    monkeypatch.setitem(globals(), "HISTORY", [])
    monkeypatch.setitem(globals(), "CALLS", 0)
    total, model = np.zeros(1), Model(np.ones(1))

    def f(x):
        global CALLS
        CALLS += 1
        HISTORY.append(x * x)
        total[0] += x
        model.last = x
        print(f"at {x:.1f}", x > 0)
        return x * len([0] * int(x))

    slope = ad.grad(f)
    assert [slope(x) for x in (1.0, 2.0, 1.0, 3.0, 2.0)] == [1, 2, 1, 3, 2]
    assert (CALLS, HISTORY, total.tolist(), model.last) == (5, [1, 4, 1, 9, 4], [9], 2)
    assert {type(x) for x in (*HISTORY, model.last)} == {float}
    assert capsys.readouterr().out == "".join(f"at {x}.0 True\n" for x in (1, 2, 1, 3, 2))


def test_a_list_outside_may_grow_inside_a_staged_loop():
    history = []

    def f(x):
        while x > 1:
            history.append(x := x / 2)
        return x

    slope = ad.grad(f)
    assert (slope(3.0), slope(5.0)) == (0.25, 0.125)
    assert history == [1.5, 0.75, 2.5, 1.25, 0.625]
    assert slope.explain(3.0).unstaged == {}


def test_a_list_that_is_appended_to_and_read_holds_the_new_item():
    history = [1.0]

    def f(x):
        history.append(x)
        return sum(history) * x

    slope = ad.grad(f)
    assert [slope(2.0), slope(2.0)] == [5, 7]


def test_what_was_done_before_an_error_stands(capsys):
    history = []

    def f(x):
        history.append(x)
        print("before")
        return np.ones(2)[int(x)] * x

    slope = ad.grad(f)
    slope(1.0)
    with pytest.raises(IndexError):
        slope(2.0)
    assert (history, capsys.readouterr().out) == ([1, 2], "before\n" * 2)


def test_prints_in_a_loop_logs_and_files_get_each_line_once(capsys, caplog):
    file = io.StringIO()

    def f(x):
        for k in range(6):
            x = x * 2
            if k % 3 == 0:
                print("step %d: %.1f" % (k, x))  # noqa: UP031
        logging.getLogger("model").warning("end %s", x)
        file.write("x")
        return x

    slope = ad.grad(f)
    assert [slope(1.0), slope(2.0)] == [64, 64]
    assert capsys.readouterr().out == "step 0: 2.0\nstep 3: 16.0\nstep 0: 4.0\nstep 3: 32.0\n"
    assert (caplog.messages, file.getvalue()) == (["end 64.0", "end 128.0"], "xx")


@pytest.mark.parametrize("source", ["generator", "global", "python"])
def test_draws_are_those_that_the_function_would_make(source):
    def outcomes(transform):
        rng = np.random.default_rng(1)
        np.random.seed(1)
        random.seed(1)
        draw = {"generator": rng.random, "global": np.random.rand, "python": random.random}[source]

        def f(x):
            y = x * draw()
            return sum(y * draw() for _ in [0] * int(3 * draw())) + 0 * x

        return [transform(f)(1.0) for _ in range(3)] + list(map(transform(f), [1.0] * 9)), draw()

    got, wanted = outcomes(ad.grad), outcomes(lambda f: f)
    np.testing.assert_allclose([*got[0], got[1]], [*wanted[0], wanted[1]])


def test_a_normal_draw_has_slopes_by_its_mean_and_scale():
    slopes = ad.grad(lambda m, s: np.random.default_rng(3).normal(m, s, 4).sum(), (0, 1))(1.0, 2.0)
    np.testing.assert_allclose(slopes, [4, np.random.default_rng(3).normal(size=4).sum()])


def test_a_generator_without_a_seed_draws_anew():
    slope = ad.grad(lambda x: x * np.random.default_rng().random())
    assert len({slope(1.0) for _ in range(4)}) == 4


def test_an_iterator_outside_gives_one_item_for_each_call():
    batches = iter([np.ones(2), np.ones(3), np.ones(4)])
    slope = ad.grad(lambda x: x * next(batches).sum())
    assert [slope(1.0) for _ in range(3)] == [2, 3, 4]


def test_jit_writes_to_its_arguments_and_grad_does_not():
    def f(x, y):
        x *= 2
        y[0] = x[0]
        return x @ y

    x, y = np.ones(2), np.ones(2)
    assert ad.grad(f)(x, y).tolist() == [8, 2]
    assert (x.tolist(), y.tolist()) == ([1, 1], [1, 1])
    ad.jit(f)(x, y)
    assert (x.tolist(), y.tolist()) == ([2, 2], [2, 1])


@pytest.mark.parametrize(
    "split",
    [
        lambda x: (x, x),
        lambda x: (x[:3], x[1:]),
        lambda x: (x[::2], x[1::2]),
        lambda x: (x, x[::-1]),
    ],
)
def test_arguments_that_overlap_do_so_after_a_call_in_which_they_did_not(split):
    def f(a, b):
        a += 1
        b *= a
        return a + b

    jitted, ours, numpys = ad.jit(f), np.arange(4.0), np.arange(4.0)
    jitted(*(part.copy() for part in split(ours)))
    jitted(split(np.arange(4.0))[0], split(np.arange(4.0))[1])
    np.testing.assert_array_equal(jitted(*split(ours)), f(*split(numpys)))
    np.testing.assert_array_equal(ours, numpys)


def test_the_layout_of_an_argument_decides_whether_a_reshape_is_a_view():
    def f(x):
        x.reshape(-1)[0] = 5

    jitted = ad.jit(f)
    for order, first in [("C", 5), ("F", 0), ("C", 5)]:
        jitted(x := np.zeros((2, 3), order=order))
        assert x[0, 0] == first


def test_a_result_is_the_callers_own():
    constant = ad.jit(lambda x: (np.ones(2), x, x))
    x = np.zeros(2)
    for array in constant(x):
        array += 1
    assert [y.tolist() for y in (*constant(x), x)] == [[1, 1], [0, 0], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    "f",
    [
        lambda x: statistics.NormalDist().cdf(x[0]),
        lambda x: np.ma.masked_array(x).sum(),
        lambda x: np.array(x, object).sum(),
        lambda x: float(repr(float(x[0]))),
        lambda x: np.frombuffer(x.tobytes()).sum(),
        lambda x: x.view(np.int64).view(float).sum(),
        lambda x: pickle.loads(pickle.dumps(x)).sum(),
        lambda x: sum({x[0], x[1]}),
        lambda x: (np.ma.array([1.0, 2.0], mask=[0, 1]) * x).sum(),
    ],
)
def test_no_way_out_drops_a_derivative(f):
    with pytest.raises(ad.TracingError, match=r"test_outside\.py"):
        ad.grad(f)(np.array([1.0, 2.0]))


def test_a_refusal_cannot_be_caught():
    def f(x):
        try:
            return np.spacing(x)
        except Exception:
            return 0.0

    with pytest.raises(ad.TracingError):
        ad.grad(f)(1.0)


def test_a_view_of_a_dict_sees_what_the_same_call_has_stored():
    table = {"a": 1.0}
    view = table.values()

    def f(x):
        table["a"] += 1
        return x * sum(view)

    slope = ad.grad(f)
    assert [slope(1.0), slope(1.0), table["a"]] == [2, 3, 3]


def test_a_sort_by_methods_sees_what_the_same_call_has_stored():
    way = [1]

    @dataclasses.dataclass
    class Item:
        size: float

        def __lt__(self, other):
            return way[0] * self.size < way[0] * other.size

    def f(x):
        way[0] = -way[0]
        return x * sorted([Item(2.0), Item(3.0)])[0].size

    slope = ad.grad(f)
    assert [slope(1.0), slope(1.0)] == [3, 2]


def test_a_reshaped_view_that_is_stored_stays_a_view():
    whole, holder = np.zeros(4), {}
    ad.jit(lambda: holder.update(square=whole.reshape(2, 2)))()
    holder["square"][1, 1] = 5
    assert whole[3] == 5


def test_a_target_after_a_star_reads_an_object_anew():
    sizes = {2}

    def f(x):
        first, *_, (last,) = [x, 0, 0, sizes]
        return first * last

    slope = ad.grad(f)
    assert slope(1.0) == 2
    sizes.symmetric_difference_update({2, 3})
    assert slope(1.0) == 3


def test_a_function_that_is_typed_in_ipython_is_staged(tmp_path):
    script = """
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell('''import numpy as np, autodiff as ad
%env SOMETHING=1
def f(x):
    y = np.zeros(1)
    for k in range(9):
        y[0] += k * x
    return y[0]''')
check = "assert (ad.grad(f)(1.0), ad.grad(f).explain(1.0).single_use) == (36, None)"
shell.run_cell(check).raise_error()
"""
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
