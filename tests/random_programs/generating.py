"""Draws a program from a seed. A program is a function of an engine and of the values in scope."""

import random
from typing import NamedTuple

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
MAPPING_STEPS = {"root": "v:v", "squashed": "v:v"}
INPUT_KINDS = "vvtaii"
RESULT_KINDS = "vvta"


LIGHT_STEPS = ["sin", "custom", "add", "product", "total", "where", "matmul", "scale", "mix"]
"""These index by nothing that differs among a map's elements, so those can run in lanes."""


class Mapping(NamedTuple):
    function: str
    count: int
    has_open_count: bool
    """Then it has up to two more elements, as only the run knows."""
    ending: str | None
    """With "singular", the last element's slope is NaN, and nothing uses that element. With
    "noisy", each result is multiplied by a random number, which is divided out after the map."""


class Draw(random.Random):
    """Random numbers, and the steps and the nested statements to choose from."""

    def __init__(self, seed, steps, statements):
        super().__init__(seed)
        self.steps, self.statements = steps, statements


def program(seed):
    steps = [*STEPS, "write", "read", "write", "add", "product"]
    draw = Draw(seed, steps, [_cond, _cond, _loop, _loop, _loop, _scan])
    return _block(draw, INPUT_KINDS, RESULT_KINDS, depth=3, least=2)


def mapping_program(seed):
    """One that also has maps, and functions whose gradients compute them again."""
    steps = [*(LIGHT_STEPS if seed % 2 else STEPS), *MAPPING_STEPS, *MAPPING_STEPS, "is_positive"]
    draw = Draw(seed, steps, [_cond, _loop, _map, _map, _map, _recomputed])
    return _block(draw, INPUT_KINDS, RESULT_KINDS, depth=2 + (seed % 5 == 0), least=2)


def _pick(draw, scope, kind):
    """The place of a value of this kind, mostly a recent one, so that little is dead."""
    places = [place for place, found in enumerate(scope) if found == kind]
    return places[-1] if draw.random() < 0.5 else draw.choice(places)


def _block(draw, scope, result_kinds, depth, least=0):
    statements = []
    for count in range(draw.randint(max(least, 1), 4)):
        is_nested = depth and (count < least - 1 or draw.random() < 0.3)
        make = draw.choice(draw.statements) if is_nested else _step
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
    name = draw.choice(draw.steps)
    arguments, result = (STEPS | MAPPING_STEPS)[name].split(":")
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


def _map(draw, scope, depth):
    table, shift, vector = (_pick(draw, scope, kind) for kind in "tiv")
    mapping = Mapping(
        function=draw.choice(["map_fn", "vmap"]),
        count=draw.choice([5, 8, 11] if depth else [5, 9, 11, 140 if len(scope) < 9 else 8]),
        has_open_count=draw.random() < 0.3,
        ending=draw.choice([None, None, "singular", "singular", "noisy"]),
    )
    body = _block(draw, scope + "iv", "v", depth, least=2 * (draw.random() < 0.6))

    def statement(engine, values):
        def element(i, row):
            return engine.add(
                body(engine, [*values, i, row])[0], engine.product(row, values[vector])
            )

        return engine.mapped(mapping, element, values[table], values[shift])

    return statement, "tv"


def _recomputed(draw, scope, depth):
    kinds, is_noisy = _kinds(draw), draw.random() < 0.3
    body = _block(draw, scope, kinds, depth, least=2)

    def statement(engine, values):
        return engine.recomputed(lambda *given: body(engine, given), values, is_noisy)

    return statement, kinds
