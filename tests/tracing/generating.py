"""Seeded random NumPy programs, with views, aliases, writes, lists, loops and branches."""

import linecache
import random

import numpy as np

VECTORS, MATRICES, SCALARS = "abc", "mn", "st"
_HEADER = """\
def scale(y, factor):
    y *= factor
    return y

def f(x):
    a, b, c = x[:4].copy(), np.cos(x[2:]), np.zeros(4)
    m, n = np.outer(a, b), np.eye(4)
    s, t, seen = x[0], 0.5, [x[1] * b]
"""


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.counters = random.Random(seed), [], []
        self.is_tidy = seed % 3 > 0
        """It gives an array a second name only for a moment, so it can often be staged whole."""

    def pick(self, *options):
        chosen = self.random.choice(options)
        return chosen() if callable(chosen) else chosen

    def index(self):
        loops = [self.pick(name, f"3 - {name}", f"-{name}") for name in self.counters]
        return self.pick(*loops, *loops, "0", "2", "-1", "1", f"int({self.pick(*SCALARS)} > 0.13)")

    def matrix(self):
        name = self.pick(*MATRICES)
        return self.pick(name, name, f"{name}.T", f"{name}[::-1]")

    def view(self):
        name = self.pick(*VECTORS)
        return self.pick(
            *(name, name, name, f"{name}[::-1]", f"{name}.reshape(2, 2).ravel()"),
            name if self.is_tidy else "seen[-1]",
            lambda: f"{self.matrix()}[{self.index()}]",
            lambda: f"{self.matrix()}[:, {self.index()}]",
            lambda: f"np.split({self.matrix()}, 4)[1][0]",
        )

    def scalar(self):
        return self.pick(
            *SCALARS,
            lambda: f"{self.random.uniform(-1, 1):.2f}",
            lambda: f"{self.view()}[{self.index()}]",
            lambda: f"np.sin({self.view()} @ {self.view()})",
            lambda: f"{self.view()}[{self.index()}:].sum() / 3",
            lambda: f"math.cos({self.pick(*SCALARS)})",
            lambda: f"max({self.pick(*SCALARS)}, 0.217)",
        )

    def vector(self):
        return self.pick(
            self.view,
            lambda: f"np.sin({self.view()} + {self.scalar()})",
            lambda: f"{self.view()} * np.cos({self.view()})",
            lambda: f"np.tanh({self.matrix()} @ {self.view()})",
            lambda: f"{self.view()}[[1, 1, 3, {self.index()}]]",
            lambda: f"np.where({self.view()} > 0.171, {self.view()}, {self.scalar()})",
            lambda: f"scale({self.view()}, 0.9)",
            lambda: f"np.array([{self.scalar()}, 0.3, {self.scalar()}, 1])",
        )

    def test(self):
        def one():
            return f"{self.scalar()} {self.pick('<', '>')} {self.random.uniform(-0.5, 0.7):.4f}"

        return self.pick(one, one, lambda: f"{one()} {self.pick('and', 'or', 'and not')} {one()}")

    def simple(self):
        update, name, index = self.pick("=", "+=", "-="), self.pick(*VECTORS), self.index()
        own = " + 0" if self.is_tidy else ""
        return self.pick(
            lambda: f"{self.pick(*SCALARS)} {update} {self.scalar()}",
            lambda: f"{name} {update} {self.vector()}{own}",
            lambda: f"{name} = np.sin({self.vector()})",
            lambda: f"{self.view()}[{index}] {update} {self.scalar()}",
            lambda: f"{self.view()}[1:] {update} ({self.vector()})[:-1]",
            lambda: f"{self.view()}[{index}:] {update} ({self.vector()})[{index}:]",
            lambda: f"{name}[{name} > 0.313] {update} {self.scalar()}",
            lambda: f"{self.view()}[[0, {index}, 2]] {update} ({self.vector()})[1:]",
            lambda: f"np.add.at({self.view()}, [1, {index}, 1], {self.scalar()})",
            lambda: f"np.multiply({self.view()}, 0.8, out={self.view()})",
            lambda: f"{self.pick(*MATRICES)} {update} np.sin({self.matrix()} * {self.view()})",
            lambda: f"seen.append({self.vector()}{own})",
            lambda: self.pick("a, b = b, a", "b, c = c, b", "m, n = n, m.T", "s, t = t, s"),
        )

    def block(self, depth):
        for _ in range(self.random.randint(1, 4) if depth > 1 else 6):
            kind = self.random.random() if depth < 4 else 1
            if kind < 0.15:
                self.branch(depth)
            elif kind < 0.3:
                self.loop(depth)
            else:
                self.write(depth, self.simple())

    def branch(self, depth):
        self.write(depth, f"if {self.test()}:")
        self.block(depth + 1)
        exits = ["break", "continue"] * len(self.counters) + ["return s + a @ b", *[""] * 5]
        if exit := self.pick(*exits):
            self.write(depth + 1, exit)
        if self.random.random() < 0.5:
            self.write(depth, "else:")
            self.block(depth + 1)

    def loop(self, depth):
        name = f"k{depth}"
        if self.random.random() < 0.3:
            self.write(depth, f"{name} = 0")
            self.write(depth, f"while {name} < 3 and ({name} < 1 or {self.test()}):")
            self.write(depth + 1, f"{name} += 1")
        else:
            outer = [f"range({counter}, 4)" for counter in self.counters]
            self.write(depth, f"for {name} in {self.pick('range(4)', 'range(3, -1, -1)', *outer)}:")
        self.counters.append(name)
        self.block(depth + 1)
        self.counters.pop()

    def write(self, depth, line):
        self.lines.append("    " * depth + line + "\n")


def program(seed):
    """Its function and its source."""
    writer = Writer(seed)
    writer.block(1)
    pieces = ["s", "t", "a", "b", "c", "m", "n", "np.array(seen)"]
    used = [name for name in pieces if writer.random.random() < 0.6] or ["a"]
    writer.write(
        1, "return " + " + ".join(f"np.sum(np.sin({x} + {k}))" for k, x in enumerate(used))
    )
    source, file = "import math\n" + _HEADER + "".join(writer.lines), f"<program {seed}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"np": np, "__name__": "random_program"}
    exec(compile(source, file, "exec"), scope)
    return scope["f"], source
