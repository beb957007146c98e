# SPDX-License-Identifier: GPL-2.0
"""The series builds without a warning after each patch, and in the kernels of other people."""

from pathlib import Path

import pytest
from series_tree import Build, objects_of, run
from workbench import products
from workbench.series import places

PERF_SOURCES = ("tools/perf", "tools/lib", "tools/include")
LEAST = [f"CONFIG_{name}=y" for name in ("64BIT", "MODULES", "RUST", "PERF_EVENTS_ADDRINFO")]
# How each differs, and the options that must then be on and off.
OTHER_KERNELS = {
    "arm64": ({"arm64": True}, "ARM64 PERF_ADDRINFO TEST_PERF_ADDRINFO", "X86"),
    "feature-off": ({"without": ["PERF_EVENTS_ADDRINFO"]}, "RUST", "SLAB_PEEK PERF_ADDRINFO"),
    "no-rust": ({"without": ["RUST"]}, "PERF_EVENTS_ADDRINFO", "RUST PERF_ADDRINFO"),
    # x86 always has perf.
    "no-perf": ({"arm64": True, "without": ["PERF_EVENTS", "RUST"]}, "KFENCE", "PERF_EVENTS"),
    "i386": ({"without": ["64BIT", "RUST"]}, "X86_32 PERF_EVENTS", "PERF_EVENTS_ADDRINFO"),
    "least": ({"only": LEAST}, "PERF_ADDRINFO", "SMP KFENCE TRACEPOINTS MEMORY_HOTPLUG"),
}


def built_after(tree, commit, build):
    def check():
        files = tree.touched(commit)
        objects, output = build.compile(files)
        assert not output
        if any(name.startswith(places.SELFTESTS) for name in files):
            objects.append(build_selftests(tree, build))
        return " ".join(objects)

    return tree.once(check, commit, build.wanted).split()


def build_selftests(tree, build):
    build.make("headers")
    output = build.directory / "selftests"
    output.mkdir(exist_ok=True)
    make = [*products.MAKE, "-C", tree.path / places.SELFTESTS, f"OUTPUT={output}"]
    make += [f"KHDR_INCLUDES=-isystem {build.directory}/usr/include", "USERCFLAGS=-Werror"]
    run(*make, *build.architecture.kbuild)
    return places.SELFTESTS


def perf_built_after(tree, commit):
    def check():
        output = tree.top / "perf"
        output.mkdir(exist_ok=True)
        sources = [Path(name) for name in tree.touched(commit) if name.endswith(".c")]
        own = [name for name in sources if name.is_relative_to("tools/perf")]
        targets = [output / name.relative_to("tools/perf").with_suffix(".o") for name in own]
        make = [*products.MAKE, "-C", tree.path / "tools/perf", "-f", "Makefile.perf"]
        make += [f"O={output}", *products.PERF_OPTIONS]
        # `prepare` builds libperf, but does not install the headers of libsymbol.
        if not (symbols := output / "libsymbol/libsymbol.a").exists():
            run(*make, symbols)
        run(*make, "prepare", *targets)
        assert all(target.exists() for target in targets)
        return " ".join(map(str, sources))

    return tree.once(check, commit, *products.PERF_OPTIONS, directories=PERF_SOURCES).split()


def test_each_patch_builds(tree):
    """For x86-64, and also for arm64 if it touches a file of arm64's."""
    kind = {"without": ["RUST"], "early": True}
    for commit in tree.commits:
        files = tree.touched(commit)
        if any(name.startswith("rust/") for name in files):
            kind = {}
        if files[0].startswith(PERF_SOURCES):
            built = set(perf_built_after(tree, commit))
        else:
            built = set(built_after(tree, commit, Build(tree, **kind)))
            if any("arm64" in name or "arm_pmu" in name for name in files):
                built.update(built_after(tree, commit, Build(tree, arm64=True, **kind)))
        subject = tree.git("log", "-1", "--format=%s", commit).strip()
        print(f"{len(built):3} built after {subject}", flush=True)
        assert built.issuperset(objects_of(files))
        assert built or not any(name.endswith((".c", ".h", ".rs")) for name in files)


@pytest.mark.parametrize("name", OTHER_KERNELS)
def test_the_touched_files_build_in_another_kernel(tree, name):
    difference, on, off = OTHER_KERNELS[name]
    build = Build(tree, **difference)

    def check():
        options = build.configure()
        assert options.issuperset(on.split()) and options.isdisjoint(off.split())
        objects, output = build.compile(tree.touched())
        assert not output
        if name == "arm64":
            objects.append(build_selftests(tree, build))
        return " ".join(objects)

    objects = tree.once(check, tree.tip, build.wanted).split()
    print(f"{len(objects)} objects")
    assert "mm/slub.o" in objects
