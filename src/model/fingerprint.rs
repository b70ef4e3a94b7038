//! A hash of a model as it was written, by which a checkpoint knows its own.
//!
//! It is stored, so it must be the same in every process and release. It therefore reads the expression trees, and
//! not the graph that they are compiled to. It leaves out the initial state and the params' values, which a checkpoint
//! replaces, and the outputs, which change no run.

use rustc_hash::FxHashMap;

use super::{Direction, Event, Inertia, Kind, Mechanism, Model, Surface, Trigger};
use crate::expr::{Expr, Leaf, Tree, Var};

/// FNV-1a. The standard library's hashes may change between releases.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fingerprint(pub u64);

impl Fingerprint {
    pub fn of(tag: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325).bytes(tag.as_bytes())
    }

    pub fn of_list<'a>(tag: &str, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        Hasher::default().list(tag, exprs)
    }

    pub fn of_crossing(direction: Option<Direction>) -> Self {
        Self::of(match direction {
            Some(Direction::Rising) => "rising",
            Some(Direction::Falling) => "falling",
            None => "crossing",
        })
    }

    fn bytes(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
    }

    pub fn words(self, words: impl IntoIterator<Item = u64>) -> Self {
        words.into_iter().fold(self, |hash, word| hash.bytes(&word.to_le_bytes()))
    }

    pub fn parts(self, parts: impl IntoIterator<Item = Self>) -> Self {
        self.words(parts.into_iter().map(|part| part.0))
    }
}

impl Model {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let mut hasher = Hasher::default();
        let mut rates: Vec<&(Var, Expr)> = self.rates.iter().collect();
        rates.sort_by_key(|(state, _)| state.index);
        let rates = hasher.list("rates", rates.into_iter().map(|(_, rate)| rate));
        let rates = rates.parts(self.mechanisms.iter().map(|mechanism| hasher.mechanism(mechanism)));
        rates.parts(self.rules.iter().map(|rule| match &**rule {
            Kind::Event(event) => hasher.event(event),
            Kind::Surface(surface) => hasher.surface(surface),
        }))
    }
}

/// Remembers each branch, since a tree that shares its parts may have exponentially many paths.
#[derive(Default)]
struct Hasher(FxHashMap<*const Tree, Fingerprint>);

impl Hasher {
    fn event(&mut self, event: &Event) -> Fingerprint {
        let Event { trigger, condition, stop, assignments, cooldown, delay, offset, at_start } = event;
        let trigger = match trigger {
            Trigger::Zero(function, direction) => Fingerprint::of_crossing(*direction).parts([self.expr(function)]),
            Trigger::Becomes(condition) => self.list("becomes", [&condition.0]),
            Trigger::At(times) => self.list("at", times),
            Trigger::Every(period) => self.list("every", [period]),
        };
        // What an event does not use adds nothing, so that a new option leaves earlier hashes as they are.
        let delay = delay.as_ref().map(|delay| self.list("after", [delay]));
        let offset = offset.as_ref().map(|offset| self.list("offset", [offset]));
        trigger.parts([delay, offset, at_start.then(|| Fingerprint::of("at start"))].into_iter().flatten()).parts([
            self.list("rules", [&condition.0, &stop.0, cooldown]),
            states(assignments.iter().map(|(state, _)| state)),
            self.list("values", assignments.iter().map(|(_, value)| value)),
        ])
    }

    fn surface(&mut self, surface: &Surface) -> Fingerprint {
        let Surface { gap, position, velocity, mass, restitution, condition, stop, friction, slip, assignments } =
            surface;
        let options = [("friction", friction), ("slip", slip)].map(|(tag, it)| Some(self.list(tag, [it.as_ref()?])));
        let set = assignments.iter().map(|(state, value)| self.list("set", [value]).parts([states([state])]));
        let options: Vec<Fingerprint> = options.into_iter().flatten().chain(set).collect();
        self.list("surface", [gap, restitution, &condition.0, &stop.0]).parts(options).parts([
            states(position.iter().flatten()),
            states(velocity),
            self.list("masses", mass.iter().flatten()),
        ])
    }

    fn mechanism(&mut self, Mechanism { position, velocity, inertia, potential, force }: &Mechanism) -> Fingerprint {
        let inertia = match inertia {
            Inertia::Mass(rows) => self.list("mass", rows.iter().flatten()),
            Inertia::Kinetic(energy) => self.list("kinetic", [energy]),
        };
        inertia.parts([
            states(position),
            states(velocity),
            self.list("forces", force.iter().flatten().chain([potential])),
        ])
    }

    fn list<'a>(&mut self, tag: &str, exprs: impl IntoIterator<Item = &'a Expr>) -> Fingerprint {
        Fingerprint::of(tag).parts(exprs.into_iter().map(|expr| self.expr(expr)))
    }

    /// In a loop: a long sum would overflow the stack.
    fn expr(&mut self, root: &Expr) -> Fingerprint {
        let mut to_visit = vec![root];
        loop {
            if let Some(hash) = self.known(root) {
                return hash;
            }
            let Some(expr) = to_visit.pop() else { unreachable!("the root is visited last") };
            let Tree::Branch(operation, operands) = expr.tree() else { continue };
            if let Some(unknown) = operands.iter().find(|operand| self.known(operand).is_none()) {
                to_visit.extend([expr, unknown]);
            } else {
                // The frozen sample checkpoint fails its test if an operation that it uses is renamed.
                let hash = Fingerprint::of(&format!("{operation:?}"));
                self.0.insert(expr.tree(), hash.parts(operands.iter().filter_map(|operand| self.known(operand))));
            }
        }
    }

    fn known(&self, expr: &Expr) -> Option<Fingerprint> {
        Some(match expr.tree() {
            Tree::Leaf(Leaf::Number(value)) => Fingerprint::of("number").words([value.to_bits()]),
            Tree::Leaf(Leaf::Time) => Fingerprint::of("time"),
            Tree::Leaf(Leaf::Var(state)) => states([state]),
            Tree::Leaf(Leaf::Param(param)) => Fingerprint::of("param").words([param.index as u64]),
            Tree::Leaf(Leaf::Force(_, event)) => Fingerprint::of("force").words([*event as u64]),
            Tree::Table(table) => Fingerprint::of("table").words([table.fingerprint]),
            branch => *self.0.get(&std::ptr::from_ref(branch))?,
        })
    }
}

fn states<'a>(states: impl IntoIterator<Item = &'a Var>) -> Fingerprint {
    Fingerprint::of("states").words(states.into_iter().map(|state| state.index as u64))
}
