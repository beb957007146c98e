#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stands in for udevd in the guest. virtme-ng needs only the names of its ports from it, and under
# emulation the real one takes a third of the boot.
mkdir -p /dev/virtio-ports
for port in /sys/class/virtio-ports/*; do
	read -r name <"$port/name" && ln -s "../${port##*/}" "/dev/virtio-ports/$name"
done
