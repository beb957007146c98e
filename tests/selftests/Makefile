# SPDX-License-Identifier: GPL-2.0
# Builds the kselftests against a patched kernel.
#   KSRC     its source
#   KDIR     its build directory, after 'make headers'; by default the same
#   DESTDIR  where install_with_runner puts the tests and run_kselftest.sh
KDIR ?= $(KSRC)
UAPI ?= ../../uapi
OUTPUT ?= $(CURDIR)
selftests := $(KSRC)/tools/testing/selftests

CFLAGS += -O2 -g -Wall -Werror -isystem $(KDIR)/usr/include -I$(UAPI) -I../fixture
TEST_GEN_PROGS := types names kinds slabs cpus sites page_sizes format device sweep permissions
TEST_GEN_PROGS += lifetime decode_events decode_text decode_loop ring nesting reload torture
TEST_GEN_PROGS += tracepoint
ifneq ($(filter arm64 aarch64,$(or $(ARCH),$(shell uname -m))),)
TEST_GEN_PROGS += arm64
endif
TEST_GEN_PROGS_EXTENDED := workload
LDLIBS += -lm
LOCAL_HDRS := $(wildcard *.h arch/*.h ../fixture/*_uapi.h ../fixture/torture/*_uapi.h $(UAPI)/*.h)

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
