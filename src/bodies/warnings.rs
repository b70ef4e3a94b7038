//! What a run of bodies warns of: all that a model does, and inelastic collapse.

use std::mem::discriminant;

use super::BodyIntegrator;
use crate::events::Oddity;
use crate::model::Method;
use crate::run::{Description, Findings, Warning, WarningKind};

impl<const D: usize> BodyIntegrator<D> {
    /// The warnings since the start, in order of time, and each kind once for each name. A sound run gets none.
    pub fn warnings(&self) -> Vec<Warning> {
        let of_group =
            |own: Vec<usize>| own.into_iter().map(|event| self.own_event(event)).filter(|it| it.1 == 0).map(|it| it.0);
        let missed =
            self.islands.all().first().map(|&island| self.islands.run(island).timers.missed_at_start().collect());
        let findings = Findings {
            events: &self.blueprint.names.events,
            settings: &self.blueprint.settings,
            method: Method::Taylor,
            start: self.blueprint.settings.start_time,
            one_signed: of_group(self.islands.system().one_signed_events()).collect(),
            missed_at_start: of_group(missed.unwrap_or_default()).collect(),
            oddities: &self.oddities,
        };
        findings.warnings(self.timers_at_start().chain(self.collapse()).collect())
    }

    /// How many collisions have not followed the restitution, because the bodies had collapsed.
    ///
    /// Inelastic collisions can come ever faster without end, in a cluster or where a force presses two bodies together.
    /// Once they have died down to rounding error, they are elastic for as long as they stay quick. Bodies that remain
    /// pressed together are kept hopping, by 1e-4 of the smaller one's diameter, and that hop is the only energy ever added.
    pub fn regularised(&self) -> u64 {
        self.regularised
    }

    fn timers_at_start(&self) -> impl Iterator<Item = Warning> {
        self.timers.missed_at_start().map(|event| {
            let (name, start) = (&self.blueprint.names.events[event], self.blueprint.settings.start_time);
            let message = format!("`{name}` is listed at t = {start:?}, which is the start, and does not fire there");
            Warning::new(WarningKind::TimerAtStart, name, start, message)
        })
    }

    fn collapse(&self) -> Option<Warning> {
        let (time, event, [a, b]) = self.first_collapse?;
        let (name, [a, b], count) = (&self.blueprint.names.events[event], [self.id(a), self.id(b)], self.regularised);
        let message = format!(
            "at t = {time:?}: the collisions of `{a}` and `{b}` would have gone on without end. Bodies cannot rest on each \
             other, so from there {count} of `{name}` were made elastic, with a small hop where a force kept pressing; \
             to be exact, merge such bodies or give them a surface to rest on"
        );
        Some(Warning::new(WarningKind::InelasticCollapse, name, time, message))
    }

    /// Keeps the first of each kind for each of the group's events.
    #[cold]
    pub(super) fn note_oddities(&mut self, island: usize) {
        for &(time, event, oddity) in &self.islands.run(island).oddities {
            let (event, oddity) = match oddity {
                Oddity::JumpedOver { by } => (self.own_event(event).0, Oddity::JumpedOver { by: self.own_event(by).0 }),
                Oddity::PassedThrough => (self.own_event(event).0, oddity),
            };
            if !self.oddities.iter().any(|seen| seen.1 == event && discriminant(&seen.2) == discriminant(&oddity)) {
                self.oddities.push((time, event, oddity));
            }
        }
    }
}
