// SPDX-License-Identifier: GPL-2.0

//! What user space sees: the two records, the rows of waits, and the arguments of the ioctls.

/// Checks at compile time that the kernel's header has the same value for a name in `kinds.rs`.
macro_rules! same_as_uapi {
    (Type, $($rest:tt)*) => { same_as_uapi!(@ PERF_ADDRINFO_, $($rest)*); };
    (Kind, $($rest:tt)*) => { same_as_uapi!(@ PERF_ADDRINFO_KIND_, $($rest)*); };
    (Flags, $($rest:tt)*) => { same_as_uapi!(@ PERF_ADDRINFO_FLAG_, $($rest)*); };
    (@ $prefix:ident, $name:literal, $value:expr) => {
        kernel::static_assert!(
            kernel::macros::paste!(crate::abstractions::bindings::[<$prefix $name:upper>]) == $value
        );
    };
}

#[macro_use]
mod lists;

pub(crate) mod detail;
pub(crate) mod kinds;
pub(crate) mod record;
pub(crate) mod uapi;
pub(crate) mod waits;
