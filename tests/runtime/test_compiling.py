import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler import costs
from autodiff.compiler.c import toolchain, units
from autodiff.compiler.codegen import arranging


def power_and_slope(x, limit):
    """Multiply by x until the limit is passed."""
    y = tf.while_loop(lambda y: y < limit, lambda y: y * x, [tf.ones_like(x)])
    return [y, *tf.gradients(y, x)]


@pytest.fixture
def power():
    x = tf.placeholder(tf.float64, [])
    return [x], power_and_slope(x, 100)


def test_the_source_runs_without_autodiff(tmp_path):
    x = tf.placeholder(tf.float64, [None])
    table = np.arange(100.0)
    y = tf.scan(lambda total, element: total * element + tf.gather(table, 2), x)
    program = tmp_path / "program.py"
    program.write_text(tf.compile([x], [y, *tf.gradients(y[-1], x)]).source)
    script = (
        "import sys; sys.modules['autodiff'] = None; import program, numpy; "
        "print([y.tolist() for y in program.run(numpy.array([3.0, 4.0, 5.0]))])"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "[[3.0, 14.0, 72.0], [20.0, 15.0, 14.0]]\n"


def test_no_name_of_the_users_becomes_code():
    scope = {"tf": tf}
    code = "x = tf.placeholder(tf.float32, [], name='import'); y = tf.sin(x, name='exit/os.system')"
    exec(compile(code, 'a\nraise SystemExit """ */', "exec"), scope)
    function = tf.compile([scope["x"]], scope["y"])
    module = {}
    exec(function.source, module)
    assert module["run"](np.float32(0)) == [0]
    assert "system" not in function.c_source(0) and "SystemExit" not in function.c_source(0)


def test_c_source_and_explain_need_no_compiler_and_auto_stays_on_numpy(power, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(toolchain, "_broken", set())
    function = tf.compile(*power)
    assert function.explain(3.0).backend == "numpy"
    with pytest.warns(RuntimeWarning, match="CC is 'no-such-compiler', which was not found"):
        assert function(3.0) == [243, 405]
    assert tf.compile(*power)(3.0) == [243, 405]
    assert function.c_source(3.0).count("for (;;)") == 2
    assert function.explain(3.0).backend == "numpy"
    assert "no working C compiler" in function.explain(3.0)
    with pytest.raises(tf.errors.UnavailableError, match=r"no-such-compiler.*pip install ziglang"):
        tf.compile(*power, backend="native")


def test_a_broken_compiler_leaves_auto_working_with_one_warning(power, monkeypatch):
    monkeypatch.setenv("CC", f"'{sys.executable}' -c 'exit(3)'")
    monkeypatch.setattr(toolchain, "_broken", set())
    with pytest.warns(RuntimeWarning, match="failed with status 3") as caught:
        assert [tf.compile(*power)(3.0) for _ in range(2)] == [[243, 405]] * 2
    assert len(caught) == 1


def test_the_environment_sets_the_default_back_end(power, monkeypatch):
    monkeypatch.setenv("AUTODIFF_BACKEND", "numpy")
    assert tf.compile(*power).explain(3.0).backend == tf.Session().backend == "numpy"
    assert tf.compile(*power, backend="auto").explain(3.0).backend == "native"
    monkeypatch.setenv("AUTODIFF_BACKEND", "gpu")
    with pytest.raises(ValueError, match="AUTODIFF_BACKEND must be one of"):
        tf.Session()


@pytest.mark.parametrize(("trips", "backend"), [(3, "numpy"), (1_000_000, "native")])
def test_auto_counts_the_work_of_a_loop_whose_trip_count_is_known(trips, backend):
    x = tf.placeholder(tf.float64, [])
    _, y = tf.while_loop(lambda i, _: i < trips, lambda i, y: (i + 1, tf.sin(y)), [0, x])
    assert tf.compile([x], tf.gradients(y, x)).explain(1.0).backend == backend


@pytest.mark.parametrize(
    ("step", "backend"),
    [(tf.sin, "numpy"), (tf.linalg.inv, "native"), (tf.linalg.cholesky, "native")],
)
def test_auto_counts_a_factorisation_as_many_calls(step, backend):
    x = tf.placeholder(tf.float64, [3, 3])
    _, y = tf.while_loop(lambda i, _: i < 10_000, lambda i, y: (i + 1, step(y)), [0, x])
    assert tf.compile([x], y).explain(np.eye(3)).backend == backend


def test_auto_compiles_once_enough_runs_have_been_counted():
    x = tf.placeholder(tf.float64, [])
    _, y = tf.while_loop(lambda i, _: i < 1000, lambda i, y: (i + 1, tf.sin(y)), [0, x])
    function, seen = tf.compile([x], y), []
    for _ in range(60):
        seen.append(function.explain(1.0).backend)
        function(1.0)
    assert seen == sorted(seen, reverse=True) and set(seen) == {"numpy", "native"}


def test_a_long_compile_is_spread_over_runs_and_a_warm_cache_switches_no_sooner(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(costs, "timetable", lambda *_: costs.Timetable(3, 20))
    monkeypatch.setattr(arranging, "_LONGEST_FUNCTION", 40)
    monkeypatch.setattr(units, "_LEAST_COST", 100)
    monkeypatch.setattr(units, "_MOST_COST", 700)
    y = x = tf.placeholder(tf.float64, [])
    for _ in range(20):
        y = tf.sin(y) + x
    seen, compiled_at, compile_units = [], [], toolchain.compile_units

    def noted(*given):
        compiled_at.append(len(seen))
        if len(compiled_at) == 1:
            raise KeyboardInterrupt
        return compile_units(*given)

    monkeypatch.setattr(toolchain, "compile_units", noted)
    expected = tf.compile([x], y, "numpy")(0.5)
    for function in (tf.compile([x], y), tf.compile([x], y)):
        for run in range(22):
            seen.append(function.explain(0.5).backend)
            if run == 4 and not compiled_at:
                with pytest.raises(KeyboardInterrupt):
                    function(0.5)
            assert function(0.5) == pytest.approx(expected)
    assert seen == (["numpy"] * 19 + ["native"] * 3) * 2
    assert len(set(compiled_at)) == len(compiled_at) > 3 and max(compiled_at) <= 20


def test_one_program_mixes_native_and_numpy_regions():
    x = tf.placeholder(tf.float64, [3])
    states = tf.scan(lambda total, element: total * element, x)
    large = tf.gather(states, tf.unique([1, 2] * tf.cast(states[1:] > 2, tf.int32)).y)
    y = tf.reduce_sum(large)
    (slope,) = tf.gradients(y, x)
    function = tf.compile([x], [y, slope, *tf.gradients(slope[0], x)], "native")
    assert [r.tolist() for r in function([2, 3, 4])] == [30, [15, 10, 6], [0, 5, 3]]
    explanation = function.explain([2, 3, 4])
    assert sum(region.loops for region in explanation.regions) == 4
    assert "Unique" in {fallback.origin.type for fallback in explanation.fallbacks}
    assert "test_compiling.py" in explanation


def test_a_native_loop_runs_inside_one_that_stays_on_numpy():
    x = tf.placeholder(tf.float64, [])

    def grow(text, found):
        power = power_and_slope(x + tf.cast(tf.size(found), x.dtype), 100)[0]
        return text + "a", tf.concat([found, [power]], 0)

    start = "", tf.zeros([0], x.dtype)
    _, found = tf.while_loop(lambda text, _: tf.not_equal(text, "aa"), grow, start)
    function = tf.compile([x], [found, *tf.gradients(found, x)], "native")
    assert [r.tolist() for r in function(3.0)] == [[243, 256], 405 + 256]
    assert [region.loops for region in function.explain(3.0).regions if region.loops] == [1, 2]


def test_a_function_pickles_with_its_variables_and_without_its_graph(backend):
    x, v = tf.placeholder(tf.float64, []), tf.Variable(np.float64(10))
    function = tf.compile([x], {"power": power_and_slope(x, v.assign_add(20))}, backend)
    assert function(3.0) == {"power": [81, 108]}
    data = pickle.dumps(function)
    assert b"Operation" not in data
    copy = pickle.loads(data)
    assert [copy(2.0)["power"][0] for _ in range(2)] == [64, 128]
    assert function(2.0)["power"][0] == 64


def test_a_function_can_be_retyped_to_float64(backend):
    x, v = tf.placeholder(tf.float32, [2]), tf.Variable(3.0)
    noise = tf.random_uniform([2], seed=1)
    y = tf.foldl(lambda s, i: s * v + tf.cast(i, tf.float32), tf.range(2), x)
    narrow = tf.compile([x], [y, *tf.gradients(y * y, x), noise], backend)
    point = np.array([1e-9, 0.1])
    y, slope, draws = narrow.in_float64()(point)
    np.testing.assert_allclose([y, slope], [9 * point + 1, 18 * (9 * point + 1)], rtol=1e-14)
    assert draws.dtype == np.float64 and draws.tolist() == narrow(point)[2].tolist()


def test_variables_are_the_sessions_if_one_is_given():
    v = tf.Variable(1)
    session = tf.Session()
    session.run(v.assign(5))
    assert tf.compile([], v.assign_add(1), session=session)() == session.run(v) == 6
    assert tf.compile([], tf.Variable(v + 1) * 1)() == 2


def test_threads_each_get_their_own_results(backend):
    x = tf.placeholder(tf.float64, [500])
    function = tf.compile([x], tf.foldl(lambda s, _: s[::-1] + x, tf.range(100), x), backend)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: function(np.full(500, k)), range(40)))
    assert [set(result) for result in results] == [{101 * k} for k in range(40)]


def test_the_wrong_number_of_arrays_names_the_inputs(power):
    with pytest.raises(TypeError, match=r"Expected 1 arrays, for \['Placeholder:0'\]"):
        tf.compile(*power)()


def test_a_sparse_tensor_may_be_an_input():
    x = tf.sparse_placeholder(tf.float32)
    function = tf.compile([x], [2 * x.values, tf.shape(x, out_type=tf.int64), tf.rank(x)])
    results = function(tf.SparseTensorValue([[0, 1]], [3], [2**40, 2**40]))
    assert [result.tolist() for result in results] == [[6], [2**40, 2**40], 2]


def test_the_source_names_a_notebooks_cell_as_it_is():
    scope = {"tf": tf}
    code = "x = tf.placeholder(tf.float32, []); y = tf.sin(x)"
    exec(compile(code, "Cell In[3]", "exec"), scope)
    assert "# Sin, Cell In[3]:1\n" in tf.compile([scope["x"]], scope["y"]).source
