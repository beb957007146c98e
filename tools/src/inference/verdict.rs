// SPDX-License-Identifier: GPL-2.0

//! Weighs what the code says of an access against what the sample says of the object.

use super::{
    object::{outermost, History, Object, Part, Sort},
    view::{Ground, View},
    Evidence,
};
use crate::{
    answer::Origin,
    types::{CType, Placement, Relation, Types, PACKET},
};
use std::sync::Arc;

/// How many samples have to show an object's struct before they speak for others.
const ENOUGH_SAMPLES: u64 = 3;
const CACHE_LINE: u64 = 64;

#[derive(Clone, PartialEq)]
pub struct Finding {
    pub place: Placement,
    pub origin: Origin,
    /// The place is in an array, but at which element is not known.
    pub lacks_index: bool,
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Unknown,
    Conflict,
    Stack,
    /// Characters or a packet, and no struct.
    Buffer,
    /// An element of an array of numbers or pointers.
    Element(Arc<CType>),
    Struct(Finding),
}

impl Verdict {
    fn at(ty: Arc<CType>, offset: u64, origin: Origin) -> Self {
        Self::Struct(Finding {
            place: Placement { ty, offset },
            origin,
            lacks_index: false,
        })
    }

    /// The kernel keeps `struct skb_shared_info` at the very end of the memory of a packet.
    pub fn of_packet(types: &Types, object: &Object, origin: Origin) -> Self {
        let Some((size, info)) = object.size.zip(types.only_struct("skb_shared_info")) else {
            return Self::Unknown;
        };
        let start = size.saturating_sub(info.size.next_multiple_of(CACHE_LINE));
        match object.offset.checked_sub(start) {
            Some(offset) => Self::at(info, offset, origin),
            None => Self::Buffer,
        }
    }
}

fn is_byte(view: &View) -> bool {
    view.ty.size == 1 && view.ty.name != "_Bool"
}

fn origin(is_from_caller: bool) -> Origin {
    match is_from_caller {
        true => Origin::Caller,
        false => Origin::Instruction,
    }
}

impl Evidence {
    /// For memory of which the sample knows no offset, or whose address was lost.
    pub fn alone(&self, types: &Types) -> Verdict {
        if self.is_on_stack {
            return Verdict::Stack;
        }
        let is_inside = |view: &&View| match view.ground {
            Ground::Declared => view.is_inside(),
            _ => (view.offset as u64) < view.ty.size,
        };
        let inside = || self.structs().filter(is_inside);
        let best = inside().map(|view| view.ground).min();
        let Some(best) = best.filter(|&best| best < Ground::Possible && !self.is_bulk) else {
            return match self.scalar() {
                // What is becoming a packet has a struct at its end.
                Some(view) if view.ty.name == PACKET && view.ground != Ground::Declared => {
                    Verdict::Unknown
                }
                Some(view) if is_byte(view) => Verdict::Buffer,
                None if self.is_stream => Verdict::Buffer,
                _ => Verdict::Unknown,
            };
        };
        let views: Vec<_> = inside()
            .filter(|view| view.ground <= best.max(Ground::Used))
            .collect();
        // Any offset will do, if no struct starts before 0.
        let offset = views
            .iter()
            .map(|view| view.offset as u64)
            .max()
            .unwrap_or(0);
        let parts = views
            .iter()
            .filter_map(|view| Part::new(view, offset, None));
        let Some(Part {
            ty,
            is_from_caller,
            start,
            ..
        }) = outermost(parts.collect()).and_then(|all| all.into_iter().next())
        else {
            return Verdict::Conflict;
        };
        if types.may_be_head(&ty, offset - start) {
            return Verdict::Unknown;
        }
        Verdict::Struct(Finding {
            lacks_index: views.iter().any(|view| view.stride != 0),
            place: Placement {
                ty,
                offset: offset - start,
            },
            origin: origin(is_from_caller),
        })
    }

    /// Whether the code rules out that the byte is where the object's own type puts it.
    pub fn contradicts(&self, place: &Placement) -> bool {
        let is_firm = |view: &&View| view.ground == Ground::Declared && view.stride == 0;
        let mut firm = self
            .structs()
            .filter(is_firm)
            .filter(|view| view.is_inside());
        // A `struct sock *` may point to something that only starts as a `struct sock` does.
        let agrees = |view: &View| {
            let start = place.offset.checked_add_signed(-view.offset);
            start
                .is_some_and(|start| place.ty.relation_to(&view.ty, start) != Relation::Contradicts)
        };
        let is_denied = |view: &View| !view.with_inner().iter().any(agrees);
        !self.is_bulk && firm.clone().next().is_some() && firm.all(is_denied)
    }

    /// Names the sort of blob that the access is in, if it is in one.
    pub fn blob(&self) -> Option<&str> {
        let mut blobs = self.views.iter().filter(|view| view.is_blob());
        Some(&blobs.find(|view| view.ground <= Ground::Used)?.ty.name)
    }

    /// Adds what this access shows to what is known of its object.
    pub fn tell(&self, object: &Object, history: &mut History, samples: u64) {
        match self.parts(object) {
            Some(parts) if !parts.is_empty() || self.scalar().is_none() && !self.is_stream => {
                history.add(&parts, samples)
            }
            _ if self.is_steady(object) => {}
            _ => history.mark_as_mixed(),
        }
    }

