# SPDX-License-Identifier: GPL-2.0
"""Against a kernel that will not do, `make KDIR=` says why and what to do, in one sentence."""

import subprocess

import pytest
from workbench import cache

RUSTC = subprocess.check_output(["rustc", "--version"], text=True).strip()
GOOD = f'CONFIG_RUST=y\nCONFIG_PERF_EVENTS_ADDRINFO=y\nCONFIG_RUSTC_VERSION_TEXT="{RUSTC}"\n'


@pytest.mark.parametrize(
    ("config", "cause", "cure"),
    [
        (None, "is not a kernel build", "set KDIR"),
        (GOOD.replace("CONFIG_RUST=y", "# CONFIG_RUST is not set"), "no Rust", "CONFIG_RUST=y"),
        (GOOD.replace("CONFIG_PERF_EVENTS_ADDRINFO=y\n", ""), "lacks the", "apply patches/"),
        (GOOD.replace(RUSTC, "rustc 1.0.0 (abc)"), "built by rustc 1.0.0 (abc)", "set RUSTC"),
        (GOOD, "lacks rust/libkernel.rmeta", "set KDIR"),
    ],
    ids=["no kernel", "no Rust", "no patches", "another rustc", "no metadata"],
)
def test_the_error_names_the_cause_and_the_cure(tmp_path, config, cause, cure):
    if config:
        (tmp_path / ".config").write_text(config)
    command = ["make", "-s", "-C", cache.PROJECT, f"KDIR={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    ours = [line for line in done.stderr.splitlines() if not line.startswith("make")]
    assert done.returncode != 0
    assert len(ours) == 1 and cause in ours[0] and cure in ours[0]
