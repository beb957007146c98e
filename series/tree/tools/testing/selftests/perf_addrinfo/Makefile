# SPDX-License-Identifier: GPL-2.0
FIXTURE := ../../../../lib/test_perf_addrinfo
CFLAGS += $(KHDR_INCLUDES) -iquote $(lastword $(KHDR_INCLUDES))/linux

include programs.mk
include ../lib.mk

$(TEST_GEN_PROGS): event.c
