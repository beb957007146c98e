// SPDX-License-Identifier: GPL-2.0

//! The types, kinds and flags of the records. `scripts/kinds` writes this from `uapi/kinds.txt`.

named! {
    /// What an address is.
    pub enum Type: u32 {
        /// No address, or not a pointer.
        Invalid = 0 => "invalid",
        /// User space.
        User = 1 => "user",
        /// None of the other types.
        Kernel = 2 => "kernel",
        /// The linear map, where no slab is known.
        Linear = 3 => "linear",
        /// The kernel image, with its data.
        Text = 4 => "text",
        /// The vmalloc area, or a gap in the module area.
        Vmalloc = 5 => "vmalloc",
        /// The sampled task's kernel stack.
        OwnStack = 6 => "own_stack",
        /// The module area; the name is the module's.
        Module = 7 => "module",
        /// A slab; the name is the cache's.
        Slab = 8 => "slab",
    }
}

named! {
    /// Refines the type of an address.
    pub enum Kind: u16 {
        /// No address.
        None = 0 => "none",
        /// The first page, including `ZERO_SIZE_PTR`.
        Null = 1 => "null",
        /// Neither a user nor a kernel address.
        NonCanonical = 2 => "non_canonical",
        /// An error pointer.
        ErrPtr = 3 => "err_ptr",
        /// User space, mapped or not.
        User = 4 => "user",
        /// A page descriptor.
        Vmemmap = 5 => "vmemmap",
        /// A CPU's x86 exception stack.
        ExceptionStack = 6 => "exception_stack",
        /// A CPU's x86 entry area, or the IDT.
        EntryArea = 7 => "entry_area",
        /// The fixmap.
        Fixmap = 8 => "fixmap",
        /// KASAN's shadow memory.
        KasanShadow = 9 => "kasan_shadow",
        /// Any address sampled in a guest.
        Guest = 10 => "guest",
        /// Anything else, such as absent, offline or device memory.
        Other = 11 => "other",
        /// A file's pages, including tmpfs.
        PageCache = 12 => "page_cache",
        /// Anonymous memory.
        Anon = 13 => "anon",
        /// A page table.
        PageTable = 14 => "page_table",
        /// A `kmalloc()` too large for a slab.
        LargeKmalloc = 15 => "large_kmalloc",
        /// A hugetlb page, used or pooled.
        Hugetlb = 16 => "hugetlb",
        /// Free in the buddy allocator.
        Free = 17 => "free",
        /// Reserved at boot.
        Reserved = 18 => "reserved",
        /// A CPU's per-CPU memory.
        Percpu = 19 => "percpu",
        /// A page of which no more is known.
        KernelPage = 20 => "kernel_page",
        /// Code.
        Code = 21 => "code",
        /// Read-only data, including `ro_after_init`.
        Rodata = 22 => "rodata",
        /// Writable data, including a module's bss.
        Data = 23 => "data",
        /// The kernel's bss.
        Bss = 24 => "bss",
        /// Mapped memory, including other tasks' stacks.
        Vmalloc = 25 => "vmalloc",
        /// A CPU's interrupt stack.
        IrqStack = 26 => "irq_stack",
        /// A guard page, or unused space.
        Unmapped = 27 => "unmapped",
        /// The sampled task's kernel stack.
        TaskStack = 28 => "task_stack",
        /// In no known module, such as a BPF program; it has no name.
        Generated = 29 => "generated",
        /// An object, allocated or free.
        Object = 30 => "object",
        /// A red zone, padding or unused tail.
        Metadata = 31 => "metadata",
        /// The latest KFENCE object in its page.
        Kfence = 32 => "kfence",
    }
}

flags! {
    /// What qualifies an answer.
    pub struct Flags: u32 {
        /// The memory was changing hands, so the kind is only `kernel_page` or `vmalloc`.
        RACED = 0 => "raced",
        /// The name was cut to 31 bytes.
        TRUNCATED = 1 => "truncated",
        /// Other caches have been merged into this one, and the object may be theirs.
        MERGED = 2 => "merged",
        /// The address was decoded from the interrupted code.
        DECODED = 3 => "decoded",
        /// The credited access read memory.
        READ = 4 => "read",
        /// The credited access wrote memory.
        WRITE = 5 => "write",
        /// The sample goes to an access that had just finished or was under way.
        CREDITED = 6 => "credited",
        /// The credited access overwrote its own address, so there is none.
        LOST = 7 => "lost",
        /// Nothing is credited, because the CPU was idle.
        IDLE = 8 => "idle",
        /// Nothing is credited, because the timer had waited for interrupts to come on.
        HELD_BACK = 9 => "held_back",
    }
}
