// SPDX-License-Identifier: GPL-2.0

//! What user space sees, checked against the headers that define it.
//!
//! C headers: `include/uapi/linux/perf_event.h`, and `uapi/perf_addrinfo_lookup.h` of this module.

use super::{
    bindings::*,
    detail::{Detail, Kind},
    record::{Flags, Record, Type},
};
use core::mem::offset_of;
use kernel::{
    prelude::*,
    transmute::{AsBytes, FromBytes},
};

/// The argument of [`IOC_LOOKUP`].
pub(crate) type Lookup = perf_addrinfo_lookup;

/// The ioctl that classifies a batch of addresses.
pub(crate) const IOC_LOOKUP: u32 = ADDRINFO_IOC_LOOKUP;

/// The most addresses in a batch.
pub(crate) const LOOKUP_MAX: u32 = PERF_ADDRINFO_LOOKUP_MAX;

/// The bytes that the two records of one answer take up.
pub(crate) const ANSWER_SIZE: usize = size_of::<perf_addrinfo_answer>();

// SAFETY: It consists of integers.
unsafe impl FromBytes for Lookup {}
// SAFETY: It has the layout of a struct without padding, as checked below, and holds no cell.
unsafe impl AsBytes for Record {}
// SAFETY: It has the layout of a struct without padding, as checked below, and holds no cell.
unsafe impl AsBytes for Detail {}

macro_rules! same_layout {
    ($ours:ty, $theirs:ty; $($our_field:ident = $their_field:ident),* $(,)?) => {
        static_assert!(size_of::<$ours>() == size_of::<$theirs>());
        static_assert!(align_of::<$ours>() == align_of::<$theirs>());
        $(static_assert!(offset_of!($ours, $our_field) == offset_of!($theirs, $their_field));)*
    };
}

macro_rules! same_values {
    ($($ours:expr => $theirs:ident),* $(,)?) => {
        $(static_assert!($ours as u64 == $theirs as u64);)*
    };
}

same_layout!(Record, perf_addrinfo; address_type = type_, name = name, flags = flags);
same_layout!(Detail, perf_addrinfo_detail;
    kind = kind, node = node, valid = valid, cpu = cpu, insn_offset = insn_offset,
    width = width, offset = offset, size = size, site_or_frame = __bindgen_anon_1,
);
static_assert!(ANSWER_SIZE == size_of::<Record>().wrapping_add(size_of::<Detail>()));

same_values! {
    Type::Invalid => PERF_ADDRINFO_INVALID,
    Type::User => PERF_ADDRINFO_USER,
    Type::Kernel => PERF_ADDRINFO_KERNEL,
    Type::Linear => PERF_ADDRINFO_LINEAR,
    Type::Text => PERF_ADDRINFO_TEXT,
    Type::Vmalloc => PERF_ADDRINFO_VMALLOC,
    Type::OwnStack => PERF_ADDRINFO_OWN_STACK,
    Type::Module => PERF_ADDRINFO_MODULE,
    Type::Slab => PERF_ADDRINFO_SLAB,

    Flags::RACED.0 => PERF_ADDRINFO_FLAG_RACED,
    Flags::TRUNCATED.0 => PERF_ADDRINFO_FLAG_TRUNCATED,
    Flags::MERGED.0 => PERF_ADDRINFO_FLAG_MERGED,
    Flags::DECODED.0 => PERF_ADDRINFO_FLAG_DECODED,
    Flags::READ.0 => PERF_ADDRINFO_FLAG_READ,
    Flags::WRITE.0 => PERF_ADDRINFO_FLAG_WRITE,
    Flags::CREDITED.0 => PERF_ADDRINFO_FLAG_CREDITED,
    Flags::LOST.0 => PERF_ADDRINFO_FLAG_LOST,
    Flags::IDLE.0 => PERF_ADDRINFO_FLAG_IDLE,
    Flags::HELD_BACK.0 => PERF_ADDRINFO_FLAG_HELD_BACK,

    Kind::None => PERF_ADDRINFO_KIND_NONE,
    Kind::Null => PERF_ADDRINFO_KIND_NULL,
    Kind::NonCanonical => PERF_ADDRINFO_KIND_NON_CANONICAL,
    Kind::ErrPtr => PERF_ADDRINFO_KIND_ERR_PTR,
    Kind::User => PERF_ADDRINFO_KIND_USER,
    Kind::Vmemmap => PERF_ADDRINFO_KIND_VMEMMAP,
    Kind::ExceptionStack => PERF_ADDRINFO_KIND_EXCEPTION_STACK,
    Kind::EntryArea => PERF_ADDRINFO_KIND_ENTRY_AREA,
    Kind::Fixmap => PERF_ADDRINFO_KIND_FIXMAP,
    Kind::KasanShadow => PERF_ADDRINFO_KIND_KASAN_SHADOW,
    Kind::Guest => PERF_ADDRINFO_KIND_GUEST,
    Kind::Other => PERF_ADDRINFO_KIND_OTHER,
    Kind::PageCache => PERF_ADDRINFO_KIND_PAGE_CACHE,
    Kind::Anon => PERF_ADDRINFO_KIND_ANON,
    Kind::PageTable => PERF_ADDRINFO_KIND_PAGE_TABLE,
    Kind::LargeKmalloc => PERF_ADDRINFO_KIND_LARGE_KMALLOC,
    Kind::Hugetlb => PERF_ADDRINFO_KIND_HUGETLB,
    Kind::Free => PERF_ADDRINFO_KIND_FREE,
    Kind::Reserved => PERF_ADDRINFO_KIND_RESERVED,
    Kind::Percpu => PERF_ADDRINFO_KIND_PERCPU,
    Kind::KernelPage => PERF_ADDRINFO_KIND_KERNEL_PAGE,
    Kind::Code => PERF_ADDRINFO_KIND_CODE,
    Kind::Rodata => PERF_ADDRINFO_KIND_RODATA,
    Kind::Data => PERF_ADDRINFO_KIND_DATA,
    Kind::Bss => PERF_ADDRINFO_KIND_BSS,
    Kind::Vmalloc => PERF_ADDRINFO_KIND_VMALLOC,
    Kind::IrqStack => PERF_ADDRINFO_KIND_IRQ_STACK,
    Kind::Unmapped => PERF_ADDRINFO_KIND_UNMAPPED,
    Kind::TaskStack => PERF_ADDRINFO_KIND_TASK_STACK,
    Kind::Generated => PERF_ADDRINFO_KIND_GENERATED,
    Kind::Object => PERF_ADDRINFO_KIND_OBJECT,
    Kind::Metadata => PERF_ADDRINFO_KIND_METADATA,
    Kind::Kfence => PERF_ADDRINFO_KIND_KFENCE,

    Detail::HAS_OFFSET => PERF_ADDRINFO_HAS_OFFSET,
    Detail::HAS_SIZE => PERF_ADDRINFO_HAS_SIZE,
    Detail::HAS_CPU => PERF_ADDRINFO_HAS_CPU,
    Detail::HAS_NODE => PERF_ADDRINFO_HAS_NODE,
    Detail::HAS_SITE => PERF_ADDRINFO_HAS_SITE,
    Detail::HAS_PFN => PERF_ADDRINFO_HAS_PFN,
}
