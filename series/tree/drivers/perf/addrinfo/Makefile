# SPDX-License-Identifier: GPL-2.0
# Built in, this has to be linked after mm/, whose initcall sets up the allocation tags.
obj-$(CONFIG_PERF_ADDRINFO) += perf_addrinfo.o
