import re

import autodiff as tf
from autodiff.compiler.printing import describe
from tests.compiler.programs import fed, optimized


def test_a_loop_and_a_branch_read_as_code():
    x = fed()
    y = tf.while_loop(lambda y: y < 100, lambda y: tf.cond(y > 0, lambda: y * x, lambda: x), [x])
    assert describe(optimized(y)).splitlines() == [
        "program(v0: float64):",
        "    v1, v2 = loop(v3: int64 = 0, v4: float64 = v0):",
        "        v5: bool = Less(v4, 100.0)",
        "        break unless v5",
        "        v6: bool = Greater(v4, 0.0)",
        "        v7 = branch(v6):",
        "            v8: float64 = Mul(v4, v0)",
        "            give v8",
        "        else:",
        "            give v0",
        "        v9: int64 = AddV2(v3, 1)",
        "        continue with v9, v7",
        "    v10: float64 = Copy(v2)",
        "    return v10",
    ]


def test_variables_unknown_sizes_and_values_changed_in_place_are_marked():
    write = tf.scatter_add(tf.Variable(tf.zeros([4]), name="table"), [1], [2.0])
    text = describe(optimized([write.op, -fed(None, 3)]))
    assert text.startswith("program(v0: float64[n0, 3], v1: float32[4]):\n    # v1 is 'table'\n")
    assert re.search(r"v\d!: float32\[4\] = Copy\(v1\)", text)
    assert re.search(r"# 'table' gets v\d$", text)


def test_the_setting_prints_each_stage_that_changes_the_program(monkeypatch, capsys):
    monkeypatch.setenv("AUTODIFF_STAGES", "print")
    x = fed()
    tf.compile([x], x**2, backend="numpy")(3.0)
    stages = re.findall("---- (.*) ----", capsys.readouterr().err)
    assert stages == ["lower", "multiply_out_powers"]
