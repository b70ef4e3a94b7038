//! The names in a system, and the handles, indices and strings that pick one of them.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::values::Slots;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::expr::{Expr, Leaf, Param, Stamp, Var};

/// An event or a surface of one system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventId {
    pub(crate) stamp: Stamp,
    pub(crate) index: usize,
}

impl EventId {
    /// The contact force of this surface, which only an [output](crate::Model::output) may read.
    ///
    /// It is the multiplier of the gradient of the gap as written, so a force if the gap is a distance, and 0 while the gap
    /// is open.
    pub fn force(self) -> Expr {
        Expr::leaf(Leaf::Force(self.stamp, self.index))
    }
}

/// Every name in a system, in the order of declaration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Names {
    /// Stored data outlives its model, so there a handle is taken on trust.
    #[serde(skip)]
    pub(crate) stamps: Option<Stamps>,
    pub(crate) states: Vec<String>,
    pub(crate) params: Vec<String>,
    pub(crate) events: Vec<String>,
    /// The function of each switch, as text.
    pub(crate) switches: Vec<String>,
    /// A log has no use for them. A trajectory stores them with their formulas.
    #[serde(skip)]
    pub(crate) outputs: Vec<String>,
    /// The indices of the events that are surfaces.
    #[serde(skip)]
    pub(crate) surfaces: Vec<usize>,
    /// Whether there is friction or a mechanism. Without, an impulse is only a mass times a change of speed.
    #[serde(skip)]
    pub(crate) has_complex_impacts: bool,
}

/// The stamp of each name that has a handle.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stamps {
    states: Vec<Stamp>,
    params: Vec<Stamp>,
    events: Vec<Stamp>,
}

impl Names {
    pub(crate) fn new() -> Self {
        let (states, params, events, switches, outputs, surfaces) = Default::default();
        Self {
            stamps: Some(Stamps::default()),
            states,
            params,
            events,
            switches,
            outputs,
            surfaces,
            has_complex_impacts: false,
        }
    }

    /// The params alone, which keep their handles.
    pub(crate) fn only_params(&self) -> Self {
        let stamps = self.stamps.as_ref().map(|stamps| Stamps { params: stamps.params.clone(), ..Stamps::default() });
        Self { stamps, params: self.params.clone(), ..Self::new() }
    }

    pub(crate) fn add_state(&mut self, name: String) -> Var {
        self.add_stamped_state(name, Stamp::unique())
    }

    /// Adds a state that comes of an earlier declaration, as each body's copy of a variable does.
    pub(crate) fn add_stamped_state(&mut self, name: String, stamp: Stamp) -> Var {
        self.stamps.get_or_insert_default().states.push(stamp);
        self.states.push(name);
        Var { stamp, index: self.states.len() - 1 }
    }

    pub(crate) fn add_param(&mut self, name: String) -> Param {
        let stamp = Stamp::unique();
        self.stamps.get_or_insert_default().params.push(stamp);
        self.params.push(name);
        Param { stamp, index: self.params.len() - 1 }
    }

    pub(crate) fn add_event(&mut self, name: String) -> EventId {
        self.stamps.get_or_insert_default().events.push(Stamp::unique());
        self.events.push(name);
        self.event_id(self.events.len() - 1)
    }

    pub(crate) fn state_stamp(&self, index: usize) -> Stamp {
        self.stamps.as_ref().map_or(Stamp::STORED, |stamps| stamps.states[index])
    }

    pub(crate) fn event_id(&self, index: usize) -> EventId {
        EventId { stamp: self.stamps.as_ref().map_or(Stamp::STORED, |stamps| stamps.events[index]), index }
    }

    pub(crate) fn slots(&self) -> Slots {
        Slots::new(self.states.len(), self.params.len())
    }

    /// The name of the state or the param in a slot.
    pub(crate) fn of_slot(&self, slot: usize) -> &str {
        self.states.get(slot).unwrap_or_else(|| &self.params[slot - self.slots().param(0)])
    }

    pub(crate) fn output_index(&self, name: &str) -> Result<usize> {
        by_name("output", &self.outputs, name)
    }

    /// The name of a column of a table of results: the states come first, and then the outputs.
    pub(crate) fn column(&self, index: usize) -> &str {
        self.states.get(index).unwrap_or_else(|| &self.outputs[index - self.states.len()])
    }

    /// States and params share one set of names, and so do states and outputs, and events and surfaces.
    pub(crate) fn check_unique(&self) -> Result<()> {
        let Self { states, params, events, outputs, .. } = self;
        let sets = [
            ("state or param", [&states[..], params]),
            ("state or output", [states, outputs]),
            ("event", [events, &[]]),
        ];
        for (what, lists) in sets {
            let mut seen = FxHashSet::default();
            for name in lists.into_iter().flatten() {
                if name.is_empty() {
                    return Err(Error::invalid(format!("every {what} needs a name, but one is empty")));
                }
                if !seen.insert(name) {
                    return Err(Error::invalid(format!("more than one {what} is named `{name}`")).about(name));
                }
            }
        }
        Ok(())
    }

    /// `what` introduces a name in the error: "the param".
    pub(crate) fn check_finite(what: &str, names: &[String], values: &[f64]) -> Result<()> {
        match names.iter().zip(values).find(|(_, value)| !value.is_finite()) {
            Some((name, value)) => {
                Err(Error::invalid(format!("{what} `{name}` must be finite, but is {value}")).about(name))
            }
            None => Ok(()),
        }
    }

