# SPDX-License-Identifier: GPL-2.0
"""`make series` writes mails that apply, from its sender, and says when it cannot."""

import email
import email.policy
import os
import re
import subprocess

import pytest
from workbench import cache, source
from workbench.console import Failure
from workbench.series import outbox, places, plan, rules
from workbench.source import touched_by

NAME, ADDRESS = 'O\'Néill, "Zoë" 李', "sender@example.org"


def make_series(directory, **settings):
    """`git config` sees only these settings."""
    config = {"GIT_DIR": str(directory.with_name("repository"))}
    subprocess.run(["git", "init", "--quiet", "--bare"], env=os.environ | config, check=True)
    for key, value in settings.items():
        subprocess.run(["git", "config", f"user.{key}", value], env=os.environ | config, check=True)
    command = ["make", "-s", "-C", cache.PROJECT, "series", f"SERIES_DIR={directory}"]
    return subprocess.run(
        command, env=os.environ | config, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def mails(tmp_path_factory):
    directory = tmp_path_factory.mktemp("series") / "it's here"
    done = make_series(directory, name=NAME, email=ADDRESS)
    assert done.returncode == 0, done.stderr
    return sorted(directory.glob("*.patch"))


def test_the_patches_apply_and_name_the_sender_as_maintainer(mails, tmp_path):
    with cache.locked():
        base, _ = source.base()
    for name in {name for mail in mails[1:] for name in touched_by(mail)}:
        if (base / name).exists():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes((base / name).read_bytes())
    subprocess.run(["git", "apply", "--whitespace=error", *mails[1:]], cwd=tmp_path, check=True)
    entry = f'M:\t"O\'Néill, \\"Zoë\\" 李" <{ADDRESS}>\n'
    assert entry in (tmp_path / "MAINTAINERS").read_text()


def test_each_mail_is_from_the_sender_and_signed_by_nobody(mails):
    for mail in mails:
        message = email.message_from_bytes(mail.read_bytes(), policy=email.policy.default)
        (sender,) = message["From"].addresses
        assert (sender.display_name, sender.addr_spec) == (NAME, ADDRESS)
        assert not re.search(r"^(Signed-off|Reviewed|Tested)-by:", mail.read_text(), re.MULTILINE)
        assert mail == mails[0] or "\nAssisted-by: LLM\n---\n" in mail.read_text()


def test_the_cover_letter_has_the_manuals_figures_and_its_base(mails):
    letter = mails[0].read_text()
    row = re.search(r"\| slab: a dentry( \| [\d.]+)+", (cache.PROJECT / "docs/cost.md").read_text())
    assert " ".join(row[0].replace("|", "").split()) in " ".join(letter.split())
    assert "under emulation" in letter and "applies to Linux 7.3" in letter


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"email": ADDRESS}, "git config --global user.name"),
        ({"name": NAME}, "git config --global user.email"),
        ({"name": "two\nlines", "email": ADDRESS}, "change git's user.name"),
        ({"name": NAME, "email": "nowhere"}, "change git's user.email"),
    ],
)
def test_it_needs_a_sender(tmp_path, settings, error):
    done = make_series(tmp_path / "out", **settings)
    assert done.returncode != 0 and error in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_it_replaces_only_its_own_files(mails, tmp_path):
    (tmp_path / "0001-mine.patch").write_text("mine")
    outbox.deliver(mails[:3], tmp_path)
    outbox.deliver(mails[:2], tmp_path)
    left = {path.name for path in tmp_path.glob("*.patch")}
    assert left == {"0001-mine.patch", mails[0].name, mails[1].name}

    (tmp_path / mails[0].name).write_text("edited")
    with pytest.raises(Failure, match=r"0000-cover-letter\.patch was changed"):
        outbox.deliver(mails, tmp_path)
    assert (tmp_path / mails[0].name).read_text() == "edited"


def test_a_file_that_no_patch_claims_is_an_error():
    with pytest.raises(Failure, match=r"no patch claims rust/new\.rs"):
        plan.load([*places.sources(), "rust/new.rs"])


def test_so_is_a_claim_on_a_file_that_has_gone():
    with pytest.raises(Failure, match=r"asks for rust/rcu\.rs"):
        plan.load([name for name in places.sources() if name != "rust/rcu.rs"])


def test_so_is_a_rule_or_an_edit_that_no_longer_matches():
    with pytest.raises(Failure, match="any more"):
        rules.rewrite({"a.rs": "new", "a.c": "old"}, "*.rs", "old", "")
    with pytest.raises(Failure, match="2 times"):
        plan.Edit("Makefile", "old", "").apply("old old", NAME)
