//! Traces an error from [`Model::compile`](crate::Model::compile) back to the entry that caused it.
//!
//! The error's subject names the state, param, event or surface, and its wording tells which key. The document is
//! parsed again for this, so that loading keeps no positions for errors that seldom come.

use super::entry::{Entry, entries};
use super::scope::Scope;
use super::source::{Fault, Source};
use super::spelling::composed;
use super::syntax;
use crate::error::Error;

/// A word in a message, and the key of an event or a surface that it is about.
const CLUES: [(&str, &str); 16] = [
    ("potential", "potential"),
    ("kinetic", "kinetic"),
    ("one force", "force"),
    ("slip", "slip"),
    ("friction", "friction"),
    ("shifts", "offset"),
    ("offset", "offset"),
    ("at the start", "at_start"),
    ("period", "every"),
    ("time", "at"),
    ("cooldown", "cooldown"),
    ("restitution", "restitution"),
    ("mass", "mass"),
    ("velocit", "velocity"),
    ("gap", "gap"),
    ("twice", "name"),
];

pub(super) fn trace(error: Error, source: &Source, scope: &Scope) -> Error {
    let Some(subject) = error.subject() else { return error };
    let wording: String = error.to_string().split('`').step_by(2).collect();
    let key = CLUES.iter().find(|(word, _)| wording.contains(word)).map(|&(_, key)| key);
    // An event may have the name of a state, but then only the event's errors hold a clue.
    let symbol = scope.symbol(subject).filter(|_| key.is_none()).map(|symbol| symbol.offset);
    let is_of_mechanism =
        ["mechanism", "mass matrix"].iter().any(|word| wording.contains(word)) && !wording.contains("surface");
    let mechanism = is_of_mechanism.then(|| in_mechanism(source, subject, key.unwrap_or("position"))).flatten();
    match mechanism.or(symbol).or_else(|| in_rule(source, subject, key.unwrap_or("name"))) {
        Some(offset) => source.point(Fault { offset, error }),
        None => source.attribute(error),
    }
}

/// In the last mechanism that lists a state.
fn in_mechanism(source: &Source, state: &str, key: &str) -> Option<usize> {
    let document = syntax::parse(source).ok()?;
    let mechanisms = entries(&document, &source.text).filter(|entry| entry.is("mechanism")).flat_map(Entry::items);
    let place = |mechanism: Entry| {
        let mut lists = mechanism.table().ok()?.filter(|entry| entry.is("position") || entry.is("velocity"));
        let is_state = |item: Entry| item.text().is_ok_and(|text| composed(text.trim()) == state);
        let field = mechanism.table().ok()?.find(|entry| entry.is(key));
        lists.any(|list| list.items().any(is_state)).then(|| field.unwrap_or(mechanism).offset())
    };
    mechanisms.filter_map(place).last()
}

fn in_rule(source: &Source, name: &str, key: &str) -> Option<usize> {
    let document = syntax::parse(source).ok()?;
    let lists = entries(&document, &source.text).filter(|entry| entry.is("event") || entry.is("surface"));
    lists.flat_map(Entry::items).find_map(|rule| {
        let field = |key: &str| rule.table().ok()?.find(|entry| entry.is(key));
        (composed(field("name")?.text().ok()?) == name).then(|| field(key).unwrap_or(rule).offset())
    })
}
