// SPDX-License-Identifier: GPL-2.0

//! Turns the lists of `kinds.rs` into types.

macro_rules! named {
    ($(#[$doc:meta])* $vis:vis enum $name:ident: $repr:ident {
        $($(#[$meaning:meta])* $variant:ident = $number:literal => $text:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr($repr)]
        $vis enum $name {
            $($(#[$meaning])* $variant = $number,)*
        }

        $(same_as_uapi!($name, $text, $number);)*
    };
}

macro_rules! flags {
    ($(#[$doc:meta])* $vis:vis struct $name:ident: $repr:ident {
        $($(#[$meaning:meta])* $flag:ident = $bit:literal => $text:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        $vis struct $name(pub(in crate::abstractions) $repr);

        impl $name {
            $($(#[$meaning])* $vis const $flag: Self = Self(1 << $bit);)*
        }

        $(same_as_uapi!($name, $text, 1 << $bit);)*
    };
}
