"""Draws a program from a seed. A program is a function of an engine and of the values in scope."""

import random

# The kinds of the arguments and of the result: vector, table, array or integer.
STEPS = {
    "sin": "v:v",
    "custom": "v:v",
    "add": "vv:v",
    "product": "vv:v",
    "total": "vv:v",
    "element": "vvi:v",
    "where": "vv:v",
    "inner_gradient": "vv:v",
    "row": "ti:v",
    "gather": "ti:v",
    "gather_two": "tii:v",
    "block": "ti:v",
    "matmul": "vt:v",
    "scale": "tv:t",
    "mix": "ii:i",
    "is_positive": "v:i",
    "unstack": "t:a",
    "stack": "a:t",
    "read": "ai:v",
    "write": "aiv:a",
    "prefix": "vvi:v",
    "corner": "tii:t",
    "selected": "vv:v",
    "ranged": "vi:v",
    "growing": "vi:v",
    "chosen": "vvi:v",
    "pieces": "ti:v",
    "put_row": "tiv:t",
    "put_cell": "tiiv:t",
    "put_corner": "tiv:t",
    "put_ends": "vvi:v",
    "scattered": "tiiv:t",
    "picked": "tvii:v",
}
INPUT_KINDS = "vvtaii"
RESULT_KINDS = "vvta"


def program(seed):
    return _block(random.Random(seed), INPUT_KINDS, RESULT_KINDS, depth=3, least=2)


def _pick(draw, scope, kind):
    """The place of a value of this kind, mostly a recent one, so that little is dead."""
    places = [place for place, found in enumerate(scope) if found == kind]
    return places[-1] if draw.random() < 0.5 else draw.choice(places)


def _block(draw, scope, result_kinds, depth, least=0):
    statements = []
    for count in range(draw.randint(max(least, 1), 4)):
        is_nested = depth and (count < least - 1 or draw.random() < 0.3)
        make = draw.choice([_cond, _cond, _loop, _loop, _loop, _scan]) if is_nested else _step
        statement, kinds = make(draw, scope, depth - 1)
        statements.append(statement)
        scope += kinds
    results = [_pick(draw, scope, kind) for kind in result_kinds]

    def run(engine, values):
        values = list(values)
        for statement in statements:
            values += statement(engine, values)
        return [values[place] for place in results]

    return run


def _step(draw, scope, _):
    name = draw.choice([*STEPS, "write", "read", "write", "add", "product"])
    arguments, result = STEPS[name].split(":")
    places = [_pick(draw, scope, kind) for kind in arguments]
    return lambda engine, values: [getattr(engine, name)(*(values[p] for p in places))], result


def _kinds(draw):
    return "v" + "".join(draw.choices("vvtaai", k=draw.randint(0, 3)))


def _cond(draw, scope, depth):
    kinds, chooser = _kinds(draw), _pick(draw, scope, "i")
    first, second = (_block(draw, scope, kinds, depth) for _ in range(2))

    def statement(engine, values):
        return engine.cond(
            values[chooser], lambda: first(engine, values), lambda: second(engine, values)
        )

    return statement, kinds


def _loop(draw, scope, depth):
    kinds, bound = _kinds(draw), _pick(draw, scope, "i")
    initial = [_pick(draw, scope, kind) for kind in kinds]
    name = draw.choice(["loop", "loop", "loop_until", "collecting_loop"])
    checkpoints = draw.choice([None, None, None, None, 1, 2])
    body = _block(draw, scope + "i" + kinds, kinds, depth)

    def statement(engine, values):
        def step(i, state):
            return body(engine, [*values, i, *state])

        return getattr(engine, name)(values[bound], step, [values[p] for p in initial], checkpoints)

    return statement, kinds


def _scan(draw, scope, depth):
    table, start = _pick(draw, scope, "t"), _pick(draw, scope, "v")
    body = _block(draw, scope + "vv", "v", min(depth, 1))

    def statement(engine, values):
        def step(state, row):
            return engine.add(body(engine, [*values, state, row])[0], state)

        return [engine.scan(step, values[table], values[start])]

    return statement, "t"
