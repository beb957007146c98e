# SPDX-License-Identifier: GPL-2.0
# Builds perf_addrinfo.ko: one Rust crate, its C helpers and its bindings.

obj-m := perf_addrinfo.o
perf_addrinfo-y := src/addrinfo.o rust/helpers.o rust/trace.o
perf_addrinfo-$(CONFIG_ARM64) += rust/arch/arm64_helpers.o
perf_addrinfo-$(CONFIG_X86_64) += rust/arch/x86_64_helpers.o
# The tracing macros include trace_event.h again, from a kernel header.
CFLAGS_rust/trace.o := -I$(src)/rust

bindgen_input := rust/bindings.h
bindgen_parameters := rust/bindgen_parameters
ifndef CONFIG_PERF_EVENTS_ADDRINFO
include $(src)/rust/stock/Kbuild.include
endif

bindings := rust/bindings_generated.rs
targets += $(bindings)
export PERF_ADDRINFO_BINDINGS := $(abspath $(obj)/$(bindings))

# libclang rejects many of GCC's flags, so it gets only those that change what the headers say.
bindgen_cflags = -w -fno-builtin -D__BINDGEN__ -DMODULE $(modname_flags) -Wp,-MMD,$(depfile) \
	$(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(ccflags-y) \
	$(filter -D% -std=% -fms-% -funsigned-char --target=%,$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS))

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = $(BINDGEN) $< \
	$(shell grep -hv '^$(pound)' $(addprefix $(src)/,$(bindgen_parameters))) \
	--rust-target 1.85 --use-core --ctypes-prefix ffi --no-layout-tests --no-derive-debug \
	--no-prepend-enum-name --no-doc-comments -o $@ -- $(bindgen_cflags)

$(obj)/$(bindings): $(src)/$(bindgen_input) FORCE
	$(call if_changed_dep,bindgen)

$(obj)/src/addrinfo.o: $(obj)/$(bindings)
