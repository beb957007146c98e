# SPDX-License-Identifier: GPL-2.0
"""A clean kernel tree with the series applied by `git am`, in which any commit can be built."""

import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

from workbench import architectures, cache, products, profiles, sandbox, source
from workbench.console import capture
from workbench.patches_command import GIT

MODULE = "drivers/perf/addrinfo"
FIXTURE = "lib/test_perf_addrinfo"
SELFTESTS = "tools/testing/selftests/perf_addrinfo"
# The mm patches come before the option that selects them.
KCONFIG = """\
config SERIES_SELECTS_EARLY
	bool "Build the mm patches"
	select SLAB_PEEK
	select PERCPU_CHUNK_NOTIFIER
"""
# What builds a file, where that is not the object of the same name.
OBJECTS = {
    "tools/*": None,
    f"{MODULE}/*.rs": f"{MODULE}/src/addrinfo.o",
    "mm/percpu-vm.c": "mm/percpu.o",
}
# The option without which an object is not built. The first match counts.
OPTIONS = {
    "arch/x86/*": "X86",
    "arch/arm64/*": "ARM64",
    "drivers/perf/arm_pmu*": "ARM_PMU",
    f"{MODULE}/rust/arch/x86_64/*": "PERF_ADDRINFO X86",
    f"{MODULE}/rust/arch/arm64/*": "PERF_ADDRINFO ARM64",
    f"{MODULE}/*": "PERF_ADDRINFO",
    f"{FIXTURE}/arch/x86_64*": "TEST_PERF_ADDRINFO X86",
    f"{FIXTURE}/arch/arm64*": "TEST_PERF_ADDRINFO ARM64",
    f"{FIXTURE}/*": "TEST_PERF_ADDRINFO",
    "kernel/events/addrinfo.o": "PERF_EVENTS_ADDRINFO",
    "kernel/events/*": "PERF_EVENTS",
    "kernel/module/*": "MODULES",
    "lib/codetag.o": "CODE_TAGGING",
    "mm/alloc_tag_peek.o": "MEM_ALLOC_PROFILING SLAB_PEEK",
    "mm/alloc_tag.o": "MEM_ALLOC_PROFILING",
    "mm/kfence/*": "KFENCE",
    "mm/percpu-notifier.o": "PERCPU_CHUNK_NOTIFIER",
}


def _first_match(table, path, default):
    return next((value for pattern, value in table.items() if fnmatchcase(path, pattern)), default)


def objects_of(files):
    """A header is compiled with the sources that change beside it."""
    found = (
        _first_match(OBJECTS, name, name[:-1] + "o" if name.endswith(".c") else None)
        for name in files
    )
    return sorted(set(filter(None, found)))


def run(*command, cwd=None):
    """Returns all that a command printed, and shows that if it fails."""
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


class Tree:
    """The caller holds the cache's lock."""

    def __init__(self, patches):
        base, key = source.base()
        self.top = cache.location() / "series-checks"
        self.path = self.top / "linux"
        step = cache.Step(self.path, key)
        if step.is_stale():
            with step.running():
                source.copy_patched(base, [], cache.empty_directory(self.path))
                self.git("init", "--initial-branch=main")
                self.git("add", "--all", "--force")
                self.git("commit", "--quiet", "--message", source.PACKAGE)
                self.git("tag", "base")
        if (self.path / ".git/rebase-apply").exists():
            self.git("am", "--quit")
        self.check_out("base")
        self.git("clean", "--force", "-d")
        self.git("am", "--whitespace=error", *patches)
        self.commits = self.git("rev-list", "--reverse", "base..").split()
        self.tip = self.commits[-1]

    def git(self, *words):
        return capture(*GIT, *words, cwd=self.path)

    def check_out(self, commit):
        self.git("checkout", "--quiet", "--force", "--detach", commit)

    def touched(self, commit=None):
        """By one commit, or by the series."""
        span = [f"{commit}^", commit] if commit else ["base", self.tip]
        return self.git("diff", "--name-only", *span).split()

    def once(self, check, commit, *inputs, directories=("",)):
        """Runs `check` at `commit`, unless it has passed there before. Returns what it said."""
        contents = self.git("rev-parse", *(f"{commit}:{name}" for name in directories))
        recipes = Path(__file__), Path(check.__code__.co_filename)
        key = cache.digest(check.__qualname__, contents, sandbox.root_name(), *recipes, *inputs)
        result = self.top / "passed" / key
        if not result.exists():
            self.check_out(commit)
            said = check() or ""
            result.parent.mkdir(exist_ok=True)
            result.with_suffix(".new").write_text(said)
            result.with_suffix(".new").rename(result)
        return result.read_text()


class Build:
    """The options of the series profile, or of arm64's, with no debug information."""

    def __init__(self, tree, *, arm64=False, without=(), only=None, early=False):
        self.tree = tree
        self.architecture = architectures.ARM64 if arm64 else architectures.X86_64
        # Those with Rust share a directory, since `core` and the macros take minutes to build.
        self.directory = tree.top / (self.architecture.name + "-c" * ("RUST" in without))
        text = profiles.load("arm64" if arm64 else "default").wanted_config()
        lines = only or [line for line in text.splitlines() if line.startswith("CONFIG_")]
        lines = [*lines, "CONFIG_PERF_ADDRINFO=y", "CONFIG_TEST_PERF_ADDRINFO=m"]
        # Or a warning would show only in the run that first built its object.
        lines += ["CONFIG_WERROR=y"]
        lines += ["CONFIG_SERIES_SELECTS_EARLY=y"] if early else []
        # Rust goes with KASAN only under clang.
        left_off = [f"CONFIG_{option}" for option in (*without, "DEBUG_INFO*", "KASAN*")]
        self.wanted = "".join(
            f"{line}\n"
            for line in lines
            if not any(fnmatchcase(line.partition("=")[0], option) for option in left_off)
        )

    def make(self, *words):
        kbuild = [f"O={self.directory}", f"KBUILD_KCONFIG={self.directory}/Kconfig.series"]
        kbuild += ["CLIPPY=1", *self.architecture.kbuild]
        return run(*products.MAKE, "-s", "-C", self.tree.path, *kbuild, *words)

    def configure(self, *more):
        """Returns the options that are on."""
        self.directory.mkdir(exist_ok=True)
        kconfig = (self.tree.path / "Kconfig").read_text() + KCONFIG
        (self.directory / "Kconfig.series").write_text(kconfig)
        (self.directory / "wanted.config").write_text(self.wanted + "\n".join([*more, ""]))
        self.make(f"KCONFIG_ALLCONFIG={self.directory}/wanted.config", "allnoconfig")
        lines = (self.directory / ".config").read_text().splitlines()
        return {line[7:].partition("=")[0] for line in lines if line.startswith("CONFIG_")}

    def compile(self, files, *words):
        """Builds what this configuration builds of `files`. Returns that, and the output."""
        options = self.configure()
        objects = [
            name
            for name in objects_of(files)
            if options.issuperset(_first_match(OPTIONS, name, "").split())
        ]
        output = self.make(*words, "prepare", *objects) if objects else ""
        assert all((self.directory / name).exists() for name in objects)
        return objects, output
