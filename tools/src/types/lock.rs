// SPDX-License-Identifier: GPL-2.0

//! Names a lock by the struct that declares it, whatever that is embedded in.

use super::{CType, Placement, Shape};
use crate::abi::Lock;

/// A lock as a member.
#[derive(Debug, PartialEq)]
pub struct LockField {
    /// Such as `struct inode`.
    pub owner: String,
    /// Such as `struct inode.i_rwsem`.
    pub field: String,
    /// In the owner.
    pub offset: u64,
}

/// A type on the way to the lock, where the lock is in it, and the step from it inwards.
type Step<'a> = (&'a CType, u64, String);

impl Placement {
    /// There is none unless a member that is such a lock starts at this byte.
    pub(crate) fn lock_field(&self, lock: Lock) -> Option<LockField> {
        let mut steps = way_to(&self.ty, self.offset, lock)?;
        steps.reverse();
        // People know a wait queue's lock, or a mutex's inner one, by the struct that has those.
        let outside = steps
            .iter()
            .take_while(|(ty, ..)| !Lock::is_any_type(&ty.name));
        let is_owner = |ty: &CType| ty.has_members() && !ty.is_anonymous() && !ty.is_generic();
        let owners = outside.enumerate().filter(|(_, (ty, ..))| is_owner(ty));
        let steps = &steps[owners.last().map_or(0, |(place, _)| place)..];
        let (owner, offset, _) = steps.first()?;
        let path: String = steps.iter().map(|(.., step)| step.as_str()).collect();
        Some(LockField {
            owner: owner.name.clone(),
            field: owner.name.clone() + &path,
            offset: *offset,
        })
    }
}

/// The innermost step comes first. In a union, only one member may have such a lock there.
fn way_to(ty: &CType, offset: u64, lock: Lock) -> Option<Vec<Step<'_>>> {
    let (mut steps, step) = match &ty.shape {
        Shape::Array(element) => {
            let within = offset.checked_rem(element.size)?;
            (way_to(element, within, lock)?, "[]".into())
        }
        _ if offset == 0 && lock.has_type(&ty.name) => return Some(Vec::new()),
        _ => {
            let mut ways = ty.holders(offset, true).filter_map(|member| {
                let steps = way_to(&member.ty, offset - member.bytes().start, lock)?;
                let dot = if member.name.is_empty() { "" } else { "." };
                Some((steps, format!("{dot}{}", member.name)))
            });
            ways.next().filter(|_| ways.next().is_none())?
        }
    };
    steps.push((ty, offset, step));
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::{super::build::*, *};
    use crate::abi::waits::of_sort::{MUTEX, RWSEM, SPINLOCK};

    fn field(offset: u64, lock: Lock) -> Option<(String, u64)> {
        let spin = || structure("spinlock", 4, vec![at(0, "value", int(4))]);
        let rwsem = vec![at(0, "count", int(8)), at(8, "wait_lock", spin())];
        let mutex = structure("mutex", 8, vec![at(0, "owner", int(8))]);
        let queue = vec![at(0, "head", int(8)), at(8, "lock", spin())];
        let either = vec![at(0, "pipe", int(8)), at(0, "pos_lock", mutex)];
        let inode = vec![
            at(0, "i_rwsem", structure("rw_semaphore", 40, rwsem)),
            at(40, "waiters", structure("queue", 16, queue)),
            at(56, "", union(8, either)),
            at(64, "buckets", array(spin(), 4)),
        ];
        let outer = vec![
            at(0, "id", int(8)),
            at(8, "vfs", structure("inode", 80, inode)),
        ];
        let place = Placement::new(structure("outer", 88, outer), 8 + offset)?;
        place.lock_field(lock).map(|one| (one.field, one.offset))
    }

    #[test]
    fn a_lock_goes_by_the_innermost_struct_that_is_more_than_a_container() {
        for (offset, lock, path) in [
            (0, RWSEM, "i_rwsem"),
            (8, SPINLOCK, "i_rwsem.wait_lock"),
            (48, SPINLOCK, "waiters.lock"),
            (56, MUTEX, "pos_lock"),
            (72, SPINLOCK, "buckets[]"),
        ] {
            let expected = (format!("struct inode.{path}"), offset);
            assert_eq!(field(offset, lock), Some(expected));
        }
    }

    #[test]
    fn a_member_that_is_no_such_lock_gives_no_name() {
        for (offset, lock) in [(0, SPINLOCK), (8, RWSEM), (40, SPINLOCK), (66, SPINLOCK)] {
            assert_eq!(field(offset, lock), None);
        }
    }
}
