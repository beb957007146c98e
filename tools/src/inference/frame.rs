// SPDX-License-Identifier: GPL-2.0

//! The functions on the way to an access, each at the step that it had reached.

use super::Inference;
use crate::{
    code::{Call, Function},
    symbols::table::Symbol,
    types::Prototype,
};
use std::{cell::OnceCell, sync::Arc};

/// A function at one of its steps.
pub struct Frame {
    pub function: Arc<Function>,
    pub prototype: Option<Arc<Prototype>>,
    /// If there is none, the whole function counts.
    pub step: Option<usize>,
    on_path: OnceCell<Vec<bool>>,
}

impl Frame {
    pub fn new(inference: Inference, symbol: &Symbol) -> Option<Self> {
        Some(Self {
            function: inference.code.function(symbol)?,
            prototype: inference.prototype(symbol),
            step: None,
            on_path: OnceCell::new(),
        })
    }

    /// The call that it is at.
    pub fn call(&self) -> Option<&Call> {
        self.function.calls.get(&self.step?)
    }

    /// What another branch does with a value says nothing of its type in this one.
    pub fn is_on_path(&self, step: usize) -> bool {
        let blocks = &self.function.blocks;
        self.step.is_none_or(|own| {
            let on_path = self
                .on_path
                .get_or_init(|| blocks.on_a_path_with(blocks.holding(own)));
            on_path[blocks.holding(step)]
        })
    }
}

impl Inference<'_> {
    pub(super) fn frame_returning_to(self, back: u64) -> Option<Frame> {
        let mut frame = Frame::new(self, self.code.symbols.function_at(back - 1)?)?;
        frame.step = Some(frame.function.step_at(back)?.checked_sub(1)?);
        Some(frame)
    }

    /// A call chain may lack a frame, so the call has to be seen to lead to the last one.
    pub(super) fn add_caller(self, frames: &mut Vec<Frame>, back: u64) -> Option<()> {
        let callee = frames.last()?.function.code.start;
        let caller = self.frame_returning_to(back)?;
        let called = self.code.callee(caller.call()?)?;
        if called.address != callee {
            // A function that ends by jumping to another leaves no frame.
            let mut between = Frame::new(self, called)?;
            let mut jumps = between.function.calls.iter().filter(|(_, call)| {
                call.is_tail
                    && self
                        .code
                        .callee(call)
                        .is_some_and(|to| to.address == callee)
            });
            between.step = Some(*jumps.next().filter(|_| jumps.next().is_none())?.0);
            frames.push(between);
        }
        frames.push(caller);
        Some(())
    }
}
