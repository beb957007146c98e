# SPDX-License-Identifier: GPL-2.0
# Builds the kselftests against a patched kernel.
#   KSRC     its source
#   KDIR     its build directory, after 'make headers'; by default the same
#   DESTDIR  where install_with_runner puts the tests and run_kselftest.sh
#
# To run them on a test machine with CONFIG_KALLSYMS_ALL, also install the modules that
# 'make -C ../fixture KDIR=...' builds. They take memory and CPUs offline, and change sysctls.
KDIR ?= $(KSRC)
UAPI ?= ../../uapi
OUTPUT ?= $(CURDIR)
selftests := $(KSRC)/tools/testing/selftests

FIXTURE := ../fixture
CFLAGS += -Werror -isystem $(KDIR)/usr/include -I$(UAPI)

include programs.mk
TEST_GEN_PROGS_EXTENDED := workload
LOCAL_HDRS += $(wildcard $(UAPI)/*.h)

ifdef STOCK
include stock/stock.mk
endif

include $(selftests)/lib.mk

$(TEST_GEN_PROGS): event.c

.PHONY: install_with_runner
install_with_runner: all
	$(MAKE) install INSTALL_PATH=$(DESTDIR)/perf_addrinfo
	$(MAKE) -s --no-print-directory emit_tests COLLECTION=perf_addrinfo \
		>$(DESTDIR)/kselftest-list.txt
	cp -r $(selftests)/run_kselftest.sh $(selftests)/kselftest $(DESTDIR)
