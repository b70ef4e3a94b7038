//! The description of a group of bodies.

use nalgebra::SVector;

use super::rules::Trigger;
use super::{AXES, AnyBody, Body, ExprVector, Point};
use crate::expr::{Expr, Leaf, Param, Stamp, Tree, Var};
use crate::model::{Direction, Event, EventId, Kind, Names, Surface};

/// The second body of a pair has its states this far along, because variables may yet be added to the first.
pub(super) const SECOND_BODY: usize = usize::MAX / 4;

/// Bodies in `D` dimensions, 2 or 3, and what acts on them. [`compile`](Self::compile) checks them and makes an
/// integrator.
///
/// Each closure is called once, with a placeholder that stands for every body. Restitutions, distances, speeds and
/// times are numbers or expressions of params.
///
/// ```
/// use carom::{Bodies, Body};
///
/// let mut bodies = Bodies::new();
/// let cue = bodies.add(Body::at([0.0, 0.0]).velocity([1.0, 0.0]).radius(0.5));
/// let red = bodies.add(Body::at([3.0, 0.0]).radius(0.5));
/// bodies.walls("cushion", [-5.0, -5.0], [5.0, 5.0], 1.0);
/// bodies.collisions("click", 1.0);
///
/// let mut table = bodies.compile()?;
/// table.run(3.0)?;
/// assert_eq!((table.count("click"), table.position(cue).x, table.position(red).x), (1, 2.0, 4.0));
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bodies<const D: usize> {
    /// Marks the states that every body has.
    pub(super) stamp: Stamp,
    /// The states are those of one body.
    pub(super) names: Names,
    /// The initial value of each state, unless a body has its own.
    pub(super) defaults: Vec<f64>,
    pub(super) param_values: Vec<f64>,
    pub(super) bodies: Vec<Body<D>>,
    pub(super) force: ExprVector<D>,
    pub(super) pair_force: Option<ExprVector<D>>,
    pub(super) cutoff: Option<Expr>,
    /// The corners of the periodic box.
    pub(super) periodic: Option<[Point<D>; 2]>,
    pub(super) own_rules: Vec<OwnRule>,
    /// What happens above the islands, each with its event.
    pub(super) triggers: Vec<(usize, Trigger)>,
    /// The event and the corners of the first walls, for figures.
    pub(super) bounds: Option<(usize, [ExprVector<D>; 2])>,
    pub(super) memory_limit: u64,
}

/// An event or a surface that each body has for itself.
#[derive(Clone, Debug)]
pub(super) struct OwnRule {
    pub event: usize,
    pub name: String,
    pub kind: Kind,
}

impl<const D: usize> Default for Bodies<D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const D: usize> Bodies<D> {
    /// No bodies yet.
    pub fn new() -> Self {
        const { assert!(D == 2 || D == 3, "bodies move in 2 or 3 dimensions") };
        let stamp = Stamp::unique();
        let mut names = Names::new();
        let moving =
            ["", "v"].into_iter().flat_map(|prefix| AXES[..D].iter().map(move |axis| format!("{prefix}{axis}")));
        for name in moving.chain(["mass", "radius"].map(String::from)) {
            names.add_stamped_state(format!("body.{name}"), stamp);
        }
        Self {
            stamp,
            defaults: vec![0.0; names.states.len()],
            names,
            param_values: Vec::new(),
            bodies: Vec::new(),
            force: [0.0; D].into(),
            pair_force: None,
            cutoff: None,
            periodic: None,
            own_rules: Vec::new(),
            triggers: Vec::new(),
            bounds: None,
            memory_limit: 2 << 30,
        }
    }

    /// Adds a body, and returns its index. Bodies are numbered from 0 as they are added.
    pub fn add(&mut self, body: Body<D>) -> usize {
        self.bodies.push(body);
        self.bodies.len() - 1
    }

