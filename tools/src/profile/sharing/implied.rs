// SPDX-License-Identifier: GPL-2.0

//! Adds to a sample the accesses that its function must have made to the same struct.
//!
//! They show who reads and who writes. They took no sample, so they never add to a share.

use super::{trace::Named, Place};
use crate::{answer::Answer, code::Companion, types::Placement};
use std::sync::Arc;

pub(super) struct Implied {
    pub companion: Companion,
    pub place: Arc<Place>,
}

impl Place {
    /// Leaves out those that are not known to be in its struct.
    pub(super) fn imply(&mut self, companions: Vec<Companion>) {
        let implied = |companion: Companion| {
            Some(Implied {
                place: Arc::new(self.at(&companion)?),
                companion,
            })
        };
        self.implied = companions.into_iter().filter_map(implied).collect();
    }

    fn at(&self, companion: &Companion) -> Option<Self> {
        let (own, answer) = (self.placement.as_ref()?, &self.answer);
        // Without either, the place in the struct lacks an index.
        answer.offset.or(answer.struct_offset)?;
        let moved = |offset: u64| offset.checked_add_signed(companion.distance);
        let placement = Placement {
            ty: own.ty.clone(),
            offset: moved(own.offset).filter(|_| !self.is_birth)?,
        };
        Some(Self {
            answer: Answer {
                field: Some(placement.field()?),
                offset: answer.offset.and_then(moved),
                struct_offset: answer.struct_offset.and_then(moved),
                ..answer.clone()
            },
            placement: Some(placement),
            stack: self.stack.clone(),
            ip: *companion.instructions.first()?,
            is_birth: false,
            implied: Vec::new(),
        })
    }
}

impl Named {
    /// Lists the accesses that it implies.
    pub fn implied(&self) -> impl Iterator<Item = Self> + '_ {
        self.place.implied.iter().map(|one| self.implying(one))
    }

    pub(super) fn implying(&self, Implied { companion, place }: &Implied) -> Self {
        Self {
            place: place.clone(),
            address: self.address.wrapping_add_signed(companion.distance),
            period: 0,
            width: companion.transfer.width.into(),
            is_read: companion.transfer.reads,
            is_write: companion.transfer.writes,
            is_transfer: None,
            ..*self
        }
    }
}
