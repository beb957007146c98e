// SPDX-License-Identifier: GPL-2.0

//! The address layout of x86-64, which KASLR and the number of paging levels decide at boot.

use super::{bindings, layout::Layout};
use kernel::{bindings::MAX_ERRNO, page::PAGE_SIZE};

/// The layout of the running kernel.
pub(crate) fn layout() -> Layout {
    // SAFETY: The helpers have no requirements, and `perf_addrinfo_image` is a constant.
    let (half_bits, linear, vmalloc, vmalloc_last, modules, image) = unsafe {
        (
            bindings::addrinfo_helper_virtual_mask_shift(),
            bindings::addrinfo_helper_page_offset(),
            bindings::addrinfo_helper_vmalloc_start(),
            bindings::addrinfo_helper_vmalloc_last(),
            bindings::addrinfo_helper_modules_start()..bindings::addrinfo_helper_modules_end(),
            bindings::perf_addrinfo_image,
        )
    };
    let half_size = 1usize.wrapping_shl(half_bits);

    Layout {
        user: PAGE_SIZE..half_size,
        kernel: half_size.wrapping_neg()..(MAX_ERRNO as usize).wrapping_neg(),
        // KASLR moves the two but keeps their order.
        linear: linear..vmalloc,
        image: [
            image.text.addr()..image.text_end.addr(),
            image.rodata.addr()..image.rodata_end.addr(),
            image.data.addr()..image.init.addr(),
            image.init_end.addr()..image.end.addr(),
        ],
        modules,
        vmalloc: vmalloc..vmalloc_last.saturating_add(1),
    }
}
