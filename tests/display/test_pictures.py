import itertools
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import autodiff as tf
from autodiff.display import layout, svg
from docs.generate_pictures import FOLDER, pictures

SVG = "{http://www.w3.org/2000/svg}"


def scalar(name):
    return tf.placeholder(tf.float64, [], name=name)


def groups(picture, kind):
    found = ElementTree.fromstring(picture.svg).iter(f"{SVG}g")
    return [g for g in found if set(kind.split()) <= set(g.get("class", "").split())]


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def boxes(picture, role=""):
    return {texts(g)[0]: texts(g)[1:] for g in groups(picture, f"box {role}")}


def all_texts(picture):
    return texts(ElementTree.fromstring(picture.svg))


def area(group):
    """Left, top, right and bottom."""
    if (rectangle := group.find(f"{SVG}rect")) is not None:
        x, y, width, height = (float(rectangle.get(k)) for k in ("x", "y", "width", "height"))
    else:
        path = group.find(f"{SVG}path").get("d")
        x, y, height, width, _ = map(float, path.translate(str.maketrans("Mvh", "   ")).split())
    return x, y, x + width, y + height


def named(picture, title):
    (group,) = (g for g in groups(picture, "box") if texts(g)[0] == title)
    return area(group)


def holds(outer, inner):
    return all(outer[k] <= inner[k] and inner[k + 2] <= outer[k + 2] for k in (0, 1))


def power_loop():
    x = scalar("x")
    y = tf.while_loop(lambda y: y < 20, lambda y: y * x, [tf.constant(1.0, tf.float64)])
    return x, y


def test_forward_ops_and_gradient_rules_have_their_own_boxes():
    w, x = scalar("w"), scalar("x")
    y = tf.sin(w * x, name="y")
    picture = tf.draw([y, tf.gradients(y, [w])], {w: 0, x: 3})
    assert boxes(picture, "forward") == {"mul": ["w * x"], "y": ["sin(mul)", "= 0"]}
    assert boxes(picture, "gradient") == {
        "y.grad": ["= 1"],
        "SinGrad": ["mul.grad += grad * cos(mul)"],
        "MulGrad": ["w.grad += grad * x"],
        "w.grad": ["= 3"],
    }


def test_a_rule_points_to_its_forward_op():
    x = scalar("x")
    y = tf.exp(tf.sin(x))
    picture = tf.draw([y, tf.gradients(y, x)])
    ends = set()
    for arrow in groups(picture, "arrow origin"):
        line, head = (path.get("d")[1:].replace("C", " ").split()[0] for path in arrow)
        ends.add(tuple(int(point.split(",")[0]) for point in (line, head)))
    for rule, op in [("SinGrad", "Sin"), ("ExpGrad", "Exp")]:
        start, tip = named(picture, rule)[0], named(picture, op)[2]
        assert any(abs(a - start) <= 1 and abs(b - tip) <= 1 for a, b in ends)


def test_detail_gives_each_op_of_a_gradient_a_box():
    x = scalar("x")
    picture = tf.draw(tf.gradients(tf.sin(x), x), detail=True)
    assert boxes(picture, "gradient")["Sin_grad/Cos"] == ["cos(x)"]
    assert len(groups(picture, "arrow origin")) == 2


def test_a_stack_lies_between_a_loop_and_its_gradient():
    x, y = power_loop()
    picture = tf.draw([y, tf.gradients(y, x)], {x: 3})
    (loop,), (gradient,) = (
        map(area, groups(picture, f"frame {r}")) for r in ("forward", "gradient")
    )
    assert holds(loop, named(picture, "mul")) and holds(gradient, named(picture, "MulGrad"))
    assert not holds(loop, named(picture, "x"))
    left, _, right, _ = named(picture, "stack of y")
    assert loop[2] < left < right < gradient[0]
    assert boxes(picture, "stack") == {"stack of y": ["9", "3", "1"]}


def test_no_stack_is_drawn_for_a_run_that_needs_none():
    x, y = power_loop()
    tf.gradients(y, x)
    assert not boxes(tf.draw(y), "stack")


def test_the_branch_that_was_not_taken_says_so_and_has_no_values():
    x = scalar("x")
    picture = tf.draw(tf.cond(x > 0, lambda: tf.sqrt(x), lambda: x * 1000), {x: 49})
    assert {"if true", "if false, not taken", "7"} <= set(all_texts(picture))
    assert "4.9e+04" not in picture.svg


def test_arrows_have_static_shapes_and_with_feeds_real_ones_and_values():
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    y = tf.reduce_sum(-x)
    assert "(?, 2)" in all_texts(tf.draw(y))
    assert {"(1, 2)", "[[-5 -7]]", "= -12"} <= set(all_texts(tf.draw(y, {x: [[5, 7]]})))


