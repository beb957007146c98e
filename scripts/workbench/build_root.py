# SPDX-License-Identifier: GPL-2.0
"""Makes the Debian root that holds the toolchain, QEMU and the guest's userland."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import cache, host, sandbox
from .console import run_logged

SUITE = "trixie"
PACKAGE_LISTS = cache.PROJECT / "scripts" / "packages"
VENV = "/usr/local/venv"
# Unpacking as ourselves leaves a root that one user id can enter, and that `rm -r` can delete.
UNPACK = (
    'set -o pipefail; "${@:2}" |'
    ' tar -x -C "$1" --no-same-owner --no-same-permissions --exclude="./dev/*"'
)


def ensure() -> Path:
    recipe = cache.digest(SUITE, PACKAGE_LISTS, Path(__file__))
    # A new recipe gets a new directory: another checkout may be running in the old one.
    step = cache.Step(cache.location() / f"root-{recipe}", recipe)
    with cache.locked("root"):
        if step.is_stale():
            _check_host()
            with step.running():
                _install_debian(cache.empty_directory(step.directory))
                _configure(step.directory)
    return step.directory


def _check_host() -> None:
    host.require_program("perl", "perl")
    if os.geteuid() != 0:
        host.require_subordinate_ids()
    host.require_namespaces()


def _install_debian(root: Path) -> None:
    lines = (PACKAGE_LISTS / "debian.txt").read_text().splitlines()
    packages = [word for line in lines for word in line.partition("#")[0].split()]
    mirror = host.debian_mirror()
    with ExitStack() as cleanup:
        work = tempfile.mkdtemp(dir="/var/tmp")
        # An interrupted mmdebstrap is still removing its own files, which we may not.
        cleanup.callback(shutil.rmtree, work, ignore_errors=True)
        # Inside its namespace mmdebstrap is another user, who cannot see into our home.
        os.chmod(work, 0o1777)
        mmdebstrap = shutil.copy(host.provide("mmdebstrap"), work)
        keyring = shutil.copy(host.provide("debian-archive-keyring"), work)
        command = [
            mmdebstrap,
            "--mode=unshare",
            "--variant=apt",
            "--verbose",
            "--aptopt=Acquire::Retries 3",
            f"--keyring={keyring}",
            f"--include={','.join(packages)}",
            SUITE,
            "-",
            *([mirror] if mirror else []),
        ]
        run_logged(
            f"Making the Debian {SUITE} build root",
            ["bash", "-c", UNPACK, "bash", root, *command],
            cache.log("build-root"),
            cwd=Path(work),
            env={**os.environ, **host.network_environment(), "TMPDIR": work},
        )


def _configure(root: Path) -> None:
    sources = root / "etc/apt/sources.list"
    mirror = next(word for word in sources.read_text().split() if "://" in word)
    sources.write_text(f"deb {mirror} {SUITE}-backports main\n")
    # What virtme-ng's init expects to find.
    (root / "usr/sbin/poweroff").symlink_to("../bin/busybox")
    (root / "usr/sbin/udevd").symlink_to(sandbox.PROJECT / "scripts/guest-udevd.sh")
    (root / "usr/bin/udevadm").symlink_to("true")
    (root / "etc/sudoers").touch()
    (root / "usr/lib/modules").mkdir(exist_ok=True)

    requirements = sandbox.PROJECT / "scripts/packages/python.txt"
    install = f"python3 -m venv {VENV} && {VENV}/bin/pip install --no-cache-dir -r {requirements}"
    run_logged(
        "Installing Python packages",
        [*sandbox.command(root, writable_root=True), "sh", "-c", install],
        cache.log("pip"),
    )
