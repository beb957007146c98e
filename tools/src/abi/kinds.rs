// SPDX-License-Identifier: GPL-2.0

//! The types, kinds and flags of an address, with their numbers and their names in tools.

named! {
    /// Says broadly what an address is.
    pub enum Type: u32 {
        /// No address, or not a pointer.
        Invalid = 0 => "invalid",
        /// In user space.
        User = 1 => "user",
        /// In the kernel, but none of the others.
        Kernel = 2 => "kernel",
        /// In the linear map.
        Linear = 3 => "linear",
        /// In the kernel image, with its data.
        Text = 4 => "text",
        /// In the vmalloc area.
        Vmalloc = 5 => "vmalloc",
        /// On the sampled task's kernel stack.
        OwnStack = 6 => "own_stack",
        /// In a module, whose name comes with it.
        Module = 7 => "module",
        /// In a slab, whose cache's name comes with it.
        Slab = 8 => "slab",
    }
}

named! {
    /// Refines the type of an address.
    pub enum Kind: u16 {
        /// The sample has no address.
        None = 0 => "none",
        /// In the first page: a null pointer plus an offset.
        Null = 1 => "null",
        /// In neither half of the address space.
        NonCanonical = 2 => "non_canonical",
        /// An errno in a pointer.
        ErrPtr = 3 => "err_ptr",
        /// In the user half.
        User = 4 => "user",
        /// A page's descriptor.
        Vmemmap = 5 => "vmemmap",
        /// A stack for NMIs and the like.
        ExceptionStack = 6 => "exception_stack",
        /// What a CPU needs to enter the kernel.
        EntryArea = 7 => "entry_area",
        /// In the fixmap.
        Fixmap = 8 => "fixmap",
        /// In KASAN's shadow.
        KasanShadow = 9 => "kasan_shadow",
        /// In the address space of a virtual machine.
        Guest = 10 => "guest",
        /// None of the others.
        Other = 11 => "other",
        /// A folio of a file.
        PageCache = 12 => "page_cache",
        /// A folio of anonymous memory.
        Anon = 13 => "anon",
        /// A page table.
        PageTable = 14 => "page_table",
        /// From `kmalloc()`, but too large for a slab.
        LargeKmalloc = 15 => "large_kmalloc",
        /// A folio of hugetlbfs.
        Hugetlb = 16 => "hugetlb",
        /// Free in the buddy allocator.
        Free = 17 => "free",
        /// Set aside at boot.
        Reserved = 18 => "reserved",
        /// One CPU's copy of per-CPU data.
        Percpu = 19 => "percpu",
        /// A page of which no more is known.
        KernelPage = 20 => "kernel_page",
        /// Instructions.
        Code = 21 => "code",
        /// Read-only data.
        Rodata = 22 => "rodata",
        /// Writable data.
        Data = 23 => "data",
        /// Writable data that starts as zero.
        Bss = 24 => "bss",
        /// Mapped in the vmalloc area.
        Vmalloc = 25 => "vmalloc",
        /// A stack for interrupts.
        IrqStack = 26 => "irq_stack",
        /// Mapped to nothing.
        Unmapped = 27 => "unmapped",
        /// A task's kernel stack.
        TaskStack = 28 => "task_stack",
        /// Mapped in the module area, but part of no module.
        Generated = 29 => "generated",
        /// The place of an object in a slab.
        Object = 30 => "object",
        /// In a slab, but in no object.
        Metadata = 31 => "metadata",
        /// An object that KFENCE allocated.
        Kfence = 32 => "kfence",
    }
}

flags! {
    /// Qualifies an answer, or the access that was sampled.
    pub struct Flags: u32 {
        /// The memory changed hands meanwhile, so the answer is coarser.
        RACED = 0 => "raced",
        /// The name was cut.
        TRUNCATED = 1 => "truncated",
        /// Other caches share this one.
        MERGED = 2 => "merged",
        /// The address comes from decoding an instruction.
        DECODED = 3 => "decoded",
        /// The decoded access reads.
        READ = 4 => "read",
        /// The decoded access writes.
        WRITE = 5 => "write",
        /// The access had finished, or was under way.
        CREDITED = 6 => "credited",
        /// The access overwrote its own address.
        LOST = 7 => "lost",
        /// There was no access: the CPU was idle.
        IDLE = 8 => "idle",
        /// There was no access: interrupts had been off.
        HELD_BACK = 9 => "held_back",
    }
}
