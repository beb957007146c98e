/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests have to know of each architecture. arch/x86_64.h explains the names.
 */
#ifndef ADDRINFO_ARCH_H
#define ADDRINFO_ARCH_H

#include <linux/types.h>
#include <stdbool.h>

#ifdef __aarch64__
#include "arch/arm64.h"
#else
#include "arch/x86_64.h"
#endif

#endif
