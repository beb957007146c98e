#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Deletes from the directory $1 the Rust metadata of kernels whose headers have been removed.
set -eu

for directory in "${1:?}"/*; do
	[ -d "/lib/modules/${directory##*/}/build/include" ] || rm -rf "$directory"
done
