# SPDX-License-Identifier: GPL-2.0
"""Only finished work counts, and only for the inputs that it was made from."""

import os
import shutil
import threading

import pytest
from workbench import cache
from workbench.console import Failure, run_logged


def finish(step, name="object"):
    with step.running():
        (step.directory / name).write_text("whole")


def test_a_step_is_stale_until_finished_for_the_same_inputs(tmp_path):
    step = cache.Step(tmp_path / "step", "one")
    assert step.is_stale()
    finish(step)
    assert not cache.Step(tmp_path / "step", "one").is_stale()
    assert cache.Step(tmp_path / "step", "two").is_stale()
    shutil.rmtree(step.directory)
    assert step.is_stale()


def test_an_interrupted_step_loses_only_what_it_wrote(tmp_path):
    before, after = cache.Step(tmp_path / "step", "one"), cache.Step(tmp_path / "step", "two")
    finish(before, "old")
    # File times are coarser than this test is quick.
    while (tmp_path / "step/old").stat().st_ctime_ns >= tick(tmp_path):
        pass

    with pytest.raises(KeyboardInterrupt), after.running():
        (after.directory / "cut").write_text("ha")
        raise KeyboardInterrupt
    assert before.is_stale() and after.is_stale()

    with after.running():
        assert os.listdir(after.directory) == ["old"]


def tick(directory):
    (directory / "clock").touch()
    return (directory / "clock").stat().st_mtime_ns


@pytest.mark.parametrize(
    ("ending", "error", "kept"), [("exit 1", Failure, True), ("kill -9 $$", SystemExit, False)]
)
def test_a_failed_command_keeps_its_work_and_a_killed_one_does_not(tmp_path, ending, error, kept):
    step = cache.Step(tmp_path / "step", "one")
    with pytest.raises(error), step.running():
        run_logged("x", ["sh", "-c", f"touch made; {ending}"], tmp_path / "log", cwd=step.directory)
    assert step.is_stale()
    with step.running():
        assert (step.directory / "made").exists() == kept


def test_a_key_follows_contents_and_names_but_not_the_checkout(tmp_path):
    for checkout in "a", "b":
        (tmp_path / checkout / "src").mkdir(parents=True)
        (tmp_path / checkout / "src/x.rs").write_text("same")
    a, b = tmp_path / "a/src", tmp_path / "b/src"
    os.utime(b / "x.rs", (1, 1))
    assert cache.digest(a) == cache.digest(b)

    (b / "x.rs").write_text("other")
    assert cache.digest(a) != cache.digest(b)
    (b / "x.rs").unlink()
    (b / "y.rs").write_text("same")
    assert cache.digest(a) != cache.digest(b)


def test_a_second_run_waits_for_the_lock(monkeypatch):
    order = []
    waiting = threading.Event()
    monkeypatch.setattr(cache, "say", lambda _: waiting.set())

    def second():
        with cache.locked():
            order.append("second")

    thread = threading.Thread(target=second)
    with cache.locked():
        thread.start()
        assert waiting.wait(30)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
