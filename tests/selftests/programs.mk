# SPDX-License-Identifier: GPL-2.0
# The test programs. FIXTURE is the directory of the modules that they load.
CFLAGS += -O2 -g -Wall -I$(FIXTURE)
TEST_GEN_PROGS := types names kinds slabs cpus sites page_sizes format device sweep permissions
TEST_GEN_PROGS += lifetime decode_events decode_text decode_loop ring nesting reload torture
TEST_GEN_PROGS += tracepoint locks
ifneq ($(filter arm64 aarch64,$(or $(ARCH),$(shell uname -m))),)
TEST_GEN_PROGS += arm64
endif
LDLIBS += -lm
LOCAL_HDRS := $(wildcard *.h arch/*.h $(FIXTURE)/*_uapi.h $(FIXTURE)/torture/*_uapi.h)
