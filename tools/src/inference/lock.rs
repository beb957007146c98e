// SPDX-License-Identifier: GPL-2.0

//! Finds the call that was given a lock, whose argument then says whose lock it is.

use super::{frame::Frame, Inference, Site, CALLERS};
use crate::{abi::Lock, code::Call, types::Pointee};

impl Inference<'_> {
    /// The first of `returns` that is seen to pass such a lock. Only the first `most` are tried.
    pub fn site_of_lock(self, lock: Lock, returns: &[u64], most: usize) -> Option<Site> {
        (0..most.min(returns.len())).find_map(|place| {
            let mut callers = [0; CALLERS];
            let frame = self.frame_returning_to(returns[place])?;
            let (instruction, first_caller) = match self.takes(lock, frame.call()?) {
                true => (frame.function.addresses[frame.step?], place + 1),
                false => (self.jump_with(lock, frame.call()?)?, place),
            };
            (callers.iter_mut().zip(&returns[first_caller..])).for_each(|(to, &back)| *to = back);
            Some(Site {
                instruction,
                is_lock: true,
                is_write: false,
                callers,
            })
        })
    }

    /// A function that ends by taking a lock leaves no frame.
    fn jump_with(self, lock: Lock, call: &Call) -> Option<u64> {
        let function = Frame::new(self, self.code.callee(call)?)?.function;
        let mut jumps = function.calls.iter().filter(|(_, call)| call.is_tail);
        let (&step, jump) = jumps.next().filter(|_| jumps.next().is_none())?;
        self.takes(lock, jump).then(|| function.addresses[step])
    }

    /// Only the kernel's own functions for locking are sure to wait for their first argument.
    fn takes(self, lock: Lock, call: &Call) -> bool {
        let first_argument = || {
            let callee = self.code.callee(call)?;
            self.code
                .symbols
                .is_in_lock_code(callee.address)
                .then_some(())?;
            let prototype = self.prototype(callee)?;
            self.types
                .pointees_at(prototype.parameters.first()?, 0)
                .pop()
        };
        matches!(first_argument(), Some(Pointee::Data(ty)) if lock.has_type(&ty.name))
    }
}
