// SPDX-License-Identifier: GPL-2.0

//! Turns the lists of `kinds.rs` into Rust types.

macro_rules! named {
    ($(#[$doc:meta])* pub enum $list:ident: $integer:ident {
        $($(#[$entry_doc:meta])* $entry:ident = $number:literal => $name:literal),* $(,)?
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr($integer)]
        pub enum $list { $($(#[$entry_doc])* $entry = $number),* }

        impl $list {
            /// Looks up one of the kernel's numbers. A newer kernel may have more.
            pub fn from_number(number: $integer) -> Option<Self> {
                match number { $($number => Some(Self::$entry),)* _ => None }
            }

            /// Returns the name by which all tools know it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$entry => $name),* }
            }
        }

        alphabetical!($list by name);
    };
}

macro_rules! flags {
    ($(#[$doc:meta])* pub struct $list:ident: $integer:ident {
        $($(#[doc = $entry_doc:literal])* $entry:ident = $bit:literal => $name:literal),* $(,)?
    }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $list: $integer { $($(#[doc = $entry_doc])* const $entry = 1 << $bit;)* }
        }

        impl $list {
            /// Lists the names by which all tools know the flags that are set, from bit 0 on.
            pub fn names(self) -> impl Iterator<Item = &'static str> {
                [$(self.contains(Self::$entry).then_some($name)),*].into_iter().flatten()
            }
        }

        alphabetical!($list by names);
    };
}

/// Orders a list by its names, since rows that are equally hot are shown in that order.
macro_rules! alphabetical {
    ($list:ident by $key:ident) => {
        impl Ord for $list {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.$key().cmp(other.$key())
            }
        }

        impl PartialOrd for $list {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}
