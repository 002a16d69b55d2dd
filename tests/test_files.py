import os
import stat

import pytest

from rulegen.errors import RulegenError
from rulegen.files import refuse_overwrite, remove_partial_files, write_atomically, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "a") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    write_text(tmp_path / "link", "é\n")
    assert (tmp_path / "a").read_bytes() == "é\n".encode()
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(tmp_path / "pipe", "hello")
    assert os.read(reader, 9) == b"hello"
    os.close(reader)


def test_a_place_that_cannot_be_written_gets_one_line(tmp_path):
    for path in (tmp_path, tmp_path / "no" / "a"):
        with pytest.raises(RulegenError, match="Cannot write"):
            write_text(path, "x")


def test_an_input_is_known_under_any_name(tmp_path):
    write_text(tmp_path / "in", "x")
    write_text(tmp_path / "other", "x")
    os.link(tmp_path / "in", tmp_path / "hard")
    refuse_overwrite(tmp_path / "other", tmp_path / "in", None, "-")
    with pytest.raises(RulegenError, match="is an input"):
        refuse_overwrite(tmp_path / "hard", "absent", tmp_path / "in")


def test_a_process_that_cannot_unwind_still_removes_its_partial_file(tmp_path):
    with pytest.raises(RulegenError), write_atomically(tmp_path / "out"):
        assert len(list(tmp_path.iterdir())) == 1
        remove_partial_files()
        assert not list(tmp_path.iterdir())