    /// Declares a param, which all bodies share.
    pub fn param(&mut self, name: impl Into<String>, value: f64) -> Param {
        self.param_values.push(value);
        self.names.add_param(name.into())
    }

    /// Declares a number that each body has for itself, such as a charge or a chosen thrust. It is constant until an
    /// event or a callback sets it. Expressions read it with [`AnyBody::get`].
    pub fn variable(&mut self, name: impl Into<String>, initial: f64) -> Var {
        self.defaults.push(initial);
        self.names.add_state(name.into())
    }

    /// Adds a force on each body.
    pub fn force<F: Into<ExprVector<D>>>(&mut self, force: impl FnOnce(AnyBody<D>) -> F) {
        self.force = &self.force + force(self.body_at(0));
    }

    /// Adds a force within each pair. The closure gives the force on the first body, which is the one added earlier.
    /// The second feels the opposite. A switch in it has its own branch for each pair.
    ///
    /// The bodies then share their steps, and each step costs as much as there are pairs. [Test particles](Body::test_particle),
    /// [fixed bodies](Body::fixed) and a [`cutoff`](Self::cutoff) make fewer.
    pub fn pair_force<F: Into<ExprVector<D>>>(&mut self, force: impl FnOnce(AnyBody<D>, AnyBody<D>) -> F) {
        let force: ExprVector<D> = force(self.body_at(0), self.body_at(SECOND_BODY)).into();
        self.pair_force = Some(self.pair_force.iter().fold(force, |sum, earlier| earlier + sum));
    }

    /// Has the pair force act only between bodies whose centres are within a distance, so that it costs only those pairs.
    /// The force need not fall to zero there: each entry and exit is located like an event.
    pub fn cutoff(&mut self, distance: impl Into<Expr>) {
        self.cutoff = Some(distance.into());
    }

    /// Makes space periodic: a body whose centre leaves the box between two corners comes in on the other side. Collisions,
    /// distances and the pair force act between nearest images, and so must reach less than half across the box.
    ///
    /// An axis from `f64::NEG_INFINITY` to `f64::INFINITY` stays open.
    pub fn periodic(&mut self, low: impl Into<SVector<f64, D>>, high: impl Into<SVector<f64, D>>) {
        self.periodic = Some([low.into(), high.into()]);
    }

    /// Keeps every body, with its radius, within the box between two corners. Each wall is a [`Surface`].
    /// A side at infinity is open.
    pub fn walls(
        &mut self,
        name: impl Into<String>,
        low: impl Into<ExprVector<D>>,
        high: impl Into<ExprVector<D>>,
        restitution: impl Into<Expr>,
    ) -> EventId {
        let (name, low, high, restitution) = (name.into(), low.into(), high.into(), restitution.into());
        let (event, body) = (self.names.add_event(name.clone()), self.body_at(0));
        for (axis, (position, velocity)) in body.position_states().into_iter().zip(body.velocity_states()).enumerate() {
            let gaps = [position - (&low[axis] + body.radius()), &high[axis] - body.radius() - position];
            let ends = [("low", &low[axis], f64::NEG_INFINITY), ("high", &high[axis], f64::INFINITY)];
            for ((side, end, open), gap) in ends.into_iter().zip(gaps) {
                if matches!(end.tree(), Tree::Leaf(Leaf::Number(place)) if *place == open) {
                    continue;
                }
                let kind = Kind::Surface(Surface::new(gap, [position], [velocity]).restitution(&restitution));
                let name = format!("{name} ({side} {})", AXES[axis]);
                self.own_rules.push(OwnRule { event: event.index, name, kind });
            }
        }
        self.bounds.get_or_insert((event.index, [low, high]));
        event
    }

