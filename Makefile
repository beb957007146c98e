# SPDX-License-Identifier: GPL-2.0
# The commands that people type. Kbuild has the rules for the module itself.

KDIR ?= /lib/modules/$(shell uname -r)/build
# zsh and dash leave the tilde in KDIR=~/linux alone.
kdir = $(patsubst ~/%,$(HOME)/%,$(KDIR))
kbuild = $(MAKE) -C '$(kdir)' M='$(CURDIR)'
SERIES_DIR ?= outgoing

.PHONY: modules install clean check-kdir run test test-all bench series lint python help

modules: check-kdir
	$(kbuild) modules

install: modules
	$(kbuild) modules_install

clean:
	$(kbuild) clean

check-kdir:
	@RUSTC='$(RUSTC)' BINDGEN='$(BINDGEN)' sh scripts/check-kdir.sh '$(kdir)'

# Without slab_nomerge, sockets and much else would go by the names of other caches.
run: python
	@scripts/vm --append slab_nomerge -- addrinfo top -- examples/workload.sh

test: python
	@scripts/check

test-all: python
	@scripts/check --all-profiles

bench: python
	@scripts/bench

series: python
	@scripts/series -- '$(subst ','\'',$(SERIES_DIR))'

lint: python
	@scripts/check lint

python:
	@command -v python3 >/dev/null || \
		{ echo "python3 is missing: install the package 'python3'" >&2; exit 1; }

help:
	@echo 'make run             boot a patched kernel in a VM and profile its data accesses'
	@echo 'make test            run the linters, the host tests and the tests in the VM'
	@echo 'make test-all        the same in every VM profile, and the long tests'
	@echo 'make bench           count what a sample costs, beside a C and a BPF classifier'
	@echo 'make series          write the patches for the mailing lists to outgoing/, or SERIES_DIR'
	@echo 'make lint            run the linters alone'
	@echo 'make [KDIR=<build>]  build the module with the toolchain of this machine'
	@echo 'make install, clean  install that module, or remove what was built'
	@echo 'LINUX=<tree> makes the VM targets use your own kernel source.'
