#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Ordinary work for the kernel: walks a file tree, then passes messages through sockets.
set -eu

for _ in {1..4}; do
	find /sys -ignore_readdir_race -size +1000G
done
perf bench sched messaging --group 1 --nr_loops 400 >/dev/null