    /// For an object whose type the sample does not give.
    pub fn in_object(&self, types: &Types, object: &Object, history: Option<&History>) -> Verdict {
        let Some(parts) = self.parts(object) else {
            return Verdict::Conflict;
        };
        let best_struct = |parts: &[Part]| match self.blob() {
            Some(_) => parts
                .iter()
                .find(|part| part.covers(object.offset))
                .cloned(),
            None => best_struct(types, object, parts),
        };
        let own = best_struct(&parts);
        let least = if self.is_steady(object) {
            1
        } else {
            ENOUGH_SAMPLES
        };
        let others = history.map_or(&[][..], |history| history.parts(least));
        let is_linked = |other: &Part| {
            parts
                .iter()
                .any(|part| part.relation_to(other) == Relation::Embeds)
        };
        let may_borrow = self.is_steady(object) || others.iter().any(is_linked);
        let borrowed = may_borrow.then(|| best_struct(others)).flatten();
        let size = |found: &Option<Part>| found.as_ref().map(|part| part.ty.size);
        let (best, origin) = match size(&borrowed) > size(&own) {
            true => (borrowed, Origin::Object),
            false => (
                own.clone(),
                origin(own.is_some_and(|own| own.is_from_caller)),
            ),
        };
        match (best, self.scalar()) {
            (Some(part), _) => Verdict::at(part.ty, object.offset - part.start, origin),
            (None, Some(view)) if view.ty.name == PACKET => {
                Verdict::of_packet(types, object, self::origin(view.is_from_caller))
            }
            (None, Some(view)) if is_byte(view) => Verdict::Buffer,
            (None, Some(view)) => Verdict::Element(view.ty.clone()),
            (None, None) if self.is_stream => Verdict::Buffer,
            (None, None) => Verdict::Unknown,
        }
    }

    fn is_steady(&self, object: &Object) -> bool {
        object.is_steady || self.blob().is_some()
    }

    fn structs(&self) -> impl Iterator<Item = &View> + Clone {
        self.views.iter().filter(|view| view.ty.has_members())
    }

    /// A pointer to a number may point into a struct, so this counts only if nothing else does.
    fn scalar(&self) -> Option<&View> {
        let is_scalar =
            |view: &&View| !view.ty.has_members() && !view.is_blob() && view.ground <= Ground::Used;
        let scalars = self.views.iter().filter(is_scalar);
        scalars.min_by_key(|view| view.ty.name != PACKET)
    }

    /// Places the structs in the object. There are none at all if that shows a conflict.
    fn parts(&self, object: &Object) -> Option<Vec<Part>> {
        let (mut firm, mut weak) = (Vec::new(), Vec::new());
        for view in self.structs() {
            let is_exact = !self.is_bulk && view.stride == 0;
            let part = match is_exact {
                true => Part::new(view, object.offset, object.size),
                false if self.is_fresh => Part::new(view, 0, object.size),
                false => sliding(view, object, self.is_bulk),
            };
            match part {
                Some(part) if view.ground <= Ground::Used => firm.push(part),
                Some(part) => weak.push(part),
                None if is_exact && view.ground == Ground::Declared && view.is_inside() => {
                    return None
                }
                None => {}
            }
        }
        let firm = outermost(firm)?;
        weak.retain(|part| match part.ground {
            Ground::Possible => part.start == 0 && !part.ty.is_generic() && firm.is_empty(),
            _ if firm.iter().any(|own| part.covers(own.start)) => {
                part.start == 0 && object.suits(part.ty.size)
            }
            _ => true,
        });
        Some(outermost([&firm[..], &weak].concat()).unwrap_or(firm))
    }
}

/// Places a struct of which the code does not say how far into it the access is.
fn sliding(view: &View, object: &Object, is_bulk: bool) -> Option<Part> {
    let known = u64::try_from(view.offset)
        .ok()
        .filter(|_| view.is_inside())?;
    let bytes = match is_bulk {
        true => {
            0..view
                .ty
                .size
                .max(object.size.filter(|_| view.ty.is_flexible()).unwrap_or(0))
        }
        false => view.ty.array_at(known)?.0,
    };
    let is_in_step = is_bulk || object.offset.abs_diff(known) % view.stride == 0;
    let fills_it = object.suits(view.ty.size) || view.ty.is_flexible();
    let at_start = View {
        offset: object.offset as i64,
        ..view.clone()
    };
    // What is filled to the end of the object goes on past the struct.
    if fills_it && is_in_step && (bytes.contains(&object.offset) || is_bulk && known == 0) {
        return Part::new(&at_start, object.offset, object.size);
    }
    let Sort::Dedicated(candidates) = &object.sort else {
        return None;
    };
    let mut layers = candidates
        .types
        .iter()
        .flat_map(|ty| ty.layers(object.offset));
    let (_, offset) = layers.find(|(ty, _)| ty.is_same(&view.ty) && !ty.is_generic())?;
    let embedded = View {
        offset: offset as i64,
        ..view.clone()
    };
    Part::new(&embedded, object.offset, object.size).filter(|_| bytes.contains(&offset))
}

/// The outermost struct that holds the sampled byte.
fn best_struct(types: &Types, object: &Object, parts: &[Part]) -> Option<Part> {
    let holder = parts.iter().find(|part| part.covers(object.offset));
    let whole = object.whole(types, parts, holder.is_none());
    match whole.filter(|ty| ty.covers(object.offset as i64)) {
        Some(ty) => Some(Part {
            ty,
            start: 0,
            ..holder.or(parts.first())?.clone()
        }),
        None => holder.cloned().filter(|part| {
            let fills_it = part.start == 0 && object.suits(part.ty.size);
            fills_it || !types.may_be_head(&part.ty, object.offset - part.start)
        }),
    }
}
