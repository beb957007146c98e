// SPDX-License-Identifier: GPL-2.0

//! The words in which the views show an answer.

use addrinfo::{
    abi::{Kind, Type},
    profile::{sharing::Verdict, Profile},
    Answer, Category,
};

pub fn type_label(category: Category) -> &'static str {
    match category {
        Category::Idle => "idle",
        Category::Lost => "address unknown",
        Category::HeldBack => "interrupts off",
        Category::NoAddress => "no address",
        Category::Percpu => Kind::Percpu.name(),
        Category::Typed(known) => Type::name_of(known),
    }
}

/// The symbol, the cache or the module. Anything else is its kind in brackets.
pub fn name_label(answer: &Answer) -> String {
    let mut label = match (answer.symbol.as_deref(), answer.container()) {
        (Some(symbol), Some(module)) => format!("{symbol} [{module}]"),
        (Some(name), None) | (None, Some(name)) => name.into(),
        (None, None) => format!(
            "[{}]",
            answer
                .kind
                .map_or(Type::name_of(answer.address_type), Kind::name)
        ),
    };
    label.extend(answer.flags.names().map(|flag| format!(" ({flag})")));
    label
}

/// The field, or else whatever is known: the offset, the site, and what the object may be.
pub fn field_label(answer: &Answer) -> String {
    if let Some(field) = &answer.field {
        return with_assertion(field, answer.asserted);
    }
    let parts = [
        answer.offset.map(|offset| format!("+{offset}")),
        (answer.kind == Some(Kind::Metadata)).then(|| "[metadata]".into()),
        site_label(answer).or_else(|| candidates_label(answer)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn with_assertion(label: &str, is_asserted: bool) -> String {
    label.to_owned() + if is_asserted { " (asserted)" } else { "" }
}

pub fn site_label(answer: &Answer) -> Option<String> {
    Some(format!("allocated at {}", answer.site.as_ref()?))
}

pub fn candidates_label(answer: &Answer) -> Option<String> {
    (!answer.candidates.is_empty()).then(|| format!("perhaps {}", answer.candidates.join(" or ")))
}

pub fn verdict_label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::False => "false",
        Verdict::True => "true",
    }
}

/// Says what was sampled, and how.
pub fn subject_label(profile: &Profile) -> String {
    let subject = &profile.subject;
    if let Some(name) = &subject.set_name {
        return name.clone();
    }
    let mut label = String::from(if subject.is_decoded { "decoded " } else { "" });
    label += &subject.event;
    label.extend(subject.through.map(|name| format!(" through {name}")));
    if !profile.functions.is_empty() {
        label += &format!(" under {}", profile.functions.join(" or "));
    }
    label
}