def test_what_pruning_drops_is_grey_on_request():
    a, b = scalar("a"), scalar("b")
    middle = tf.exp(a, name="middle")
    y, _ = tf.negative(middle, name="y"), tf.multiply(middle, b, name="spare")
    assert set(boxes(tf.draw(y))) == {"a", "middle", "y"}
    assert set(boxes(tf.draw(y, pruned=True), "pruned")) == {"b", "spare"}
    assert set(boxes(tf.draw(y, {middle: 1}, pruned=True), "pruned")) == {"a", "b", "spare"}


def test_an_optimizers_step_is_one_box_and_changes_no_variable():
    v = tf.Variable(3.0, name="v")
    step = tf.train.AdamOptimizer().minimize(tf.square(v))
    with tf.Session(backend="numpy") as session:
        session.run(tf.global_variables_initializer())
        session.run(v.assign(5.0))
        picture = tf.draw(step, {})
        assert session.run(v) == 5
    assert boxes(picture)["Adam"][1] == "updates v" and "10" in all_texts(picture)


def test_writes_in_place_do_not_reach_the_session():
    v = tf.Variable([1.0, 2.0])
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, 0, -1)
    keys = tf.constant([5], tf.int64)
    writes = [tf.scatter_add(v, [0], [10.0]), table.insert(keys, [7.0])]
    with tf.Session(backend="numpy") as session:
        session.run([v.initializer, table.size()])
        assert "= [11 2]" in all_texts(tf.draw(writes, session=session))
        assert session.run(v).tolist() == [1, 2]
        assert session.run(table.lookup(keys)).tolist() == [-1]


def test_drawing_values_leaves_a_finalized_graph_as_it_was(graph):
    x, y = power_loop()
    graph.finalize()
    before = [(op.name, len(op.outputs)) for op in graph.get_operations()]
    assert boxes(tf.draw(y, {x: 3}))["last_y"] == ["= 27"]
    assert [(op.name, len(op.outputs)) for op in graph.get_operations()] == before
    assert graph.finalized


def test_name_scopes_fold_with_their_gradients():
    x = y = scalar("x")
    for layer in range(4):
        with tf.name_scope(f"layer{layer}"):
            for _ in range(25):
                y = tf.sin(y)
    shown = boxes(tf.draw(tf.gradients(y, x)))
    assert shown["layer1"][0] == "25 ops" and shown["gradient of layer1"][0] == "50 ops"


@pytest.mark.parametrize("count", [100, pytest.param(2500, marks=pytest.mark.full)])
@pytest.mark.parametrize("is_wide", [False, True])
def test_ops_with_no_scope_fold_too(count, is_wide):
    x = y = scalar("x")
    terms = []
    for _ in range(count):
        terms.append(y := tf.sin(x if is_wide else y) * x)
    y = tf.add_n(terms)
    picture = tf.draw([y, tf.gradients(y, x)])
    assert 5 < len(groups(picture, "box")) <= 60 and len(picture.svg) < 60_000


def test_boxes_do_not_overlap_and_their_text_fits():
    xs = tf.placeholder(tf.float64, [None], name="a_very_long_name_" * 5)
    y = tf.scan(lambda a, row: tf.cond(a > 1, lambda: tf.sin(a * row), lambda: a + row), xs)
    found = groups(tf.draw([y, tf.gradients(y, xs)], {xs: [1, 2, 3]}), "box")
    for a, b in itertools.combinations(map(area, found), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    for group in found:
        left, _, right, _ = area(group)
        assert max(map(len, texts(group))) * 0.602 * layout.FONT < right - left


def test_a_label_moves_out_of_an_arrows_way_and_not_onto_a_box():
    w, start = scalar("w"), scalar("start")
    y = tf.while_loop(lambda h: h < 1.2, lambda h: w * tf.sin(h), [start])
    picture = tf.draw([y, tf.gradients(y, [w, start])], {w: 1.5, start: 0.5})
    found = ElementTree.fromstring(picture.svg).iter(f"{SVG}g")
    labels = [text for group in found if group.get("paint-order") for text in group]
    assert "1.5" in [label.text for label in labels]
    for label, box in itertools.product(labels, groups(picture, "box")):
        left, top, right, bottom = area(box)
        x, baseline = float(label.get("x")), float(label.get("y"))
        assert not (left < x < right and top < baseline < bottom + 8), label.text


def test_a_long_formula_is_not_broken_inside_a_shape():
    x = tf.placeholder(tf.float64, [2, 3], name="x")
    picture = tf.draw(tf.gradients(tf.sin(tf.tile(x, [4, 5])), [x]))
    assert boxes(picture)["TileGrad"][1:] == ["sum(reshape(grad, [4, 2, 5, 3]),", "[0, 2])"]


def test_a_long_call_is_broken_at_its_bracket_and_only_in_the_picture():
    name = "a_name_that_nearly_fills_its_box"
    picture = tf.draw(tf.square(tf.placeholder(tf.float32, [], name)))
    assert ">square(<" in picture.svg and f">{name})<" in picture.svg
    assert f"square({name})" in repr(picture)


def test_awkward_names_and_strings_stay_text():
    awkward = "<b>&\"'$x$\\N"

    def rule(op, grad):
        return -grad

    rule.__name__ = awkward
    tf.RegisterGradient("AwkwardInAPicture")(rule)
    x = scalar("x\\N>1")
    with x.graph.gradient_override_map({"Sin": "AwkwardInAPicture"}):
        y = tf.sin(x)
    picture = tf.draw([tf.gradients(y, x), tf.identity(tf.constant("</svg>\0$"))], {x: 1})
    assert {awkward, "x\\N>1", "= '</svg>\\x00$'"} <= set(all_texts(picture))
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.XML(picture.svg).iter()}
    assert tags == {"svg", "g", "rect", "path", "text", "title"}
    assert "$" not in picture.svg and "href" not in picture.svg


