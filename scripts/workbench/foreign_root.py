# SPDX-License-Identifier: GPL-2.0
"""Makes the userland of a guest of another architecture, which is also the cross-compilers' root.

None of its programs runs outside the guest, so the host needs no binfmt_misc.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from . import build_root, cache, sandbox
from .architectures import Architecture
from .cache import Step
from .console import capture, run_logged

PACKAGES = cache.PROJECT / "scripts/foreign-packages.txt"
APT_SOURCES = Path("/etc/apt/sources.list")
# In a step's `out/`, and so in a snapshot.
DIRECTORY = "root"
# What the packages' own scripts would have made, had they run.
COPIES = {
    "etc/passwd": "usr/share/base-passwd/passwd.master",
    "etc/group": "usr/share/base-passwd/group.master",
}
LINKS = {"usr/bin/awk": "mawk", "usr/sbin/poweroff": "../bin/busybox", "usr/bin/udevadm": "true"}
EMPTY_FILES = ("etc/fstab", "etc/hosts", "etc/shadow", "etc/sudoers")
EMPTY_DIRECTORIES = ("usr/lib/modules", "workbench")
UDEVD = cache.PROJECT / "scripts/guest-udevd.sh"
DRGN = '#!/bin/sh\nexec python3 -m drgn "$@"\n'


def build(architecture: Architecture) -> Step:
    """The caller holds the cache's lock."""
    inputs = (sandbox.root_name(), Path(__file__), PACKAGES, UDEVD)
    step = Step(_directory(architecture), *inputs)
    if step.is_stale():
        with step.running():
            cache.empty_directory(step.directory / "out")
            root = _path(architecture)
            _unpack_debian(architecture, root)
            _configure(root)
            _add_drgn(architecture, root)
            # The guest cannot write its bytecode, and would compile every import again.
            libraries = f"{root}{sysconfig.get_path('stdlib')}", root / "usr/lib/python3"
            capture(sys.executable, "-m", "compileall", "-q", "-j0", "-s", root, *libraries)
    return step


def perf_options(architecture: Architecture) -> list[str]:
    """The arguments for make that build perf against the root."""
    options = [*architecture.kbuild, f"CC={_compiler(architecture)}", "PKG_CONFIG=pkgconf"]
    # perf would ask the build root for the libraries of these two.
    return [*options, *_pkg_config_variables(architecture), "NO_LIBPYTHON=1", "NO_RUST=1"]


def cargo_options(architecture: Architecture) -> list[str]:
    root, target = _path(architecture), architecture.rust_target
    settings = {
        f"target.{target}.linker": f"{architecture.triplet}-gcc",
        f"target.{target}.rustflags": [f"--sysroot={root}/usr", f"-Clink-arg=--sysroot={root}"],
    }
    settings |= dict(f"env.{each}".split("=") for each in _pkg_config_variables(architecture))
    config = [f"--config={key}={json.dumps(value)}" for key, value in settings.items()]
    return [f"--target={target}", *config]


def _directory(architecture: Architecture) -> Path:
    return cache.location() / f"guest-{architecture.name}"


def _path(architecture: Architecture) -> Path:
    return _directory(architecture) / "out" / DIRECTORY


def _compiler(architecture: Architecture) -> str:
    return f"{architecture.triplet}-gcc --sysroot={_path(architecture)}"


def _pkg_config_variables(architecture: Architecture) -> list[str]:
    root = _path(architecture)
    directories = f"{root}/usr/lib/{architecture.triplet}/pkgconfig:{root}/usr/share/pkgconfig"
    return [f"PKG_CONFIG_SYSROOT_DIR={root}", f"PKG_CONFIG_LIBDIR={directories}"]


def _unpack_debian(architecture: Architecture, root: Path) -> None:
    command = ["mmdebstrap", "--mode=chrootless", "--variant=extract", "--verbose"]
    # Its check guards against the scripts of packages, and this variant runs none.
    command += ["--skip=check/chrootless", f"--architectures={architecture.name}"]
    command += ["--aptopt=Acquire::Retries 3", "--aptopt=APT::Sandbox::User root"]
    command += [f"--include={','.join(re.sub('#.*', '', PACKAGES.read_text()).split())}"]
    mirror = next(word for word in APT_SOURCES.read_text().split() if "://" in word)
    run_logged(
        f"Making the Debian root for {architecture.name}",
        [*command, build_root.SUITE, root, mirror],
        cache.log(f"guest-{architecture.name}"),
    )


def _configure(root: Path) -> None:
    for name, original in COPIES.items():
        shutil.copy(root / original, root / name)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    for name in EMPTY_FILES:
        (root / name).touch()
    for name in EMPTY_DIRECTORIES:
        (root / name).mkdir(exist_ok=True)
    shutil.copy(UDEVD, root / "usr/sbin/udevd")


def _add_drgn(architecture: Architecture, root: Path) -> None:
    """Builds the version that the build root has, from its source."""
    pip = f"{build_root.VENV}/bin/pip"
    pinned = next(line for line in capture(pip, "freeze").split() if line.startswith("drgn=="))
    log = cache.log(f"drgn-{architecture.name}")
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        download = [pip, "download", "--no-cache-dir", "--no-deps", "--no-binary=drgn", pinned]
        run_logged("Fetching drgn", download, log, cwd=work)
        capture("tar", "-xf", next(work.glob("*.tar.gz")), "--strip-components=1", cwd=work)

        configure = ["./configure", f"--host={architecture.triplet}", "--disable-static"]
        configure += ["--disable-libdrgn", "--enable-python-extension", "CFLAGS=-O2"]
        configure += [f"CC={_compiler(architecture)}"]
        configure += [f"PYTHON_CPPFLAGS=-I{root}{sysconfig.get_path('include')}"]
        environment = ["env", *_pkg_config_variables(architecture)]
        run_logged("Configuring drgn", [*environment, *configure], log, cwd=work / "libdrgn")
        make = ["make", f"-j{len(os.sched_getaffinity(0))}"]
        run_logged("Building drgn", make, log, cwd=work / "libdrgn")

        packages = root / "usr/lib/python3/dist-packages"
        for name in "drgn", "_drgn_util":
            shutil.copytree(work / name, packages / name)
        shutil.copy(work / "libdrgn/.libs/_drgn.so", packages)
    (root / "usr/bin/drgn").write_text(DRGN)
    (root / "usr/bin/drgn").chmod(0o755)
