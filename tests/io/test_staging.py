from itertools import count
from pathlib import Path

import pytest

from noisefilter.errors import InputError
from noisefilter.io.locations import LocalLocation
from noisefilter.io.staging import staged


def put(path, text, *, as_folder):
    if as_folder:
        path.mkdir()
    (path / "part-0" if as_folder else path).write_text(text)


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


def replace_all(outputs, *, as_folder=False):
    with staged(list(map(LocalLocation, outputs)), overwrite=True) as drafts:
        for draft in drafts:
            put(draft.path, "new", as_folder=as_folder)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("moved_first", [False, True])
@pytest.mark.parametrize(("as_folder", "n_moves"), [(False, 3), (True, 5)])
def test_a_failure_at_any_move_puts_every_old_output_back(
    tmp_path, monkeypatch, error, moved_first, as_folder, n_moves
):
    outputs, move = [tmp_path / name for name in "abc"], Path.replace
    for path in outputs[::2]:
        put(path, "old", as_folder=as_folder)
    before = contents(tmp_path)
    for failing in range(n_moves):

        def replace(path, to, moves=count(), failing=failing):  # noqa: B008
            fails = next(moves) == failing
            if moved_first or not fails:
                move(path, to)
            if fails:
                raise error

        monkeypatch.setattr(Path, "replace", replace)
        with pytest.raises(error):
            replace_all(outputs, as_folder=as_folder)
        assert contents(tmp_path) == before


def test_an_old_output_that_cannot_be_put_back_is_kept_and_named(tmp_path, monkeypatch):
    put(output := tmp_path / "out", "old", as_folder=True)
    move = Path.replace

    def replace(path, to):
        if to == output:
            raise OSError
        move(path, to)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=r"old are in .*old"):
        replace_all([output], as_folder=True)
    assert "old" in contents(tmp_path).values()


def test_an_output_that_appears_during_the_run_is_not_replaced(tmp_path):
    output = tmp_path / "out.csv"
    with (
        pytest.raises(InputError, match="appeared"),
        staged([LocalLocation(output)], overwrite=False) as (draft,),
    ):
        draft.path.write_text("ours")
        output.write_text("theirs")
    assert contents(tmp_path) == {output: "theirs"}


def test_a_private_output_stays_private(tmp_path):
    (output := tmp_path / "out.csv").touch(0o600)
    replace_all([output])
    assert (output.read_text(), output.stat().st_mode & 0o777) == ("new", 0o600)


def test_an_interrupted_run_leaves_the_old_output_and_no_draft(tmp_path):
    old = tmp_path / "out.csv"
    old.write_text("old")
    with pytest.raises(KeyboardInterrupt), staged([LocalLocation(old)], overwrite=True) as (draft,):
        draft.path.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"
