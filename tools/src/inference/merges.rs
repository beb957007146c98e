// SPDX-License-Identifier: GPL-2.0

//! What holds of a value that differs with the way that a function took.

use super::{
    query::Query,
    view::{distinct, Ground, View},
};
use crate::code::{gcd, Function, Node, Value, ZERO};
use rustc_hash::FxHashMap;

impl Query<'_> {
    pub fn in_common(&mut self, frame: usize, values: &[Value]) -> Vec<View> {
        let (sources, stride) = sources_of(&self.frames[frame].function, values);
        let (mut common, mut results) = (None::<Vec<View>>, Vec::new());
        let mut has_unknown = false;
        for source in sources {
            // `NULL` and error numbers are of every type.
            if source.node == ZERO && self.inference.as_address(source.offset).is_none() {
                continue;
            }
            let views = self.views(frame, source);
            if matches!(
                self.frames[frame].function.nodes.get(source.node),
                Node::Outcome(_)
            ) {
                let is_result = |view: &&View| view.ground == Ground::Declared && view.offset == 0;
                results.extend(views.iter().filter(is_result).cloned());
            }
            match &mut common {
                _ if views.is_empty() => has_unknown = true,
                None => common = Some(views),
                Some(common) => *common = agreed(common, &views),
            }
        }
        let mut common = common.unwrap_or_default();
        if has_unknown {
            // One variable has one type, but what that is embedded in may differ.
            common = common.iter().flat_map(View::with_inner).collect();
            common.retain(|view| {
                !view.ty.has_members()
                    || view.offset <= 0 && (!view.is_from_caller || view.ty.is_generic())
            });
        }
        // What is looked up in a list and else made anew has the type that the maker returns.
        results.retain(|result| common.iter().any(|link| result.holds(link)));
        common.extend(results.into_iter().map(|view| view.at_best(Ground::Cast)));
        common
            .into_iter()
            .map(|view| view.indexed(stride))
            .collect()
    }
}

/// Sees through merges to the values that flow in, and finds by how much a loop advances them.
pub fn sources_of(function: &Function, values: &[Value]) -> (Vec<Value>, u64) {
    let (mut sources, mut stride) = (Vec::new(), 0);
    let (mut offsets, mut waiting) = (FxHashMap::default(), values.to_vec());
    while let Some(value) = waiting.pop() {
        let inputs = match function.nodes.get(value.node) {
            Node::Either(a, b) => &[a, b][..],
            Node::Merge(..) => function.merged.get(&value.node).map_or(&[][..], |all| all),
            _ => {
                if !sources.contains(&value) {
                    sources.push(value);
                }
                continue;
            }
        };
        match offsets.get(&value.node) {
            Some(&first) => stride = gcd(stride, value.offset.abs_diff(first)),
            None => {
                offsets.insert(value.node, value.offset);
                waiting.extend(inputs.iter().map(|input| input.plus(value.offset)));
            }
        }
    }
    (sources, stride)
}

fn agreed(a: &[View], b: &[View]) -> Vec<View> {
    let [a, b]: [Vec<_>; 2] = [a, b].map(|all| all.iter().flat_map(View::with_inner).collect());
    let in_both = |view: View| {
        let same = b.iter().filter(|other| other.says_the_same(&view));
        let ground = same.map(|other| other.ground).min()?;
        Some(view.at_best(ground))
    };
    distinct(a.into_iter().filter_map(in_both).collect())
}