def contrast(*colours):
    """As WCAG 2 defines it."""
    channels = np.array([[int(c[k : k + 2], 16) / 255 for k in (1, 3, 5)] for c in colours])
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


def test_text_stands_out_from_the_pictures_own_paper():
    root = ElementTree.fromstring(tf.draw(tf.constant(1)).svg)
    paper = root.find(f"{SVG}rect")
    assert all(paper.get(k) == root.get(k) for k in ("width", "height"))
    for colours in svg.PALETTE.values():
        for ground in (colours.fill, colours.frame, paper.get("fill")):
            assert min(contrast(colours.text, ground), contrast(svg.INK, ground)) >= 4.5


def test_a_picture_is_saved_as_svg(tmp_path):
    picture = tf.draw(tf.constant("é"), {})
    picture.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text("utf-8") == picture._repr_svg_()
    with pytest.raises(ValueError, match=r"\.svg, not \.png"):
        picture.save(tmp_path / "a.png")


def test_nothing_to_draw_gives_an_empty_picture():
    assert boxes(tf.draw([])) == {}


def test_mistakes_are_named():
    x = scalar("x")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"feed a value for .* 'x'"):
        tf.draw(-x, {})
    with pytest.raises(TypeError, match="gives None for an x"):
        tf.draw(tf.gradients(scalar("other"), x))
    with pytest.raises(TypeError, match="feed_dict must be a dict"):
        tf.draw(x, tf.Session())
    with pytest.raises(ValueError, match="limit"):
        tf.draw(x, limit=0)


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["pygraphviz", "ipywidgets", "IPython"]))
import autodiff as tf
x = tf.constant(2.0)
steps = tf.backprop_steps(x * x, x)
print(steps.gradients[0], sorted(steps._repr_mimebundle_()))
for attempt in (lambda: tf.draw(x), steps.picture, steps.slider):
    try:
        attempt()
    except ImportError as error:
        print(str(error).partition(": ")[2])
"""


def test_without_the_extra_steps_work_and_a_picture_names_its_package():
    command, root = [sys.executable, "-c", WITHOUT_THE_EXTRA], Path(__file__).parents[2]
    result = subprocess.run(command, capture_output=True, text=True, cwd=root, check=True)
    assert result.stdout.splitlines() == [
        "4.0 ['text/html', 'text/plain']",
        *["pip install 'pygraphviz>=2.0.4'"] * 2,
        "pip install ipywidgets",
    ]


def test_the_pictures_in_the_docs_say_what_their_script_does(capfd):
    for name, picture in pictures().items():
        saved = ElementTree.parse(FOLDER / name).getroot()
        assert sorted(texts(saved)) == sorted(all_texts(picture))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("again", "frames"),
    [
        (lambda f, x: tf.map_fn(f, x), ["map (for each element)", "gradient of map, recomputing"]),
        (
            lambda f, x: tf.recompute_grad(f)(x),
            ["recompute_grad (function)", "gradient of recompute_grad"],
        ),
    ],
)
def test_what_a_gradient_computes_again_has_no_stack_and_is_drawn_once(again, frames):
    x = tf.placeholder(tf.float64, [2], name="x")
    y = again(lambda a: tf.sin(tf.exp(a)), x)
    lines = [
        line.strip() for line in repr(tf.draw([y, tf.gradients(y, x)], {x: [0, 1]})).split("\n")
    ]
    assert set(frames) <= set(lines)
    assert [line for line in lines if line.startswith(("stack", "checkpoints", "counter"))] == []
    assert sum("exp(" in line for line in lines) == 1
    assert "kept" not in {kind for *_, kind in tf.to_networkx(y).edges(data="kind")}
