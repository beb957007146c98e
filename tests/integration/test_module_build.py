# SPDX-License-Identifier: GPL-2.0
"""`make KDIR=` builds and installs the module, and refuses a bad kernel or unsound code."""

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


def test_the_module_builds_and_installs_like_any_other(make, tmp_path):
    done = make("install", f"INSTALL_MOD_PATH={tmp_path}/root")
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.glob("root/lib/modules/7.3*/updates/perf_addrinfo.ko"))


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("fn f(p: *const u8) -> u8 { unsafe { *p } }", "usage of an `unsafe` block"),
        (
            "fn f(m: &'static MemoryMap, s: Sample<'_>) -> Option<Page<'static>> "
            "{ m.page(s.address, s.section) }",
            "must outlive `'static`",
        ),
        ("fn f(p: Page<'_>) -> Page<'_> { Page { address: 0, ..p } }", "is private"),
        (
            "fn f() -> ReadSection<'static> "
            "{ ReadSection(Default::default(), Default::default()) }",
            "private fields",
        ),
        ("fn f() -> ReadSection<'static> { ReadSection::enter(|s| s) }", "must outlive"),
        ("fn f(p: Page<'_>) -> impl Send + '_ { p }", "cannot be sent between threads"),
    ],
    ids=["unsafe", "keep a view", "make up a page", "make up a section", "keep one", "send a view"],
)
def test_the_compiler_holds_the_classifier_to_the_rules(make, tmp_path, code, error):
    with (tmp_path / "src/running_kernel.rs").open("a") as source:
        source.write(code)
    done = make()
    assert done.returncode != 0 and error in done.stderr, done.stderr
