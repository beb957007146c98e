# SPDX-License-Identifier: GPL-2.0
"""What the host itself has to provide: a few packages, user namespaces and a Debian mirror."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path

from . import cache
from .console import Failure, capture, run_logged

# The file that each package is wanted for. None needs privileges, so each works unpacked.
WANTED = {
    "bubblewrap": "usr/bin/bwrap",
    "mmdebstrap": "usr/bin/mmdebstrap",
    "debian-archive-keyring": "usr/share/keyrings/debian-archive-keyring.gpg",
}
SUBORDINATE_IDS_NEEDED = 65536


def provide(package: str) -> Path:
    """Returns the package's file: the host's own, or else a copy unpacked in the cache."""
    installed = Path("/", WANTED[package])
    if installed.exists():
        return installed
    step = cache.Step(cache.location() / "host" / package, package)
    with cache.locked("host"):
        if step.is_stale():
            with step.running():
                _fetch(package, step.directory)
    return step.directory / WANTED[package]


def _fetch(package: str, directory: Path) -> None:
    try:
        require_program("apt-get", "apt")
        capture("dpkg-deb", "--extract", download_package(package, directory), directory)
    except Failure as failure:
        raise Failure(f"{failure}\n{package} is missing: install it and try again") from failure


def private_apt(state: Path, *settings: str) -> list[str]:
    """The options with which apt works in an empty directory, with no privileges. It is updated."""
    (state / "lists" / "partial").mkdir(parents=True)
    # apt's own hooks write outside its state directory.
    (state / "no-hooks").write_text(
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    )
    apt = ["-c", f"{state}/no-hooks", "-o", "Acquire::Retries=3"]
    apt += ["-o", f"Dir::State::Lists={state}/lists", "-o", f"Dir::Cache={state}"]
    for setting in "APT::Sandbox::User=root", *settings:
        apt += ["-o", setting]
    # A third party's broken repository is no reason to stop: the download decides.
    update = ["apt-get", *apt, "update"]
    subprocess.run(update, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return apt


def download_package(package: str, directory: Path) -> Path:
    """Has apt fetch and verify one package, with no change to the system."""
    state = cache.empty_directory(directory / "apt")
    apt = ["apt-get", *private_apt(state)]
    run_logged(f"Fetching {package}", [*apt, "download", package], cache.log("fetch"), cwd=state)
    return next(state.glob("*.deb"))


def require_program(program: str, package: str) -> None:
    if not shutil.which(program):
        raise Failure(f"{program} is missing: install the package '{package}'")


def has_subordinate_ids(table: str, user: str, uid: int) -> bool:
    rows = (line.strip().split(":") for line in table.splitlines())
    return any(
        len(row) == 3
        and row[0] in (user, str(uid))
        and row[2].isdigit()
        and int(row[2]) >= SUBORDINATE_IDS_NEEDED
        for row in rows
    )


def require_subordinate_ids() -> None:
    """Installing Debian's packages takes more than one user id."""
    require_program("newuidmap", "uidmap")
    user = pwd.getpwuid(os.getuid()).pw_name
    for table in Path("/etc/subuid"), Path("/etc/subgid"):
        if not has_subordinate_ids(table.read_text() if table.exists() else "", user, os.getuid()):
            raise Failure(
                f"{table} gives {user} no range of {SUBORDINATE_IDS_NEEDED} ids: run 'sudo usermod"
                f" --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 {user}'"
            )


def require_namespaces() -> None:
    user = [] if os.geteuid() == 0 else ["--unshare-user"]
    try:
        capture(provide("bubblewrap"), *user, "--unshare-pid", "--ro-bind", "/", "/", "true")
    except Failure as failure:
        raise Failure(
            f"{failure}\nNamespaces are not available to this user. On Ubuntu run 'sudo sysctl"
            " kernel.apparmor_restrict_unprivileged_userns=0'; a container needs CAP_SYS_ADMIN."
        ) from failure


def debian_mirror() -> str | None:
    """The host's own mirror if it runs Debian; None leaves the choice to mmdebstrap."""
    if override := os.environ.get("DEBIAN_MIRROR"):
        return override
    if not Path("/etc/os-release").read_text().count("\nID=debian"):
        return None
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    labelled = capture(*targets, "Label: Debian").split()
    # Before the first `apt-get update` there are no labels, and only the address tells.
    likely = re.findall(r"(?m)^\w+://[^/]+/debian/$", capture(*targets, "--no-release-info"))
    return next((uri for uri in labelled + likely if uri.startswith("http")), None)


def network_environment() -> dict[str, str]:
    """The settings through which the host reaches its packages."""
    pattern = re.compile(r"(https?|no)_proxy|pip_index_url|pip_default_timeout", re.IGNORECASE)
    settings = {name: value for name, value in os.environ.items() if pattern.fullmatch(name)}
    if shutil.which("apt-config"):
        proxy = capture("apt-config", "dump", "--format", "%v", "Acquire::http::Proxy")
        if proxy.startswith("http"):
            settings.setdefault("http_proxy", proxy)
    return settings
