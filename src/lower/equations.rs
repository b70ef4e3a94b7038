//! A checked model, as one graph and the small programs that run at events.

use std::sync::Arc;

use super::conditions::Test;
use super::mode_key::ModeKey;
use super::pairs::Pairs;
use super::requirements::Requirements;
use super::signs::can_change_sign;
use super::switches::Switch;
use crate::constraint::InverseMass;
use crate::expr::{Graph, Id, Program};
use crate::model::{Direction, ModeSlot, Names, Slots, Values};

/// The input that stands in the outputs for the contact force of the first surface. It is beyond any slot.
pub(crate) const FIRST_FORCE: usize = 1 << 31;

/// A coefficient of friction that comes to rest on zero may be below it by rounding.
pub(crate) const LEAST_FRICTION: f64 = -1e-12;

#[derive(Debug)]
pub(crate) struct Equations {
    pub graph: Graph,
    pub names: Arc<Names>,
    pub slots: Slots,
    /// The number of latches and flags.
    pub mode_count: usize,
    pub param_values: Vec<f64>,
    pub initial_state: Program,
    pub rates: Vec<Id>,
    /// Every event and surface, in the order added.
    pub rules: Vec<Rule>,
    pub surfaces: Vec<SurfaceRule>,
    /// Those with friction.
    pub rough_surfaces: Vec<usize>,
    /// Those whose contact forces the outputs read, in order.
    pub forces_read: Vec<usize>,
    pub requirements: Requirements,
    pub crossings: Vec<CrossingRule>,
    pub timers: Vec<TimerRule>,
    /// The events that fire when a condition turns true, and a program for those conditions, by their latches.
    pub condition_events: Vec<usize>,
    pub conditions: Program,
    /// Whatever is evaluated along the motion and reads a table that is undefined outside its range.
    pub table_readers: Option<Box<Program>>,
    /// Without latches, except to know which functions are on zero.
    pub outputs: Vec<Id>,
    pub switches: Vec<Switch>,
    /// Each switch as the user wrote it, for messages.
    pub(super) switch_labels: Vec<String>,
    /// For each state, the watches of the event functions that read it.
    pub readers: Vec<Vec<usize>>,
    /// For each state, the surfaces that it is a velocity of.
    pub pushers: Vec<Vec<usize>>,
    /// The watches, which keep their places from mode to mode.
    pub watched: Vec<Watched>,
    /// A force between bodies, which adds values and watches of its own.
    pub pairs: Option<Box<Pairs>>,
}

/// What a watch belongs to. The kinds come in this order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Watched {
    Surface(usize),
    Crossing(usize),
    Switch(usize),
    /// What keeps the rough surface with this index sticking, or slipping one way.
    Grip(usize),
    /// The range of the `floor` or the table that is this switch.
    Range(usize),
}

/// What events and surfaces have in common.
#[derive(Debug)]
pub(crate) struct Rule {
    /// None where it always holds.
    pub condition: Option<Box<Test>>,
    /// None where it never holds.
    pub stop: Option<Box<Test>>,
    pub cooldown: Option<Box<Program>>,
    pub delay: Option<Box<Program>>,
    /// Whether a `becomes` condition that holds at the start fires there.
    pub at_start: bool,
    pub assigned: Vec<usize>,
    /// Whether it has assignments, and all are to *tallies*: states that stand still, and that nothing reads during a step.
    pub only_tallies: bool,
    pub assignments: Program,
    /// The event function or the gap, without latches.
    pub function: Option<Id>,
}

#[derive(Debug)]
pub(crate) struct CrossingRule {
    pub event: usize,
    pub function: Id,
    pub direction: Option<Direction>,
    pub program: Program,
    /// The function without latches, if it has any.
    pub unlatched: Option<Box<Program>>,
}

#[derive(Debug)]
pub(crate) struct TimerRule {
    pub event: usize,
    pub is_periodic: bool,
    pub at_start: bool,
    /// The period and the offset, or the times.
    pub program: Program,
}

