//! Bodies, written out as the model of an island. Each of some `prefixes` is that of the names of a seat, and the first
//! `moving` seats move.

use super::builder::SECOND_BODY;
use super::{AXES, AnyBody, Bodies, Body, ExprVector};
use crate::expr::math::{if_else, time};
use crate::expr::{Condition, Expr, Var};
use crate::model::{self, Event, Kind, Model, Surface};
use crate::tape::Partners;

impl<const D: usize> Bodies<D> {
    /// One body, with no pair force.
    pub(super) fn lone_model(&self) -> Model {
        self.written_model(&[String::new()], 1, [].into_iter())
    }

    /// With the force within each pair written out.
    pub(super) fn written_model(
        &self,
        prefixes: &[String],
        moving: usize,
        pairs: impl Iterator<Item = Partners>,
    ) -> Model {
        let (mut model, mut sums) = (self.states_model(prefixes, moving), vec![ExprVector::from([0.0; D]); moving]);
        for Partners { bodies, receivers } in pairs {
            let force = self.force_between(bodies.map(|seat| seat as usize), |state| state.into());
            for (seat, force) in receivers.into_iter().zip([force.clone(), -force]) {
                sums.get_mut(seat as usize).into_iter().for_each(|sum| *sum = &*sum + &force);
            }
        }
        sums.into_iter().enumerate().for_each(|(seat, sum)| self.set_in_motion(&mut model, seat, &prefixes[seat], sum));
        model
    }

    /// Every body, and then the sums of the pair force, as [`compile`](super::pair_force::PairForce::compile) takes them.
    pub(super) fn looped_model(&self, prefixes: &[String], moving: usize) -> Model {
        let mut model = self.states_model(prefixes, moving);
        for (seat, prefix) in prefixes.iter().enumerate() {
            let sums: [Var; D] =
                std::array::from_fn(|axis| model.state(format!("{prefix}pair force {}", AXES[axis]), 0));
            sums.into_iter().for_each(|sum| model.rate(sum, sum + time()));
            if seat < moving {
                self.set_in_motion(&mut model, seat, prefix, sums.into());
            }
        }
        model
    }

    /// Two bodies, and the force as event functions, as [`PairForce::new`](super::pair_force::PairForce::new) takes them.
    ///
    /// With a cutoff, a pair has a param of its own that is 1 while it is within that. In a periodic box, its shift follows.
    pub(super) fn pair_model(&self) -> Option<Model> {
        self.pair_force.as_ref()?;
        let mut model = self.states_model(&["first ", "second "].map(String::from), 2);
        for body in [self.seat(0), self.seat(1)] {
            body.velocity_states().into_iter().zip(body.position_states()).for_each(|(v, x)| model.rate(v, x));
        }
        let is_within = self.cutoff.as_ref().map(|_| model.param("pair: is within the cutoff", 0.0));
        let shifts =
            self.periodic.map(|_| AXES[..D].iter().map(|axis| model.param(format!("pair: shift in {axis}"), 0.0)));
        let shifts = Vec::from_iter(shifts.into_iter().flatten());
        let image =
            |state: Var| shifts.get(state.index - self.defaults.len()).map_or(state.into(), |&shift| state + shift);
        for (component, axis) in self.force_between([0, 1], image).0.into_iter().zip(AXES) {
            let component =
                is_within.into_iter().fold(component, |force, flag| if_else(flag.greater_than(0), force, 0));
            model.add(format!("pair force {axis}"), Event::crossing(component));
        }
        Some(model)
    }

    fn seat(&self, seat: usize) -> AnyBody<D> {
        self.body_at(seat * self.defaults.len())
    }

    /// The force on the first of two seats. `image` stands for each state of the second.
    fn force_between(&self, seats: [usize; 2], image: impl Fn(Var) -> Expr) -> ExprVector<D> {
        let [first, second] = seats.map(|seat| self.seat(seat));
        let place = |state: Var| match state.index.checked_sub(SECOND_BODY) {
            Some(index) => image(second.own(Var { index, ..state })),
            None => first.own(state).into(),
        };
        self.pair_force.as_ref().map_or([0.0; D].into(), |force| force.0.each_ref().map(|it| it.renamed(place)).into())
    }

    /// A model with the params and the states. Masses and radii are set later.
    fn states_model(&self, prefixes: &[String], moving: usize) -> Model {
        let names = self.names.only_params();
        let mut model = Model { names, param_values: self.param_values.clone(), ..Model::new() };
        for (seat, prefix) in prefixes.iter().enumerate() {
            for (slot, (name, &initial)) in self.names.states.iter().zip(&self.defaults).enumerate() {
                let state = model.names.add_stamped_state(format!("{prefix}{name}"), self.names.state_stamp(slot));
                model.initial_state.push(if slot == Body::<D>::MASS { 1.0 } else { initial }.into());
                match (seat < moving, slot / D) {
                    (true, 0) => model.rate(state, self.seat(seat).state(D + slot)),
                    (true, 1) => {}
                    _ => model.rate(state, 0.0),
                }
            }
        }
        model
    }

    /// Gives a body its accelerations, events and surfaces.
    fn set_in_motion(&self, model: &mut Model, seat: usize, prefix: &str, further_force: ExprVector<D>) {
        let body = self.seat(seat);
        let own = |expr: &Expr| expr.renamed(|state| body.own(state));
        for (axis, velocity) in body.velocity_states().into_iter().enumerate() {
            model.rate(velocity, (own(&self.force[axis]) + &further_force[axis]) / body.mass());
        }
        for rule in &self.own_rules {
            let name = format!("{prefix}{}", rule.name);
            match &rule.kind {
                Kind::Event(event) => model.add(name, event_of(body, event)),
                Kind::Surface(surface) => model.add(name, surface_of(body, surface)),
            };
        }
    }
}

fn event_of<const D: usize>(body: AnyBody<D>, event: &Event) -> Event {
    let own = |expr: &Expr| expr.renamed(|state| body.own(state));
    let trigger = match event.trigger {
        model::Trigger::Zero(ref function, direction) => model::Trigger::Zero(own(function), direction),
        model::Trigger::Becomes(ref condition) => model::Trigger::Becomes(Condition(own(&condition.0))),
        ref timer @ (model::Trigger::At(_) | model::Trigger::Every(_)) => timer.clone(),
    };
    Event {
        trigger,
        condition: Condition(own(&event.condition.0)),
        stop: Condition(own(&event.stop.0)),
        assignments: event.assignments.iter().map(|(state, value)| (body.own(*state), own(value))).collect(),
        cooldown: own(&event.cooldown),
        delay: event.delay.as_ref().map(own),
        offset: event.offset.clone(),
        at_start: event.at_start,
    }
}

fn surface_of<const D: usize>(body: AnyBody<D>, surface: &Surface) -> Surface {
    let states = |states: &Vec<Var>| states.iter().map(|&state| body.own(state)).collect();
    Surface {
        gap: surface.gap.renamed(|state| body.own(state)),
        position: surface.position.as_ref().map(states),
        velocity: states(&surface.velocity),
        restitution: surface.restitution.renamed(|state| body.own(state)),
        ..surface.clone()
    }
}
