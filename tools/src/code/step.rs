// SPDX-License-Identifier: GPL-2.0

//! An instruction of any architecture, as far as it moves pointers.

use smallvec::SmallVec;

/// The number of a general register.
pub type Register = u8;

/// Holds what an instruction loads only to compute with it.
pub const SCRATCH: Register = 32;
pub const REGISTERS: usize = SCRATCH as usize + 1;
pub const POINTER_SIZE: u8 = 8;

/// `base + index * scale + constant`. The base of a CPU's own memory counts as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub base: Option<Register>,
    pub index: Option<(Register, i32)>,
    pub constant: i64,
}

impl Sum {
    pub fn of(register: Register) -> Self {
        Self {
            base: Some(register),
            ..Self::default()
        }
    }

    pub fn constant(constant: i64) -> Self {
        Self::default().plus(constant)
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.constant = self.constant.wrapping_add(constant);
        self
    }

    pub fn indexed(mut self, register: Register, scale: i32) -> Self {
        self.index = Some((register, scale));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Set(Register, Sum),
    /// The register has a number, though maybe one that was computed from a pointer.
    Narrow(Register),
    /// The first register gets the second with only these bits.
    Mask(Register, Register, i64),
    /// The first register gets the sum, plus the product of the other two.
    AddProduct(Register, Sum, Register, Register),
    /// The register gets the first if the step's condition holds, and else the second.
    Either(Register, Sum, Sum),
    /// The register gets the pointer-sized word at an address.
    Load(Register, Sum),
    /// The word at the first address gets the value, or else one that is not followed.
    Store(Sum, Option<Sum>),
    /// The flags change. They now say whether this register is 0, or else something else.
    Compare(Option<Register>),
    /// The register gets the running task.
    Current(Register),
    /// The register gets a value that is not followed.
    Clobber(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Address(u64),
    Register(Register),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Call(Target),
    Jump(Target),
    Branch(u64),
    /// A jump through a table, to places that nothing else leads to.
    Switch,
    Return,
    /// `WARN()` goes on after it, and `BUG()` does not.
    Trap,
    Stop,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub address: u64,
    /// In the order in which they happen. The target of `flow` is read after them.
    pub effects: SmallVec<[Effect; 2]>,
    pub flow: Flow,
    /// Whether its condition is that the flags say "equal", or the opposite, if it is either.
    pub needs_equal: Option<bool>,
    /// Where it accesses memory, in terms of the registers before it.
    pub access: Option<Sum>,
    /// Where it writes, if it is a copy and `access` is where it reads.
    pub destination: Option<Sum>,
    /// Of the access in bytes, or 0.
    pub width: u8,
    /// It works its way through a block of memory.
    pub is_bulk: bool,
}

impl Step {
    /// Changes each number in it that may be an address.
    pub fn move_addresses(&mut self, moved: impl Fn(u64) -> u64) {
        let in_sum = |sum: &mut Sum| sum.constant = moved(sum.constant as u64) as i64;
        self.address = moved(self.address);
        self.access.iter_mut().for_each(in_sum);
        for effect in &mut self.effects {
            match effect {
                Effect::Set(_, sum) | Effect::Load(_, sum) | Effect::Store(sum, None) => {
                    in_sum(sum)
                }
                Effect::Store(a, Some(b)) => [a, b].into_iter().for_each(in_sum),
                _ => {}
            }
        }
        if let Flow::Call(Target::Address(to))
        | Flow::Jump(Target::Address(to))
        | Flow::Branch(to) = &mut self.flow
        {
            *to = moved(*to);
        }
    }
}
