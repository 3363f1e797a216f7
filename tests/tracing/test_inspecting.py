"""Pictures, steps, formulas and networkx graphs of NumPy functions."""

import networkx as nx
import numpy as np
import pytest
import scipy.special
import sympy

import autodiff as ad

OFFSETS = np.array([1.0, 2.0])
TOOLS = [ad.draw, ad.backprop_steps, ad.to_sympy, ad.to_networkx]


def wave(x, y):
    phase = x * y
    return np.sin(phase)


def loss(params, θ):
    hidden = np.tanh(params["w"] * θ + OFFSETS)
    hidden += params["b"]
    return np.sum(hidden**2)


def heat(k, u, place):
    while u.max() > 0.5:
        u[1:-1] += k * (u[2:] - 2 * u[1:-1] + u[:-2])
        if u[place[0]] < 0:
            raise ValueError("unstable")
    return u[place[0]] ** 2


PARAMS = {"w": np.array([0.3, 0.4]), "b": 0.5}
HEAT = 0.2, np.array([0, 0, 1.0, 0, 0]), np.array([1])
LINE = wave.__code__.co_firstlineno


def test_a_picture_has_the_users_names_lines_and_values():
    assert repr(ad.draw(wave, (1.0, 2.0))).splitlines() == [
        "x: placeholder",
        "y: placeholder",
        f"phase: x * y; line {LINE + 1}",
        f"wave: sin(phase); line {LINE + 2}; = {np.sin(2):.4g}",
    ]


def test_a_picture_names_parts_of_nests_globals_and_each_value_of_a_variable():
    titles = {x.partition(":")[0] for x in repr(ad.draw(loss, (PARAMS, 2.0))).splitlines()}
    assert {"params['w']", "params['b']", "θ", "OFFSETS", "hidden", "hidden_1", "loss"} <= titles


def test_a_picture_of_a_gradient_has_its_rules():
    text = repr(ad.draw(ad.grad(wave), (1.0, 2.0)))
    assert "phase.grad += grad * cos(phase)" in text and f"x.grad: = {2 * np.cos(2):.4g}" in text


@pytest.mark.parametrize("transform", [lambda f: f, ad.grad])
def test_no_check_or_token_of_the_tracer_is_shown(transform):
    text = repr(ad.draw(transform(heat), HEAT)).lower()
    assert "u: loop variable" in text or "u_1: loop variable" in text
    assert not any(word in text for word in ("require", "identity", "checked", "state:"))
    graph = ad.to_networkx(transform(heat), HEAT)
    assert {"Require", "Identity"}.isdisjoint(dict(graph.nodes(data="type")).values())


def test_checks_are_not_among_the_pruned_ops():
    picture = ad.draw(lambda x, k: x[k[0]], (OFFSETS, np.array([1])), pruned=True)
    assert "require" not in repr(picture).lower()


def test_the_steps_have_names_lines_and_the_gradient_of_each_float():
    steps = ad.backprop_steps(wave, (1.0, 2.0))
    assert [step.name for step in steps] == ["wave", "phase"]
    assert repr(steps[1]).startswith(f"MulGrad at phase (line {LINE + 1}): x.grad += grad * y")
    np.testing.assert_allclose(steps.gradients, [2 * np.cos(2), np.cos(2)])
    assert f"line {LINE + 1}" in steps.picture().svg


def test_an_assignment_that_unpacks_names_each_part():
    def f(p):
        mass, speed = p
        energy, momentum = mass * speed**2, mass * speed
        return energy + momentum

    assert {"mass", "speed", "energy", "momentum"} <= set(ad.to_networkx(f, (OFFSETS,)))
    with pytest.raises(ValueError, match="too many values"):
        ad.to_networkx(f, (np.ones(3),))


def test_a_variable_may_have_any_name():
    def f(x):
        φ = np.sin(x)
        return φ * x

    assert [step.name for step in ad.backprop_steps(f, (1.0,))] == ["f", "φ"]


