// SPDX-License-Identifier: GPL-2.0

//! The two records that the kernel gives for an address, as `<linux/perf_event.h>` defines them.

use crate::bytes::Bytes;
use std::hash::{Hash, Hasher};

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
/// The types from here on are of the host's kernel, for certain.
const LINEAR: u32 = 3;
/// Where arm64 allows a tag. A kernel address without one has all of these bits set, on x86 too.
pub const TAG: u64 = 0xff << 56;
const FLAGS: &[&str] = &[
    "raced",
    "truncated",
    "merged",
    "decoded",
    "read",
    "write",
    "credited",
    "lost",
    "idle",
    "held_back",
];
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
/// The flags that are about the memory or the lack of it, and not about one access.
const FLAGS_OF_ROWS: u32 = 0b111 | LOST | IDLE | HELD_BACK;
pub const MERGED: u32 = 1 << 2;
pub const DECODED: u32 = 1 << 3;
pub const READ: u32 = 1 << 4;
pub const WRITE: u32 = 1 << 5;
pub const CREDITED: u32 = 1 << 6;
pub const LOST: u32 = 1 << 7;
pub const IDLE: u32 = 1 << 8;
pub const HELD_BACK: u32 = 1 << 9;
const VALID_OFFSET: u32 = 1 << 0;
const VALID_SIZE: u32 = 1 << 1;
const VALID_CPU: u32 = 1 << 2;
const VALID_NODE: u32 = 1 << 3;
const VALID_SITE: u32 = 1 << 4;
const VALID_PFN: u32 = 1 << 5;

/// A set of kinds, with a bit for each.
#[derive(Clone, Copy)]
pub struct Kinds(u64);

impl Kinds {
    /// A name that is no kind's stops the build.
    pub const fn of(names: &[&str]) -> Self {
        let [name, rest @ ..] = names else {
            return Self(0);
        };
        let mut kind = 0;
        while !is_same(KINDS[kind].as_bytes(), name.as_bytes()) {
            kind += 1;
        }
        Self(Self::of(rest).0 | (1 << kind))
    }
}

const fn is_same(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([x, a @ ..], [y, b @ ..]) => *x == *y && is_same(a, b),
        _ => a.len() == b.len(),
    }
}

/// `struct perf_addrinfo`, followed by `struct perf_addrinfo_detail`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Records {
    address_type: u32,
    name: [u8; 32],
    flags: u32,
    kind: u16,
    node: u16,
    valid: u32,
    cpu: u32,
    insn_offset: i16,
    width: u16,
    offset: u64,
    size: u64,
    site_or_pfn: u64,
}

const _: () = assert!(size_of::<Records>() == 80);

/// A sample's time goes mostly to finding its row, so this hashes less than a derived one would.
impl Hash for Records {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let name = Bytes::new(&self.name, false).words();
        state.write_u64(name.fold(0, |all, word| all.rotate_left(13) ^ word));
        state.write_u64(self.offset ^ (u64::from(self.kind) << 48));
        state.write_u64(self.site_or_pfn ^ self.size.rotate_left(32));
    }
}

impl Records {
    #[inline(always)]
    pub fn parse(bytes: &mut Bytes, has_detail: bool) -> Option<Self> {
        let (address_type, name, flags) = (bytes.u32()?, bytes.array()?, bytes.u32()?);
        if !has_detail {
            return Some(Self {
                address_type,
                name,
                flags,
                kind: u16::MAX,
                ..Self::default()
            });
        }
        Some(Self {
            address_type,
            name,
            flags,
            kind: bytes.u16()?,
            node: bytes.u16()?,
            valid: bytes.u32()?,
            cpu: bytes.u32()?,
            insn_offset: bytes.u16()? as i16,
            width: bytes.u16()?,
            offset: bytes.u64()?,
            size: bytes.u64()?,
            site_or_pfn: bytes.u64()?,
        })
    }

    /// From the fields of `addrinfo:sample` that start with `type`.
    #[inline(always)]
    pub fn parse_traced(bytes: &mut Bytes) -> Option<Self> {
        let (address_type, kind, name) = (bytes.u32()?, bytes.u32()?, bytes.array()?);
        let (offset, flags) = (bytes.u64()?, bytes.u32()?);
        Some(Self {
            address_type,
            name,
            flags,
            kind: kind.try_into().unwrap_or(u16::MAX),
            valid: VALID_OFFSET * u32::from(offset as i64 >= 0),
            offset,
            ..Self::default()
        })
    }

    pub fn with_flag(mut self, flag: u32) -> Self {
        self.flags |= flag;
        self
    }

    /// Without what tells one object, or one access, from another of its sort.
    #[inline]
    pub fn in_general(&self, keep_offset: bool) -> Self {
        let position = (VALID_OFFSET | VALID_SIZE) * u32::from(keep_offset);
        let valid = self.valid & (VALID_SITE | position);
        let kept = |bit, value| value * u64::from(valid & bit != 0);
        Self {
            flags: self.flags & FLAGS_OF_ROWS,
            node: 0,
            valid,
            cpu: 0,
            insn_offset: 0,
            width: 0,
            offset: kept(VALID_OFFSET, self.offset),
            size: kept(VALID_SIZE, self.size),
            site_or_pfn: kept(VALID_SITE, self.site_or_pfn),
            ..*self
        }
    }

    /// `None` if the kernel is newer than we are, and so are the others.
    pub fn address_type(&self) -> Option<&'static str> {
        TYPES.get(self.address_type as usize).copied()
    }

    pub fn kind(&self) -> Option<&'static str> {
        KINDS.get(usize::from(self.kind)).copied()
    }

    #[inline]
    pub fn is_among(&self, kinds: Kinds) -> bool {
        kinds.0.checked_shr(self.kind.into()).unwrap_or(0) & 1 != 0
    }

    /// `address` without its tag, if it is in memory that the kernel hands out.
    #[inline]
    pub fn untagged(&self, address: u64) -> u64 {
        address | (u64::from(self.address_type >= LINEAR) * TAG)
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let set = (0..)
            .zip(FLAGS)
            .filter(|(bit, _)| (self.flags >> bit) & 1 != 0);
        set.map(|(_, &flag)| flag).collect()
    }

    #[inline]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// The instruction that made the access. The offset is 0 unless one was credited.
    #[inline]
    pub fn instruction(&self, ip: u64) -> u64 {
        ip.wrapping_add_signed(self.insn_offset.into())
    }

    /// Of the access in bytes, or 0.
    #[inline]
    pub fn width(&self) -> u32 {
        self.width.into()
    }

    pub fn name(&self) -> Option<&[u8]> {
        self.name
            .split(|&byte| byte == 0)
            .next()
            .filter(|name| !name.is_empty())
    }

    pub fn offset(&self) -> Option<u64> {
        self.if_valid(VALID_OFFSET, self.offset)
    }

    pub fn size(&self) -> Option<u64> {
        self.if_valid(VALID_SIZE, self.size)
    }

    pub fn cpu(&self) -> Option<u32> {
        self.if_valid(VALID_CPU, self.cpu)
    }

    pub fn node(&self) -> Option<u16> {
        self.if_valid(VALID_NODE, self.node)
    }

    pub fn site(&self) -> Option<u64> {
        self.if_valid(VALID_SITE, self.site_or_pfn)
    }

    pub fn pfn(&self) -> Option<u64> {
        self.if_valid(VALID_PFN, self.site_or_pfn)
    }

    fn if_valid<T>(&self, bit: u32, field: T) -> Option<T> {
        (self.valid & bit != 0).then_some(field)
    }
}
