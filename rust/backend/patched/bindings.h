/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input to bindgen, for a kernel with the patches.
 */
#include <linux/alloc_tag_peek.h>
#include <linux/perf_addrinfo.h>

#include "../../bindings/bindings.h"
#include "helpers.h"

const unsigned int ADDRINFO_SLAB_PEEK_SEQ_BITS = SLAB_PEEK_SEQ_BITS;
