import pytest

import autodiff as tf


def test_files_are_written_copied_listed_and_removed(tmp_path):
    folder = tmp_path / "a" / "b"
    tf.gfile.MakeDirs(folder)
    with tf.gfile.GFile(folder / "words", "w") as file:
        file.write("é\r\n")
        file.write(b"b\n")
        assert file.size() == 6
    tf.io.gfile.copy(folder / "words", folder / "copy")
    tf.gfile.Rename(folder / "copy", folder / "moved")
    assert tf.gfile.ListDirectory(folder) == ["moved", "words"]
    assert tf.gfile.Glob(folder / "m*") == [str(folder / "moved")]
    with tf.gfile.Open(folder / "moved") as file:
        assert list(file) == ["é\r\n", "b\n"]
    tf.gfile.DeleteRecursively(tmp_path / "a")
    assert not tf.gfile.Exists(folder)


def test_failures_have_tensorflows_classes_and_overwrite_nothing(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    for move in (tf.gfile.Copy, tf.gfile.Rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            move(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "b").read_text() == "b"
    for use in (tf.gfile.Remove, tf.gfile.GFile, tf.gfile.DeleteRecursively):
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            use(tmp_path / "absent")
    with pytest.raises(tf.errors.UnimplementedError, match="not a local file"):
        tf.gfile.MakeDirs("scheme://bucket/folder")


def test_the_two_namespaces_have_their_own_keywords(tmp_path):
    (tmp_path / "a").write_text("a")
    tf.io.gfile.copy(src=tmp_path / "a", dst=tmp_path / "b")
    tf.gfile.Copy(oldpath=tmp_path / "b", newpath=tmp_path / "c")
    assert tf.io.gfile.listdir(path=tmp_path) == tf.gfile.ListDirectory(dirname=tmp_path)
    assert sorted(next(tf.gfile.Walk(tmp_path))[2]) == ["a", "b", "c"]
    failures = []
    assert list(tf.io.gfile.walk(tmp_path / "absent", onerror=failures.append)) == []
    assert [type(error) for error in failures] == [tf.errors.NotFoundError]


def test_removing_a_link_to_a_folder_leaves_the_folder(tmp_path):
    (tmp_path / "folder" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "folder")
    tf.io.gfile.rmtree(tmp_path / "link")
    assert tf.io.gfile.glob(tmp_path / "*" / "*") == [str(tmp_path / "folder" / "inner")]


def test_a_file_tells_its_place_between_lines_and_keeps_to_its_mode(tmp_path):
    (tmp_path / "a").write_bytes(b"ab\ncd\n")
    with tf.gfile.GFile(tmp_path / "a") as file:
        assert (next(file), file.tell(), file.read(n=1)) == ("ab\n", 3, "c")
        with pytest.raises(tf.errors.PermissionDeniedError, match="mode"):
            file.write("x")