#[derive(Debug)]
pub(crate) struct SurfaceRule {
    pub event: usize,
    pub gap: Id,
    /// The states that the gap is a function of: the positions, or for a limit the velocities. Those that share inertia
    /// with them follow.
    pub coordinates: Vec<usize>,
    pub velocity: Vec<usize>,
    /// Whether the gap limits the velocities themselves.
    pub is_limit: bool,
    pub has_switches: bool,
    pub restitution: Id,
    /// Over the coordinates, with an expression for each of its entries.
    pub inverse_mass: InverseMass,
    pub inverse_mass_entries: Vec<Id>,
    /// Whether those have switches. They are not latched, so a mode that rests on this surface has no series.
    pub has_switching_mass: bool,
    /// The input that is 1 while the body rests on the surface.
    pub resting: ModeSlot,
    pub program: Program,
    /// The restitution, the friction, the mass of each coordinate, and then the entries of the inverse mass.
    pub material: Arc<Program>,
    pub friction: Option<Box<Friction>>,
    /// The surface's condition by its latches, which are watched during contact. None where it always holds.
    pub holds_contact: Option<Box<Program>>,
    /// The same without latches, for a contact that is yet to begin.
    pub allows_contact: Option<Box<Program>>,
}

#[derive(Debug)]
pub(crate) struct Friction {
    pub coefficient: Id,
    pub slip: Id,
    /// The slip without latches.
    pub written: Id,
    /// Whether the slip has a term without velocities, such as the speed of a belt.
    pub is_driven: bool,
    pub program: Program,
    /// The input that holds the contact's [`Grip`](super::Grip).
    pub grip: ModeSlot,
    /// The input that friction opposes unless the contact sticks: 1 or -1, or 0 for none.
    pub side: ModeSlot,
    /// The input that says what the log last told of this contact: 0 for nothing, 1 that it sticks and -1 that it slips.
    pub logged: ModeSlot,
}

impl Equations {
    /// With no rates and no rules yet.
    pub(super) fn blank(names: Arc<Names>, slots: Slots) -> Self {
        Self {
            graph: Graph::new(),
            names,
            slots,
            mode_count: 0,
            param_values: Vec::new(),
            initial_state: Program::default(),
            rates: Vec::new(),
            rules: Vec::new(),
            surfaces: Vec::new(),
            rough_surfaces: Vec::new(),
            forces_read: Vec::new(),
            requirements: Requirements::default(),
            crossings: Vec::new(),
            timers: Vec::new(),
            condition_events: Vec::new(),
            conditions: Program::default(),
            table_readers: None,
            outputs: Vec::new(),
            switches: Vec::new(),
            switch_labels: Vec::new(),
            readers: Vec::new(),
            pushers: Vec::new(),
            watched: Vec::new(),
            pairs: None,
        }
    }

    pub fn state_count(&self) -> usize {
        self.rates.len()
    }

    /// The values before a run, of which only the params count.
    pub fn blank_values(&self) -> Values {
        Values::new(self.state_count(), &self.param_values, self.mode_count)
    }

    pub fn switch_watch(&self, switch: usize) -> usize {
        self.surfaces.len() + self.crossings.len() + switch
    }

    /// The switch whose function, or whose weight, a watch is.
    pub fn switch_of(&self, watch: usize) -> Option<&Switch> {
        self.switches.get(watch.checked_sub(self.switch_watch(0))?)
    }

    /// The friction of a surface that has some, and the watch of its grip.
    #[inline]
    pub fn friction(&self, surface: usize) -> Option<(&Friction, usize)> {
        let friction = self.surfaces[surface].friction.as_deref()?;
        Some((friction, self.switch_watch(self.switches.len()) + self.rough_surfaces.binary_search(&surface).ok()?))
    }

    /// The watch of the range of a `floor` or a table.
    pub fn range_watch(&self, switch: usize) -> usize {
        self.watched.partition_point(|&watched| !matches!(watched, Watched::Range(other) if other >= switch))
    }

