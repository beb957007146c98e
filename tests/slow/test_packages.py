# SPDX-License-Identifier: GPL-2.0
"""The Debian packages install on a clean Debian, work on its kernel, and can be removed."""

import json
import re

import pytest
from workbench import cache, debs, installed_root, machine, profiles, supervisor

# What apt, dpkg and the dependencies keep. apt never removes tzdata, which came with Python.
NOT_OURS = re.compile(
    r"/var/(log|cache/(apt|debconf|ldconfig)|lib/(apt|dpkg))(/.*)?|/var/lib/dkms(/mok\.\w+)?"
    r"|/etc/(hosts|localtime)|/usr/share/(zoneinfo|.*/tzdata)(/.*)?"
)


@pytest.fixture(scope="module")
def installed():
    """What install_packages.sh left."""
    with cache.locked():
        step = installed_root.step_for(debs.build())
    with cache.locked(installed_root.LOCK):
        if step.is_stale():
            pytest.fail("not installed: run 'scripts/check packages', and see logs/installed.log")
        yield step.directory


@pytest.fixture(scope="module")
def result(installed):
    return lambda name: (installed / installed_root.RESULTS / name).read_text()


def test_apt_builds_and_signs_the_module(result):
    print(f"\napt install took {result('seconds').strip()} s, and kept (MiB) {result('size')}")
    assert re.fullmatch(rf"perf-addrinfo/{debs.version()}, 7\.3.*: installed\n", result("status"))
    assert result("signer") == "DKMS module signing key\n"
    assert "Regenerating" in result("build") and "differs from the one" not in result("build")


@pytest.mark.parametrize("when", ["install", "kernel-hook"])
def test_a_kernel_without_its_source_is_skipped_with_the_cure(result, when):
    assert re.search(r"not built for 7\.3\.0\+older.*linux-source-7\.3=7\.3\.0-1", result(when))


@pytest.mark.parametrize("event", ["source", "reconfigure"])
def test_the_arrival_of_the_source_or_reconfiguring_builds_a_missing_module(result, event):
    assert result(f"status-after-{event}") == result("status")


def test_an_upgrade_keeps_the_metadata(result):
    assert result("status-after-upgrade") == result("status")
    assert "Regenerating" not in result("build-after-upgrade")


def test_the_command_comes_with_its_documents(installed):
    share = installed / installed_root.ROOT / "usr/share"
    assert (share / "man/man1/addrinfo-top.1.gz").exists()
    assert (share / "doc/addrinfo/examples/hot_caches.bt").exists()
    assert "ratatui" in (share / "doc/addrinfo/copyright").read_text()
    for name in debs.COMPLETIONS.values():
        assert "lookup" in (installed / installed_root.ROOT / name).read_text()


def test_debians_kernel_shows_the_dentries_that_find_walks(installed):
    script = """
        modprobe perf_addrinfo
        command -v addrinfo
        addrinfo top --json -- find /sys /sys /sys /sys /sys -name no-such-file
    """
    root, output = installed / installed_root.ROOT, bytearray()
    request = machine.Request(profiles.load("stock"), ["sh", "-ec", script], root=root)
    assert supervisor.run(request, output.extend) == 0
    program, *rows = output.decode().splitlines()
    assert program == "/usr/bin/addrinfo"
    assert any("struct dentry." in json.loads(row).get("field", "") for row in rows), rows


def test_purging_leaves_nothing_behind(result):
    assert not re.findall(".*addrinfo(?<!getaddrinfo).*", result("purged") + result("modules"))
    new = set(result("after").splitlines()) - set(result("before").splitlines())
    assert not sorted(name for name in new if not NOT_OURS.fullmatch(name))
