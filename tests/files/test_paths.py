import io
import os

import pytest

from rtvq import RtvqError
from rtvq.files.paths import is_file, open_input, open_output


def test_a_file_gets_its_name_only_when_complete(tmp_path):
    with open_output(path := tmp_path / "out") as stream:
        stream.write(b"new")
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path]


def test_a_recording_has_its_name_from_the_start(tmp_path):
    with open_output(path := tmp_path / "out", atomic=False) as stream:
        stream.write(b"new")
        stream.flush()
        assert path.read_bytes() == b"new"


def test_an_interrupted_job_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), open_output(path, force=True) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(RtvqError, match="exists"), open_output(path := tmp_path / "out"):
        path.write_bytes(b"other")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"other"]


def test_replacing_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with open_output(link, force=True) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
        with open_output(path) as stream:
            stream.write(b"new")
        assert source.read() == b"new"


@pytest.mark.parametrize(("opener", "standard"), [(open_input, "stdin"), (open_output, "stdout")])
def test_a_terminal_is_refused(monkeypatch, opener, standard):
    main, terminal = os.openpty()
    with open(main), open(terminal) as stream:
        monkeypatch.setattr(f"sys.{standard}", stream)
        with pytest.raises(RtvqError, match="is a terminal"), opener("-"):
            pass


def test_a_pipe_that_claims_to_seek_is_a_pipe(tmp_path):
    class Boastful(io.FileIO):
        def seekable(self):
            return True

    source, sink = os.pipe()
    with Boastful(source) as pipe, open(sink), Boastful(tmp_path / "file", "w") as file:
        assert [is_file(stream) for stream in (pipe, file, io.BytesIO())] == [False, True, True]