    /// The number of watches that belong to pairs of bodies. They follow the others.
    pub fn pair_watch_count(&self) -> usize {
        self.pairs.as_ref().map_or(0, |pairs| pairs.members.len() * pairs.pair.guard_count())
    }

    /// The name of a watch's surface, event or switch.
    #[inline]
    pub fn watch_name(&self, watch: usize) -> &str {
        match (self.watched.get(watch), &self.pairs) {
            (Some(&(Watched::Surface(index) | Watched::Grip(index))), _) => {
                &self.names.events[self.surfaces[index].event]
            }
            (Some(&Watched::Crossing(index)), _) => &self.names.events[self.crossings[index].event],
            (Some(&(Watched::Switch(index) | Watched::Range(index))), _) => &self.switch_labels[index],
            (None, Some(pairs)) => &pairs.pair.guards[(watch - pairs.first_watch) % pairs.pair.guard_count()].name,
            (None, None) => unreachable!("there is no watch {watch}"),
        }
    }

    /// A watch in some mode, as the subject of a sentence.
    pub fn describe_watch(&self, watch: usize, key: &ModeKey) -> String {
        let name = self.watch_name(watch);
        if let Some(pairs) = &self.pairs
            && let Some((pair, _)) = pairs.locate(watch)
        {
            let [a, b] = pairs.members[pair].bodies.map(|body| &self.names.states[body as usize * pairs.pair.width()]);
            return format!("the switch `{name}` between `{a}` and `{b}`");
        }
        let what = match self.watched[watch] {
            Watched::Surface(index) if key.resting.contains(&index) => "the contact force of",
            Watched::Surface(_) => "the gap of",
            Watched::Grip(_) => "the friction on",
            Watched::Crossing(_) => "the function of the event",
            Watched::Switch(_) | Watched::Range(_) => "the switch",
        };
        format!("{what} `{name}`")
    }

    /// The gap, the slip, the event function or the switch's function.
    pub(super) fn function(&self, watched: Watched) -> Id {
        match watched {
            Watched::Surface(index) => self.surfaces[index].gap,
            Watched::Grip(index) => self.friction(index).map_or(Id::ONE, |(friction, _)| friction.slip),
            Watched::Crossing(index) => self.crossings[index].function,
            Watched::Switch(index) | Watched::Range(index) => self.switches[index].function,
        }
    }

    /// The program for that function.
    #[inline]
    pub fn usual_program(&self, watch: usize) -> &Program {
        match self.watched[watch] {
            Watched::Surface(index) => &self.surfaces[index].program,
            Watched::Grip(index) => self.friction(index).map_or(&self.surfaces[index].program, |it| &it.0.program),
            Watched::Crossing(index) => &self.crossings[index].program,
            Watched::Switch(index) | Watched::Range(index) => &self.switches[index].program,
        }
    }

    /// The surfaces that are rested on. Their flags lie side by side, and mostly none is set.
    #[inline]
    pub fn resting(&self, values: &[f64]) -> impl Iterator<Item = usize> {
        let flags = self.surfaces.first().map_or(&[][..], |first| &values[first.resting.0..][..self.surfaces.len()]);
        let any_is_set = flags.iter().fold(0, |bits, flag| bits | flag.to_bits()) != 0;
        (0..if any_is_set { flags.len() } else { 0 }).filter(|&index| flags[index] != 0.0)
    }

    /// Whether nothing rests or slides.
    #[inline]
    pub fn is_free(&self, values: &Values) -> bool {
        self.resting(values).next().is_none() && !self.switches.iter().any(|switch| values.is_set(switch.sliding))
    }

    /// The events whose functions cannot change sign, by their form.
    pub fn one_signed_events(&self) -> Vec<usize> {
        let is_param = |input: usize| self.slots.params().contains(&input);
        let is_one_signed =
            |&event: &usize| self.rules[event].function.is_some_and(|it| !can_change_sign(&self.graph, it, is_param));
        self.crossings.iter().map(|crossing| crossing.event).filter(is_one_signed).collect()
    }
}
