//! The ways in which the engine itself can fail, and their messages. It knows watches and states only by number.

use std::collections::BTreeSet;

use crate::error::{Error, ErrorKind, name_list};
use crate::step::{Quantity, Stall};

/// Names for messages.
pub(crate) trait Labels {
    /// The name of a state, or of a watch's event, surface or switch.
    fn name(&self, quantity: Quantity) -> &str;
    /// A watch as the subject of a sentence: "the gap of `floor`".
    fn describe_watch(&self, watch: usize) -> String;
}

/// An error that says something about a state or a watch, as in "blows up".
#[cold]
pub(crate) fn describe(labels: &impl Labels, quantity: Quantity, predicate: &str) -> Error {
    let name = labels.name(quantity);
    let subject = match quantity {
        Quantity::State(_) => format!("the state `{name}`"),
        Quantity::Watch(watch) => labels.describe_watch(watch),
    };
    Error::new(ErrorKind::Singular, format!("{subject} {predicate}")).about(name)
}

#[cold]
pub(super) fn stalled(labels: &impl Labels, stall: Stall) -> Error {
    let (quantity, predicate) = stall.explain();
    describe(labels, quantity, predicate)
}

#[cold]
pub(super) fn no_mode_holds(labels: &impl Labels, watches: Vec<usize>) -> Error {
    let names = BTreeSet::from_iter(watches.into_iter().map(|watch| labels.name(Quantity::Watch(watch))));
    let names = name_list(names);
    Error::new(ErrorKind::Ambiguous, format!("sliding or contact on {names} has no unique answer"))
}

#[cold]
pub(super) fn endless_cascade<'a>(events: impl Iterator<Item = &'a str>) -> Error {
    let message = format!(
        "the cascade of {} never ends: each firing sets off another at this instant; give one a delay that does \
         not shrink to nothing, or a condition that the others do not undo",
        name_list(events)
    );
    Error::new(ErrorKind::Ambiguous, message)
}

#[cold]
pub(super) fn jammed(labels: &impl Labels, gaps: impl Iterator<Item = usize>) -> Error {
    let names = name_list(gaps.map(|watch| labels.name(Quantity::Watch(watch))));
    Error::new(ErrorKind::Ambiguous, format!("the impacts on {names} never end: the body is jammed between them"))
}