    /// Adds a [`Surface`] for each body. Its gap is an expression of the position, which should allow for the radius.
    pub fn surface(
        &mut self,
        name: impl Into<String>,
        gap: impl FnOnce(AnyBody<D>) -> Expr,
        restitution: impl Into<Expr>,
    ) -> EventId {
        let body = self.body_at(0);
        let surface = Surface::new(gap(body), body.position_states(), body.velocity_states()).restitution(restitution);
        self.add_own_rule(name.into(), Kind::Surface(surface))
    }

    /// Caps the speed of each body. At the cap a body turns but does not speed up, until the force turns against its
    /// motion. Reaching the cap is a hit. A collision that would take a body past the cap leaves it at the cap.
    pub fn speed_cap(&mut self, name: impl Into<String>, speed: impl Into<Expr>) -> EventId {
        let (body, speed) = (self.body_at(0), speed.into());
        let gap = speed.powi(2) - body.velocity().norm_squared();
        let limit = Surface { position: None, ..Surface::new(gap, [], body.velocity_states()) };
        let event = self.add_own_rule(name.into(), Kind::Surface(limit));
        self.triggers.push((event.index, Trigger::Cap(speed)));
        event
    }

    /// Adds an [`Event`] that each body has for itself. It can set that body's variables.
    pub fn event(&mut self, name: impl Into<String>, event: impl FnOnce(AnyBody<D>) -> Event) -> EventId {
        self.add_own_rule(name.into(), Kind::Event(event(self.body_at(0))))
    }

    /// Makes the bodies collide as smooth spheres. `restitution`, from 0 to 1, is the share of the normal speed that
    /// a collision returns.
    ///
    /// Any finite sequence of collisions is exact. One that would go on without end is
    /// [regularised](super::BodyIntegrator::regularised), with a warning.
    pub fn collisions(&mut self, name: impl Into<String>, restitution: impl Into<Expr>) -> EventId {
        self.add_trigger(name.into(), Trigger::Collision(restitution.into()))
    }

    /// Adds an event that fires where the distance between the centres of any two bodies passes `distance`: falling,
    /// rising, or for `None` either way. Starting at that distance is no crossing, nor is a jump across it.
    pub fn pair_distance(
        &mut self,
        name: impl Into<String>,
        distance: impl Into<Expr>,
        direction: impl Into<Option<Direction>>,
    ) -> EventId {
        self.add_trigger(name.into(), Trigger::Distance(distance.into(), direction.into()))
    }

    /// Adds a timer for the whole group, which fires once at each of these times after the start.
    pub fn timer_at<T: Into<Expr>>(&mut self, name: impl Into<String>, times: impl IntoIterator<Item = T>) -> EventId {
        self.add_trigger(name.into(), Trigger::At(times.into_iter().map(Into::into).collect()))
    }

    /// Adds a timer for the whole group, which fires at `start + k * period` for `k` = 1, 2, ...
    pub fn timer_every(&mut self, name: impl Into<String>, period: impl Into<Expr>) -> EventId {
        self.add_trigger(name.into(), Trigger::Every(period.into()))
    }

    /// Sets the memory, in bytes, past which the group, or a further body, is refused. The default is 2 GiB.
    /// What is recorded does not count.
    pub fn memory_limit(&mut self, bytes: u64) {
        self.memory_limit = bytes;
    }

    pub(super) fn body_at(&self, first_state: usize) -> AnyBody<D> {
        AnyBody { stamp: self.stamp, first: first_state }
    }

    fn add_own_rule(&mut self, name: String, kind: Kind) -> EventId {
        let event = self.names.add_event(name.clone());
        self.own_rules.push(OwnRule { event: event.index, name, kind });
        event
    }

    fn add_trigger(&mut self, name: String, trigger: Trigger) -> EventId {
        let event = self.names.add_event(name);
        self.triggers.push((event.index, trigger));
        event
    }
}

impl<const D: usize> Extend<Body<D>> for Bodies<D> {
    fn extend<I: IntoIterator<Item = Body<D>>>(&mut self, bodies: I) {
        self.bodies.extend(bodies);
    }
}
