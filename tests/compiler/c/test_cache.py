"""The disk cache of compiled libraries, in good times and bad."""

import gc
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autodiff as tf
from autodiff.base import processor
from autodiff.compiler.c import cache, toolchain
from autodiff.compiler.c.units import Part

SOURCE = [Part('__attribute__((visibility("default"))) int answer(void) { return 42; }')]


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path / "cache"))
    calls, link = [], toolchain.link
    monkeypatch.setattr(toolchain, "link", lambda *a: calls.append(a) or link(*a))
    return calls


def test_a_warm_cache_runs_no_compiler(builds):
    assert [cache.load(SOURCE).answer() for _ in range(2)] == [42, 42]
    assert len(builds) == 1
    assert cache.folder().stat().st_mode & 0o077 == 0


def test_the_run_time_library_is_compiled_once(builds, monkeypatch):
    units, compile_units = [], toolchain.compile_units
    monkeypatch.setattr(
        toolchain, "compile_units", lambda *a: units.extend(a[1]) or compile_units(*a)
    )
    x = tf.placeholder(tf.float64, [])
    assert [tf.compile([x], x + k, "native")(1) for k in (1, 2)] == [2, 3]
    assert sorted("inputs_fit" in unit for unit in units) == [False, False, True]


def test_a_truncated_entry_is_built_again(builds):
    cache.load(SOURCE)
    (entry,) = cache.folder().iterdir()
    start = entry.read_bytes()[:100]
    entry.unlink()
    entry.write_bytes(start)
    assert cache.load(SOURCE).answer() == 42
    assert len(builds) == 2


def test_a_cache_that_others_can_write_to_is_not_used(builds):
    cache.folder().mkdir()
    cache.folder().chmod(0o777)
    assert cache.load(SOURCE).answer() == 42
    assert list(cache.folder().iterdir()) == []


def test_the_oldest_entries_go_when_the_cache_is_full(builds, monkeypatch):
    cache.load(SOURCE)
    (first,) = cache.folder().iterdir()
    monkeypatch.setattr(cache, "MOST_BYTES", first.stat().st_size * 3 // 2)
    cache.load([*SOURCE, Part("")])
    assert not first.exists() and len(list(cache.folder().iterdir())) == 1


def test_another_processor_gets_an_entry_of_its_own(builds, monkeypatch):
    cache.load(SOURCE)
    monkeypatch.setattr(processor, "FEATURES", [*processor.FEATURES, "NEWER"])
    cache.load(SOURCE)
    assert len(builds) == 2


def test_a_cache_that_cannot_be_made_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Unlike a folder's mode, this stops the superuser too.
    monkeypatch.setenv("AUTODIFF_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert cache.load(SOURCE).answer() == 42


def test_a_disk_that_fills_while_the_compiler_writes_costs_only_time(builds, tmp_path, monkeypatch):
    compiler = shlex.join(toolchain.require_compiler())
    script = f'case "$*" in *{cache.folder()}*) echo No space left; exit 1;; esac; {compiler} "$@"'
    monkeypatch.setenv("CC", shlex.join(["sh", "-c", script, "cc"]))
    assert cache.load(SOURCE).answer() == 42
    assert list(cache.folder().iterdir()) == []


def test_what_a_killed_build_left_goes_and_a_running_one_stays(builds):
    old, running = (cache.folder() / f"{cache._BUILDING}{name}" for name in ("old", "running"))
    for path in (cache.folder(), old, running):
        path.mkdir(0o700)
    os.utime(old, (0, 0))
    cache.load(SOURCE)
    assert (old.exists(), running.exists()) == (False, True)


@pytest.mark.parametrize("count", [2, pytest.param(8, marks=pytest.mark.full)])
def test_processes_that_compile_the_same_thing_at_once_all_get_it(builds, count):
    script = f"from {cache.__name__} import Part, load; input(); print(load({SOURCE!r}).answer())"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(count)]
    for process in processes:
        process.stdin.write(b"\n")
    assert [int(process.communicate()[0]) for process in processes] == [42] * count
    assert cache.load(SOURCE).answer() == 42 and builds == []


def test_a_compiler_that_cannot_be_parsed_or_has_gone_is_unavailable(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "'gcc")
    assert toolchain.find_compiler() is None
    (tmp_path / "cc").touch(0o700)
    monkeypatch.setenv("CC", str(tmp_path / "cc"))
    assert toolchain.find_compiler()
    (tmp_path / "cc").unlink()
    with pytest.raises(tf.errors.UnavailableError, match="gone"):
        cache.load(SOURCE)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the list of mapped files.")
def test_the_library_of_a_dropped_function_is_unloaded_while_its_workers_go_on(builds):
    x, values = tf.placeholder(tf.float64, [200_000]), np.ones(200_000)
    for factor in range(2, 6):
        function = tf.compile([x], tf.reduce_sum(factor * x), "native")
        assert function(values) == factor * len(values)
    del function
    gc.collect()
    mapped = [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    # The first library with tasks in a process lends the workers their code for good.
    assert len(builds) == 4 and len({m for m in mapped if str(cache.folder()) in m}) <= 1


@pytest.mark.parametrize(("given", "place"), [(".", "."), ("-x", "-x"), ("~/x", "x")])
def test_the_folder_may_be_relative(builds, tmp_path, monkeypatch, given, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AUTODIFF_CACHE_DIR", given)
    assert [cache.load(SOURCE).answer() for _ in range(2)] == [42, 42]
    assert len(builds) == len(list((tmp_path / place).glob("*.so"))) == 1


def test_clang_for_msvc_gets_no_flag_that_it_refuses(builds, monkeypatch):
    script = f"""case " $* " in
        *" --version "*) echo "Target: x86_64-pc-windows-msvc";;
        *" -fPIC "*|*" -pthread "*|*" -lm "*) exit 1;;
        *) {shlex.join(toolchain.require_compiler())} -fPIC "$@";;
    esac"""
    monkeypatch.setenv("CC", shlex.join(["sh", "-c", script, "clang"]))
    assert cache.load(SOURCE).answer() == 42


def test_the_compilers_path_may_hold_spaces(tmp_path, monkeypatch):
    (compiler := tmp_path / "my cc").touch(0o700)
    monkeypatch.setenv("CC", str(compiler))
    assert toolchain.find_compiler() == (str(compiler),)


def test_a_library_without_the_program_leaves_auto_on_numpy(builds, monkeypatch):
    monkeypatch.setattr(cache, "split_into_units", lambda *_: [SOURCE[0].text])
    monkeypatch.setattr(toolchain, "_broken", set())
    x = tf.placeholder(tf.float32, [])
    with pytest.warns(RuntimeWarning, match="left the program out"):
        assert tf.compile([x], tf.while_loop(lambda y: y < 9, lambda y: 2 * y, [x]))(1) == 16
