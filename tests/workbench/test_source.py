# SPDX-License-Identifier: GPL-2.0
"""The patched copy follows the series and the base tree, and the base tree is never written."""

import os
import subprocess

import pytest
from workbench import cache, patches_command, source
from workbench.console import Failure

OLD = (1000, 1000)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        os.utime(root / name, OLD)
    return root


def read(root):
    return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def patch(tmp_path, name, before, after):
    path = tmp_path / f"{name}-{after}.patch"
    path.write_text(f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{before}\n+{after}\n")
    return path


@pytest.fixture
def base(tmp_path):
    return write(tmp_path / "base", {"a.c": "a\n", "b.c": "b\n", "c.c": "c\n"})


def test_patches_apply_in_order_to_the_copy_alone(tmp_path, base):
    before = read(base)
    series = [patch(tmp_path, "a.c", "a", "x"), patch(tmp_path, "a.c", "x", "y")]
    source.copy_patched(base, series, tmp_path / "copy")
    assert read(tmp_path / "copy") == {**before, "a.c": "y\n"}
    assert read(base) == before


def test_only_files_that_change_get_a_new_time(tmp_path, base):
    copy = tmp_path / "copy"
    kept = patch(tmp_path, "a.c", "a", "x")
    source.copy_patched(base, [kept, patch(tmp_path, "b.c", "b", "y")], copy)
    for file in copy.iterdir():
        os.utime(file, OLD)

    source.copy_patched(base, [kept], copy)
    assert read(copy) == {"a.c": "x\n", "b.c": "b\n", "c.c": "c\n"}
    assert [file.name for file in copy.iterdir() if file.stat().st_mtime != OLD[1]] == ["b.c"]


def test_a_patch_that_does_not_apply_is_named(tmp_path, base):
    with pytest.raises(Failure, match=r"a\.c-x\.patch does not apply"):
        source.copy_patched(base, [patch(tmp_path, "a.c", "absent", "x")], tmp_path / "copy")


@pytest.mark.parametrize("ending", ["", "/*\n!/debian/\n"], ids=["upstream", "Debian"])
def test_a_tree_that_was_built_in_place_is_copied_clean(tmp_path, base, ending):
    rules = ".*\n*.o\n/include/config/\n!.gitignore\n" + ending
    write(base, {".gitignore": rules, "include/a.h": ""})
    clean = read(base)
    write(
        base,
        {
            ".config": "",
            "a.o": "",
            "include/a.o": "",
            "include/config/auto.conf": "",
            ".git/HEAD": "",
        },
    )
    source.copy_patched(base, [], tmp_path / "copy")
    assert read(tmp_path / "copy") == clean


def test_an_edit_in_the_users_tree_is_noticed(base, monkeypatch):
    monkeypatch.setenv("LINUX", str(base))
    monkeypatch.setattr(source, "series", list)
    assert read(source.prepare().directory) == read(base)
    (base / "b.c").write_text("edited\n")
    assert (source.prepare().directory / "b.c").read_text() == "edited\n"


def test_the_series_survives_editing_and_exporting(tmp_path, base, monkeypatch):
    def git(*words):
        subprocess.run([*patches_command.GIT, *words], cwd=tree, check=True)

    patches = write(tmp_path / "patches", {"0001-old.patch": ""})
    (patches / "0001-old.patch").write_text(
        "From: test <test@example.org>\nSubject: old\n\n---\n"
        + patch(tmp_path, "a.c", "a", "x").read_text()
    )
    monkeypatch.setenv("LINUX", str(base))
    monkeypatch.setattr(source, "PATCHES", patches)
    tree = cache.empty_directory(tmp_path / "tree")
    patches_command.edit(tree)

    (tree / "b.c").write_text("y\n")
    with pytest.raises(Failure, match="commit these first"):
        patches_command.export(tree, patches)
    git("commit", "--all", "--amend", "--message=new")
    patches_command.export(tree, patches)

    assert os.listdir(patches) == ["0001-new.patch"]
    source.copy_patched(base, source.series(), tmp_path / "copy")
    assert read(tmp_path / "copy") == {"a.c": "x\n", "b.c": "y\n", "c.c": "c\n"}
