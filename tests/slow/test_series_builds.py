# SPDX-License-Identifier: GPL-2.0
"""The series builds without a warning after each patch, and in the kernels of other people."""

import re
from pathlib import Path

import pytest
from series_tree import MODULE, SELFTESTS, Build, objects_of, run
from workbench import products, stock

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


def built_after(tree, commit, files, build):
    def check():
        objects, output = build.compile(files)
        assert not output
        if any(name.startswith(SELFTESTS) for name in files):
            objects.append(build_selftests(tree, build))
        return " ".join(objects)

    return tree.once(check, commit, build.wanted).split()


def build_selftests(tree, build):
    build.make("headers")
    output = build.directory / "selftests"
    output.mkdir(exist_ok=True)
    make = [*products.MAKE, "-C", tree.path / SELFTESTS, f"OUTPUT={output}"]
    make += [f"KHDR_INCLUDES=-isystem {build.directory}/usr/include", "USERCFLAGS=-Werror"]
    run(*make, *build.architecture.kbuild)
    return SELFTESTS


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
    waiting = []
    for commit in tree.commits:
        files = waiting + tree.touched(commit)
        if any(name.startswith(MODULE) for name in files):
            kind = {}
            # The abstractions are built with the module, whose Kbuild comes in the next patch.
            waiting = [] if f"{MODULE}/Kbuild" in files else files
            if waiting:
                continue
        if files[0].startswith(PERF_SOURCES):
            built = set(perf_built_after(tree, commit))
        else:
            built = set(built_after(tree, commit, files, Build(tree, **kind)))
            if any("arm64" in name or "arm_pmu" in name for name in files):
                built.update(built_after(tree, commit, files, Build(tree, arm64=True, **kind)))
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


def test_a_patched_kernel_with_the_option_off_gets_the_stock_back_end(tree, tmp_path):
    """Its headers are the patched ones. The module must need only what Debian's kernel exports."""
    tree.check_out(tree.tip)
    build = Build(tree, without=["PERF_EVENTS_ADDRINFO"])
    assert "PERF_EVENTS_ADDRINFO" not in build.configure("CONFIG_SLUB_DEBUG=y")
    products.copy_sources(products.MODULE_SOURCES, tmp_path)
    debians = stock.prepare_kernel().directory / "objects"
    build.make("modules_prepare")
    assert not build.make(f"M={tmp_path}", f"BTF={debians}/vmlinux", "perf_addrinfo.o")

    needed = set(run("nm", "-uj", tmp_path / "perf_addrinfo.o").split())
    symvers = (debians / "Module.symvers").read_text()
    exported = {line.split()[1] for line in symvers.splitlines()}
    assert "perf_event_create_kernel_counter" in needed
    patched = {
        name for name in needed if re.search("addrinfo|peek|_tag_s|label|for_each_mod", name)
    }
    assert patched - exported == set()
