// SPDX-License-Identifier: GPL-2.0

//! A type that the user vouches for: `--type CACHE|SITE|SYMBOL=STRUCT`.

use super::sites::Site;
use anyhow::{Context, Error, Result};
use std::str::FromStr;

/// Gives some objects a struct on the user's word. It is parsed from `TARGET=STRUCT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    /// The cache, the allocation site or the symbol.
    pub target: String,
    /// The name of the struct, without the keyword.
    pub struct_name: String,
}

impl FromStr for Assertion {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let parts = typed
            .rsplit_once('=')
            .map(|(target, name)| (target.trim(), bare_name(name)));
        let (target, name) = parts
            .filter(|(target, name)| !target.is_empty() && !name.is_empty())
            .context(
                "write a cache, a site or a symbol, then =, then a struct: dst_alloc=rtable",
            )?;
        Ok(Self {
            target: target.into(),
            struct_name: name.into(),
        })
    }
}

impl Assertion {
    /// A site may be given whole, as `FILE:LINE`, as `FILE:FUNCTION` or as `FUNCTION`.
    pub(crate) fn is_of_site(&self, site: &str) -> bool {
        let Some(site) = Site::parse(site) else {
            return false;
        };
        let (file, line, function, module) = (site.file, site.line, site.function, site.module);
        let suffix = module.map(|name| format!("[{name}]")).unwrap_or_default();
        let target = self.target.strip_suffix(&suffix).unwrap_or(&self.target);
        [
            function,
            &format!("{file}:{line}"),
            &format!("{file}:{function}"),
            &format!("{file}:{line}:{function}"),
        ]
        .contains(&target.trim_end())
    }
}

/// Strips a type as C writes it, such as `struct dentry *`, down to its name.
pub fn bare_name(typed: &str) -> &str {
    let name = typed.trim_matches(|c: char| c.is_whitespace() || "*;".contains(c));
    match name.split_once(char::is_whitespace) {
        Some(("struct" | "union", rest)) => rest.trim_start(),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_struct_may_be_written_as_in_c() {
        for typed in [
            "pid=rtable",
            " pid = struct  rtable *",
            "pid=struct\u{a0}rtable;",
        ] {
            let expected = Assertion {
                target: "pid".into(),
                struct_name: "rtable".into(),
            };
            assert_eq!(typed.parse::<Assertion>().unwrap(), expected);
        }
        for typed in ["", "rtable", "=rtable", "pid="] {
            assert!(typed.parse::<Assertion>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_site_goes_by_several_names_but_not_by_a_part_of_one() {
        let is_of = |target: &str| {
            format!("{target}=x")
                .parse::<Assertion>()
                .unwrap()
                .is_of_site("net/dst.c:89:dst_alloc[ip]")
        };
        for target in [
            "dst_alloc",
            "net/dst.c:89",
            "net/dst.c:dst_alloc",
            "net/dst.c:89:dst_alloc[ip]",
        ] {
            assert!(is_of(target), "{target}");
        }
        for target in [
            "alloc",
            "net/dst.c",
            "net/dst.c:8",
            "ip",
            "dst_alloc[other]",
        ] {
            assert!(!is_of(target), "{target}");
        }
    }
}
