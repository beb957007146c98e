# SPDX-License-Identifier: GPL-2.0
# Builds the benchmark's programs, which 'make bench' runs.
#   KDIR     the kernel's build directory, after 'make headers'
#   DESTDIR  where they go
CFLAGS := -O2 -g -Wall -Werror -D_GNU_SOURCE -isystem $(KDIR)/usr/include
CFLAGS += -I../fixture -I../selftests -I../uapi

programs := time_unasked time_counters time_waits
ifneq ($(shell grep -s CONFIG_PERF_EVENTS_ADDRINFO=y $(KDIR)/.config),)
programs += time_types time_decoding bpf_peer.o
endif

.PHONY: install
install: $(programs)
	cp $^ $(DESTDIR)

time_unasked time_counters time_waits time_types time_decoding: stopwatch.c
time_types: LDLIBS += -lbpf

bpf_peer.o: bpf_peer.c
	clang --target=bpf -D__x86_64__ $(CFLAGS) -c -o $@ $<
