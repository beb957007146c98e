// SPDX-License-Identifier: GPL-2.0

//! The two records that the kernel gives for an address, as `<linux/perf_event.h>` defines them.

const TYPES: &[&str] = &[
    "invalid",
    "user",
    "kernel",
    "linear",
    "text",
    "vmalloc",
    "own_stack",
    "module",
    "slab",
];
const FLAGS: &[&str] = &["raced", "truncated", "merged", "decoded", "read", "write"];
const KINDS: &[&str] = &[
    "none",
    "null",
    "non_canonical",
    "err_ptr",
    "user",
    "vmemmap",
    "exception_stack",
    "entry_area",
    "fixmap",
    "kasan_shadow",
    "guest",
    "other",
    "page_cache",
    "anon",
    "page_table",
    "large_kmalloc",
    "hugetlb",
    "free",
    "reserved",
    "percpu",
    "kernel_page",
    "code",
    "rodata",
    "data",
    "bss",
    "vmalloc",
    "irq_stack",
    "unmapped",
    "task_stack",
    "generated",
    "object",
    "metadata",
    "kfence",
];

/// `struct perf_addrinfo`, followed by `struct perf_addrinfo_detail`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Records {
    address_type: u32,
    name: [u8; 32],
    flags: u32,
    kind: u16,
    node: u16,
    valid: u32,
    cpu: u32,
    reserved: u32,
    offset: u64,
    size: u64,
    site_or_pfn: u64,
}

const _: () = assert!(size_of::<Records>() == 80);

impl Records {
    /// `None` if the kernel is newer than we are, and so are the others.
    pub fn address_type(&self) -> Option<&'static str> {
        TYPES.get(self.address_type as usize).copied()
    }

    pub fn kind(&self) -> Option<&'static str> {
        KINDS.get(usize::from(self.kind)).copied()
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let set = (0..)
            .zip(FLAGS)
            .filter(|(bit, _)| (self.flags >> bit) & 1 != 0);
        set.map(|(_, &flag)| flag).collect()
    }

    pub fn name(&self) -> Option<&[u8]> {
        self.name
            .split(|&byte| byte == 0)
            .next()
            .filter(|name| !name.is_empty())
    }

    pub fn offset(&self) -> Option<u64> {
        self.if_valid(0, self.offset)
    }

    pub fn size(&self) -> Option<u64> {
        self.if_valid(1, self.size)
    }

    pub fn cpu(&self) -> Option<u32> {
        self.if_valid(2, self.cpu)
    }

    pub fn node(&self) -> Option<u16> {
        self.if_valid(3, self.node)
    }

    pub fn site(&self) -> Option<u64> {
        self.if_valid(4, self.site_or_pfn)
    }

    pub fn pfn(&self) -> Option<u64> {
        self.if_valid(5, self.site_or_pfn)
    }

    fn if_valid<T>(&self, bit: u32, field: T) -> Option<T> {
        ((self.valid >> bit) & 1 != 0).then_some(field)
    }
}
