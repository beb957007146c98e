# SPDX-License-Identifier: GPL-2.0
"""Fetches Debian's own kernel, with its headers, its debug information and its perf.

The caller of each function holds the cache's lock.
"""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import build_root, cache, foreign_root, host, initramfs, sandbox, source
from .cache import PROJECT, Step
from .console import Failure, capture, run_logged
from .profiles import IMAGE

SERIES = source.PACKAGE.removeprefix("linux-source-")
HEADERS = re.compile(rf"linux-headers-({re.escape(SERIES)}\.(\d+)\+\w+)-amd64")
PREPARE = PROJECT / "scripts/prepare-kdir.sh"
# Of thousands, which depmod would read for each boot.
MODULES = (*initramfs.NEEDED, "overlay")
PERF = """\
#!/bin/sh
top=$(dirname "$0")/../debian-perf/usr
export LD_LIBRARY_PATH=$top/lib/x86_64-linux-gnu PERF_EXEC_PATH=$top/lib/perf-core
exec "$top/bin/perf" "$@"
"""


class Archive:
    """Debian's packages, as apt sees them from a directory of its own."""

    def __init__(self, state: Path) -> None:
        backports = foreign_root.APT_SOURCES.read_text()
        sources = state / "sources.list"
        sources.write_text(backports + backports.replace("-backports", ""))
        self._state = state
        self._options = host.private_apt(state, f"Dir::Etc::SourceList={sources}")

    def newest_kernel(self) -> str:
        """As in 7.3.8+deb13."""
        names = capture("apt-cache", *self._options, "pkgnames", "linux-headers-").split()
        if found := [match for name in names if (match := HEADERS.fullmatch(name))]:
            return max(found, key=lambda match: int(match[2]))[1]
        raise Failure(f"{build_root.SUITE}-backports has no Linux {SERIES} any more")

    def version(self, package: str) -> str:
        return capture("apt-cache", *self._options, "madison", package).split("|")[1].strip()

    def fetch(self, *packages: str) -> list[Path]:
        command = ["apt-get", *self._options, "download", *packages]
        run_logged(f"Fetching {packages[0]}", command, cache.log("fetch"), cwd=self._state)
        return list(self._state.glob("*.deb"))

    def missing_for(self, package: str) -> list[str]:
        """It, and what it needs that the build root lacks."""
        install = ["install", "--simulate", "--no-install-recommends", package]
        plan = capture("apt-get", *self._options, *install)
        return [f"{name}={v}" for name, v in re.findall(r"(?m)^Inst (\S+) \((\S+)", plan)]


@contextmanager
def _archive() -> Iterator[Archive]:
    # Not in /tmp, which is memory.
    with tempfile.TemporaryDirectory(dir=_directory()) as state:
        yield Archive(Path(state))


def _directory() -> Path:
    return cache.location() / "profiles/stock"


def _unpack(packages: list[Path], destination: Path) -> None:
    for package in packages:
        capture("dpkg-deb", "--extract", package, destination)


def _version(kernel: Step) -> str:
    return (kernel.directory / "version").read_text()


def _modules(kernel: Step) -> Path:
    return next((kernel.directory / "out/lib/modules").iterdir())


def prepare_kernel() -> Step:
    """`objects` is where modules are built against it, as they would be on a user's machine."""
    step = Step(_directory() / "kernel", sandbox.root_name(), Path(__file__), PREPARE)
    if not step.is_stale():
        return step
    with step.running(), _archive() as archive:
        name = archive.newest_kernel()
        release = f"{name}-amd64"
        version = archive.version(f"linux-headers-{release}")
        (step.directory / "version").write_text(version)
        wanted = [f"linux-{part}-{release}" for part in ("binary", "modules", "headers", "base")]
        wanted += [f"linux-headers-{name}-common", source.PACKAGE]
        unpacked = cache.empty_directory(step.directory / "packages")
        _unpack(archive.fetch(*(f"{package}={version}" for package in wanted)), unpacked)

        _install(unpacked / "usr/lib/modules" / release, step.directory / "out")
        # bpftrace takes build/ for kernel headers, and needs these two for tracepoints.
        for part, header in ("common", "linux/kconfig.h"), ("amd64", "generated/autoconf.h"):
            copy = _modules(step) / "build/include" / header
            copy.parent.mkdir(parents=True)
            shutil.copy(unpacked / f"usr/src/linux-headers-{name}-{part}/include" / header, copy)

        tarball = unpacked / f"usr/src/{source.PACKAGE}.tar.xz"
        headers, work = unpacked / f"usr/src/linux-headers-{release}", step.directory / "metadata"
        prepare = ["env", f"KERNEL_SOURCE={tarball}", "sh", str(PREPARE), str(headers), str(work)]
        run_logged("Regenerating the Rust metadata", prepare, cache.log("stock-kernel"))
        (step.directory / "objects").unlink(missing_ok=True)
        (step.directory / "objects").symlink_to(capture(*prepare).strip())
    return step


def _install(packaged: Path, out: Path) -> None:
    installed = cache.empty_directory(out) / "lib/modules" / packaged.name
    installed.mkdir(parents=True)
    shutil.copy(packaged / "vmlinuz", out / IMAGE)
    for index in packaged.glob("modules.*"):
        shutil.copy(index, installed)
    capture("depmod", "--basedir", packaged.parents[2], packaged.name)
    for file in initramfs.module_files(packaged, *MODULES):
        copy = installed / file.relative_to(packaged)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


def fetch_debug_information(kernel: Step) -> Step:
    """Only the vmlinux, which is a twentieth of the package."""
    step = Step(_directory() / "debug", _version(kernel))
    if step.is_stale():
        with step.running(), _archive() as archive:
            release = _modules(kernel).name
            [package] = archive.fetch(f"linux-image-{release}-dbg={_version(kernel)}")
            build = cache.empty_directory(step.directory / "out") / f"lib/modules/{release}/build"
            build.mkdir(parents=True)
            member = f"./usr/lib/debug/lib/modules/{release}/vmlinux"
            unpack = 'set -o pipefail; dpkg-deb --fsys-tarfile "$1" | tar -xO "$2" >"$3/vmlinux"'
            command = ["bash", "-c", unpack, "bash", str(package), member, str(build)]
            run_logged("Unpacking the debug information", command, cache.log("stock-debug"))
    return step


def fetch_perf(kernel: Step) -> Step:
    step = Step(_directory() / "perf", kernel.key, _version(kernel))
    if step.is_stale():
        with step.running(), _archive() as archive:
            out = cache.empty_directory(step.directory / "out")
            wanted = archive.missing_for(f"linux-perf/{build_root.SUITE}-backports")
            _unpack(archive.fetch(*wanted), out / "debian-perf")
            (out / "bin").mkdir()
            (out / "bin/perf").write_text(PERF)
            (out / "bin/perf").chmod(0o755)
    return step
