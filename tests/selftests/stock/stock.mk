# SPDX-License-Identifier: GPL-2.0
# With STOCK=1 the tests are for a kernel without the patches, and take samples with counters.

about_sample_bits := decode_events format lifetime nesting page_sizes reload ring sites
CFLAGS += -DADDRINFO_STOCK -DIS_ABOUT_SAMPLE_BITS=$(if $(filter $(@F),$(about_sample_bits)),1,0)
TEST_GEN_PROGS += coarse counters endings
vpath %.c stock

$(addprefix $(OUTPUT)/,$(TEST_GEN_PROGS)): stock/counter.c