def test_the_steps_of_a_gradient_end_in_the_second_derivative():
    steps = ad.backprop_steps(ad.grad(wave), (1.0, 2.0), argnums=0)
    np.testing.assert_allclose(steps.gradients, [-4 * np.sin(2)])


def test_the_steps_go_through_a_loop_and_a_custom_rule():
    @ad.custom_gradient
    def square(x):
        return x * x, lambda grad: 2 * x * grad

    def f(x):
        while x < 100:
            x = square(x)
        return x

    np.testing.assert_allclose(ad.backprop_steps(f, (2.0,)).gradients, [8 * 2.0**7])


def test_a_formula_is_in_the_float_arguments_and_has_the_structure_of_the_result():
    x, y = sympy.symbols("x y", real=True)
    assert ad.to_sympy(wave, (1.0, 2.0)) == sympy.sin(x * y)
    assert ad.to_sympy(wave, (1.0, 2)) == sympy.sin(2 * x)
    assert ad.to_sympy(ad.grad(wave, (0, 1)), (1, 2)) == (
        sympy.sin(x * y).diff(x),
        sympy.sin(x * y).diff(y),
    )


def test_a_formula_has_both_sides_of_a_branch_and_the_numbers_from_outside():
    def f(x, k):
        return OFFSETS[k[0]] * x if x > 0 else -x

    x = sympy.Symbol("x", real=True)
    assert ad.to_sympy(f, (1.0, np.array([1]))) == sympy.Piecewise((2 * x, x > 0), (-x, True))


def test_a_formula_that_holds_only_at_the_point_is_refused():
    def f(x):
        return scipy.special.hyp1f1(1, 2, x)

    with pytest.raises(ValueError, match=r"only for these arguments.*return scipy\.special"):
        ad.to_sympy(f, (0.5,))


def test_a_function_with_no_source_has_a_formula_and_its_parameters_names():
    f = eval("lambda rate: np.exp(2 * rate)", {"np": np})
    assert ad.to_sympy(f, (1.0,)) == sympy.exp(2 * sympy.Symbol("rate", real=True))


def test_a_networkx_graph_has_names_and_lines():
    graph = ad.to_networkx(wave, (1.0, 2.0))
    assert sorted(graph.edges()) == [("phase", "wave"), ("x", "phase"), ("y", "phase")]
    assert graph.nodes["phase"]["line"].endswith(f":{LINE + 1}: phase = x * y")
    gradient = ad.to_networkx(ad.grad(wave), (1.0, 2.0))
    assert gradient.edges["x", "phase", 0]["tensor"] == "x:0"
    assert nx.is_directed_acyclic_graph(gradient) and "".join(nx.generate_graphml(gradient))


@pytest.mark.parametrize("shuffles", [False, True])
@pytest.mark.parametrize("tool", TOOLS)
def test_nothing_changes_outside(tool, shuffles, graph, capsys):
    random, history, total, x = np.random.default_rng(3), [], np.zeros(2), np.ones(2)

    def f(x):
        order = np.arange(2)
        if shuffles:
            random.shuffle(order)
        x *= random.normal(size=2)[order]
        total[:] += x
        history.append(x.sum())
        print("called")
        return x.sum()

    tool(f, (x,))
    assert not history and not total.any() and (x == 1).all()
    assert not capsys.readouterr().out and not graph.get_operations()
    assert random.normal() == np.random.default_rng(3).normal()


@pytest.mark.parametrize("tool", TOOLS)
def test_mistakes_are_named(tool):
    tensor = ad.constant(1.0, ad.float64)
    with pytest.raises(TypeError, match="tuple of its arguments"):
        tool(np.sin, np.ones(2))
    with pytest.raises(TypeError, match="uses a tensor"):
        tool(lambda x: x * tensor, (1.0,))
    with pytest.raises(TypeError, match="must return arrays or numbers"):
        tool(lambda x: None, (1.0,))
    with pytest.raises(IndexError):
        tool(lambda x, k: x[k[0]], (OFFSETS, np.array([5])))
