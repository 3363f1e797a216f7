"""Fuzzes the checkpoint readers with atheris: `python -m tests.fuzz -max_total_time=120`.

An input's first byte picks the target. Arguments go to libFuzzer, which stops at an unclear error,
an input that takes five seconds, or a process of 1 GB, and writes that input to a file.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["autodiff.checkpoints"]):
    from tests.fuzz.targets import all_targets, attempt


def main(folder):
    targets = all_targets(folder)
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, target in enumerate(targets):
        (corpus / target.name).write_bytes(bytes([number]) + target.sound)

    def try_input(data):
        if data:
            attempt(targets[data[0] % len(targets)], data[1:])

    limits = ["-timeout=5", "-rss_limit_mb=1024"]
    atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], str(corpus)], try_input)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
