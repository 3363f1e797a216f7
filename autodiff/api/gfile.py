"""`tf.gfile`: the functions of `tf.io.gfile`, under their older names and keywords."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from autodiff.api.io import gfile as _files

Open = FastGFile = GFile = _files.GFile


def Exists(filename: Any) -> bool:
    """Return what `tf.io.gfile.exists` does."""
    return _files.exists(filename)


def IsDirectory(dirname: Any) -> bool:
    """Return what `tf.io.gfile.isdir` does."""
    return _files.isdir(dirname)


def Stat(filename: Any) -> _files.FileStatistics:
    """Return what `tf.io.gfile.stat` does."""
    return _files.stat(filename)


def ListDirectory(dirname: Any) -> list[str]:
    """Return what `tf.io.gfile.listdir` does."""
    return _files.listdir(dirname)


def Glob(filename: Any) -> list[str]:
    """Return what `tf.io.gfile.glob` does."""
    return _files.glob(filename)


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """Return what `tf.io.gfile.walk` does."""
    return _files.walk(top, in_order)


def MakeDirs(dirname: Any) -> None:
    """Do what `tf.io.gfile.makedirs` does."""
    _files.makedirs(dirname)


def MkDir(dirname: Any) -> None:
    """Do what `tf.io.gfile.mkdir` does."""
    _files.mkdir(dirname)


def Remove(filename: Any) -> None:
    """Do what `tf.io.gfile.remove` does."""
    _files.remove(filename)


def DeleteRecursively(dirname: Any) -> None:
    """Do what `tf.io.gfile.rmtree` does."""
    _files.rmtree(dirname)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    """Do what `tf.io.gfile.copy` does."""
    _files.copy(oldpath, newpath, overwrite)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    """Do what `tf.io.gfile.rename` does."""
    _files.rename(oldname, newname, overwrite)
