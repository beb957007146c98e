// SPDX-License-Identifier: GPL-2.0

//! Reads the empty members that `__cacheline_group_begin()` and its end leave in a struct.

const BEGIN: &str = "__cacheline_group_begin__";
const END: &str = "__cacheline_group_end__";

/// Says which group a member begins or ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker<'a> {
    /// The members after it are in this group.
    Begin(&'a str),
    /// Those after it are not.
    End(&'a str),
}

impl<'a> Marker<'a> {
    /// Takes the name of a member.
    pub fn of(member: &'a str) -> Option<Self> {
        let begin = member.strip_prefix(BEGIN).map(Self::Begin);
        begin.or(member.strip_prefix(END).map(Self::End))
    }
}

/// Follows the groups through the members of a struct.
#[derive(Default)]
pub(crate) struct Groups<'a>(Vec<&'a str>);

impl<'a> Groups<'a> {
    /// Goes on to a member, and gives the innermost group that is open after it.
    pub fn step(&mut self, member: &'a str) -> Option<&'a str> {
        match Marker::of(member) {
            Some(Marker::Begin(group)) => self.0.push(group),
            Some(Marker::End(group)) => self.0.retain(|&open| open != group),
            None => {}
        }
        self.0.last().copied()
    }
}

/// Whether its name, such as `sock_read_rx`, claims that its members are seldom written.
pub(crate) fn is_read_group(name: &str) -> bool {
    let has = |wanted: &[&str]| name.split('_').any(|word| wanted.contains(&word));
    has(&["read", "ro", "readonly"]) && !has(&["write", "rw"])
}