    /// Refuses a value that an event assigns to a state, unless it is finite.
    #[inline]
    pub(crate) fn check_assigned(&self, event: usize, state: usize, value: f64) -> Result<()> {
        if value.is_finite() {
            return Ok(());
        }
        let (event, state) = (&self.events[event], &self.states[state]);
        Err(Error::new(ErrorKind::Singular, format!("the event `{event}` sets `{state}` to {value}")).about(event))
    }
}

fn by_handle(what: &str, list: &[String], stamps: Option<&[Stamp]>, stamp: Stamp, index: usize) -> Result<usize> {
    match stamps.map_or(index < list.len(), |stamps| stamps.get(index) == Some(&stamp)) {
        true => Ok(index),
        false => Err(Error::invalid(format!("the handle of {what} from another model was used"))),
    }
}

fn by_name(what: &str, list: &[String], name: &str) -> Result<usize> {
    list.iter().position(|candidate| candidate == name).ok_or_else(|| {
        let known = if list.is_empty() { "none".to_owned() } else { name_list(list.iter().map(String::as_str)) };
        Error::invalid(format!("no {what} is named `{name}`; the system has {known}")).about(name)
    })
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for &str {}
    impl Sealed for &String {}
    impl Sealed for usize {}
    impl Sealed for super::Var {}
    impl Sealed for super::Param {}
    impl Sealed for super::EventId {}
}

/// Picks a state: its [`Var`], its name or its index. A figure also takes the name of an output.
pub trait StateKey: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn state_index(self, names: &Names) -> Result<usize>;

    /// Its place among the states and then the outputs.
    #[doc(hidden)]
    fn column_index(self, names: &Names) -> Result<usize> {
        self.state_index(names)
    }
}

/// Picks a param: its [`Param`] or its name.
pub trait ParamKey: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn param_index(self, names: &Names) -> Result<usize>;
}

/// Picks an event or a surface: its [`EventId`] or its name.
pub trait EventKey: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn event_index(self, names: &Names) -> Result<usize>;
}

/// Picks what a run is [differentiated by](crate::Integrator::differentiate_by): a [`Param`], the initial value of a
/// [`Var`], or either by its name.
pub trait InputKey: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn slot(self, names: &Names) -> Result<usize>;
}

impl InputKey for Var {
    fn slot(self, names: &Names) -> Result<usize> {
        self.state_index(names)
    }
}

impl InputKey for Param {
    fn slot(self, names: &Names) -> Result<usize> {
        Ok(names.slots().param(self.param_index(names)?))
    }
}

impl InputKey for &str {
    fn slot(self, names: &Names) -> Result<usize> {
        let place = by_name("state or param", &[&names.states[..], &names.params].concat(), self)?;
        Ok(place.checked_sub(names.states.len()).map_or(place, |param| names.slots().param(param)))
    }
}

impl InputKey for &String {
    fn slot(self, names: &Names) -> Result<usize> {
        self.as_str().slot(names)
    }
}

impl StateKey for Var {
    fn state_index(self, names: &Names) -> Result<usize> {
        let stamps = names.stamps.as_ref().map(|stamps| &*stamps.states);
        by_handle("a state", &names.states, stamps, self.stamp, self.index)
    }
}

impl StateKey for &str {
    fn state_index(self, names: &Names) -> Result<usize> {
        by_name("state", &names.states, self).map_err(|error| match names.output_index(self) {
            Ok(_) => Error::invalid(format!("`{self}` is an output, not a state")).about(self),
            Err(_) => error,
        })
    }

    fn column_index(self, names: &Names) -> Result<usize> {
        match names.outputs.is_empty() {
            true => self.state_index(names),
            false => by_name("state or output", &[&names.states[..], &names.outputs].concat(), self),
        }
    }
}

impl StateKey for usize {
    fn state_index(self, names: &Names) -> Result<usize> {
        match names.states.len() {
            count if self < count => Ok(self),
            count => Err(Error::invalid(format!("there is no state {self}; the system has {count}"))),
        }
    }
}

impl ParamKey for Param {
    fn param_index(self, names: &Names) -> Result<usize> {
        let stamps = names.stamps.as_ref().map(|stamps| &*stamps.params);
        by_handle("a param", &names.params, stamps, self.stamp, self.index)
    }
}

impl ParamKey for &str {
    fn param_index(self, names: &Names) -> Result<usize> {
        by_name("param", &names.params, self)
    }
}

impl EventKey for EventId {
    fn event_index(self, names: &Names) -> Result<usize> {
        let stamps = names.stamps.as_ref().map(|stamps| &*stamps.events);
        by_handle("an event", &names.events, stamps, self.stamp, self.index)
    }
}

impl EventKey for &str {
    fn event_index(self, names: &Names) -> Result<usize> {
        by_name("event", &names.events, self)
    }
}

impl StateKey for &String {
    fn state_index(self, names: &Names) -> Result<usize> {
        self.as_str().state_index(names)
    }

    fn column_index(self, names: &Names) -> Result<usize> {
        self.as_str().column_index(names)
    }
}

impl ParamKey for &String {
    fn param_index(self, names: &Names) -> Result<usize> {
        self.as_str().param_index(names)
    }
}

impl EventKey for &String {
    fn event_index(self, names: &Names) -> Result<usize> {
        self.as_str().event_index(names)
    }
}

/// Unwraps a look-up where, as with an index out of range, a wrong key is a mistake in the calling program.
#[track_caller]
pub(crate) fn known(index: Result<usize>) -> usize {
    match index {
        Ok(index) => index,
        Err(error) => panic!("{error}"),
    }
}
