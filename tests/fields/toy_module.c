// SPDX-License-Identifier: GPL-2.0
/* A module for toy_kernel.c, whose type is found only if its call has been relocated. */

#include "toy_kernel.h"

[[gnu::section(".modinfo")]] const char module_name[] = "name=toy";

long in_a_module(void)
{
	return find_device(1)->errors;
}
