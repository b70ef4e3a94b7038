//! A model in natural units, and its text as a model file in any others.
//!
//! A family writes its expressions in the natural time `s`, which runs from 0 to `end`, and in states of moderate
//! size. [`Units`] then stretch, shift or reverse time and scale each state, none of which may change the answer.

use std::fmt::{self, Display, Write};

use crate::random::Random;

#[derive(Default)]
pub struct Model {
    pub end: f64,
    params: Vec<(String, f64)>,
    definitions: Vec<(String, String)>,
    states: Vec<State>,
    events: Vec<Event>,
    surfaces: Vec<Surface>,
}

struct State {
    name: String,
    initial: f64,
    role: Role,
}

enum Role {
    Plain { rate: String },
    Position,
    Velocity { acceleration: String },
}

pub enum Trigger {
    Crossing(String),
    Rising(String),
    Falling(String),
    At(Vec<f64>),
    Every(f64),
}

pub struct Event {
    name: &'static str,
    trigger: Trigger,
    pub condition: Option<String>,
    pub stop: Option<String>,
    assignments: Vec<(&'static str, String)>,
}

pub struct Surface {
    name: String,
    gap: String,
    /// Each position, with its mass.
    positions: Vec<(String, f64)>,
    restitution: f64,
    pub condition: Option<String>,
}

impl Event {
    pub fn set(&mut self, state: &'static str, value: impl Display) -> &mut Self {
        self.assignments.push((state, value.to_string()));
        self
    }
}

impl Model {
    pub fn until(end: f64) -> Self {
        Self { end, ..Self::default() }
    }

    pub fn param(&mut self, name: &str, value: f64) {
        self.params.push((name.to_owned(), value));
    }

    pub fn params<const N: usize>(&mut self, params: [(&str, f64); N]) {
        params.into_iter().for_each(|(name, value)| self.param(name, value));
    }

    pub fn define(&mut self, name: &str, value: impl Display) {
        self.definitions.push((name.to_owned(), value.to_string()));
    }

    pub fn state(&mut self, name: &str, initial: f64, rate: impl Display) {
        self.states.push(State { name: name.to_owned(), initial, role: Role::Plain { rate: rate.to_string() } });
    }

    /// A position and then its velocity, which for `x` is named `vx`.
    pub fn coordinate(&mut self, name: &str, [position, velocity]: [f64; 2], acceleration: impl Display) {
        let role = Role::Velocity { acceleration: acceleration.to_string() };
        self.states.push(State { name: name.to_owned(), initial: position, role: Role::Position });
        self.states.push(State { name: format!("v{name}"), initial: velocity, role });
    }

    pub fn event(&mut self, name: &'static str, trigger: Trigger) -> &mut Event {
        self.events.push(Event { name, trigger, condition: None, stop: None, assignments: Vec::new() });
        self.events.last_mut().unwrap()
    }

    pub fn surface(&mut self, name: &str, gap: &str, positions: &[(&str, f64)], restitution: f64) -> &mut Surface {
        let positions = positions.iter().map(|&(name, mass)| (name.to_owned(), mass)).collect();
        self.surfaces.push(Surface {
            name: name.to_owned(),
            gap: gap.to_owned(),
            positions,
            restitution,
            condition: None,
        });
        self.surfaces.last_mut().unwrap()
    }

    pub fn state_index(&self, name: &str) -> usize {
        self.states.iter().position(|state| state.name == name).unwrap()
    }

    pub fn state_name(&self, index: usize) -> &str {
        &self.states[index].name
    }

    pub fn text(&self, units: &Units) -> String {
        let mut text = String::new();
        self.write_equations(&mut text, units).and_then(|()| self.write_jumps(&mut text, units)).unwrap();
        text + &format!("[run]\nfrom = {:?}\nuntil = {:?}\n", units.origin, units.file_time(self.end))
    }

    /// The name in the file of a state. If it is scaled, its natural name is that of a definition.
    fn file_name(&self, name: &str, units: &Units) -> String {
        if units.states[self.state_index(name)] == 1.0 { name.to_owned() } else { format!("{name}_") }
    }

    fn write_equations(&self, text: &mut String, units: &Units) -> fmt::Result {
        let (mut initials, mut definitions, mut rates) = (String::new(), String::new(), String::new());
        for (State { name, initial, role }, &unit) in self.states.iter().zip(&units.states) {
            let file_name = self.file_name(name, units);
            writeln!(initials, "{file_name} = {:?}", initial * unit)?;
            if file_name != *name {
                writeln!(definitions, "{name} = \"{file_name}/{unit:?}\"")?;
            }
            let rate = match role {
                Role::Position => self.file_name(&format!("v{name}"), units),
                Role::Plain { rate } | Role::Velocity { acceleration: rate } => scaled(unit / units.time, rate),
            };
            writeln!(rates, "{file_name} = \"{rate}\"")?;
        }
        if units.has_clock {
            writeln!(initials, "s = 0")?;
            writeln!(rates, "s = {:?}", 1.0 / units.time)?;
        } else {
            let elapsed = if units.origin == 0.0 { "t".to_owned() } else { format!("t - {:?}", units.origin) };
            writeln!(definitions, "s = \"{}\"", scaled(1.0 / units.time, &elapsed))?;
        }
        self.definitions.iter().try_for_each(|(name, value)| writeln!(definitions, "{name} = \"{value}\""))?;
        writeln!(text, "[params]")?;
        self.params.iter().try_for_each(|(name, value)| writeln!(text, "{name} = {value:?}"))?;
        write!(text, "[state]\n{initials}[define]\n{definitions}[rates]\n{rates}")
    }

    fn write_jumps(&self, text: &mut String, units: &Units) -> fmt::Result {
        for Surface { name, gap, positions, restitution, condition } in &self.surfaces {
            let names = |prefix: &str| -> Vec<String> {
                positions.iter().map(|(name, _)| self.file_name(&format!("{prefix}{name}"), units)).collect()
            };
            let masses: Vec<f64> = positions.iter().map(|&(_, mass)| mass).collect();
            writeln!(text, "[[surface]]\nname = \"{name}\"\ngap = \"{gap}\"\nrestitution = {restitution:?}")?;
            writeln!(text, "position = {:?}\nvelocity = {:?}\nmass = {masses:?}", names(""), names("v"))?;
            condition.iter().try_for_each(|condition| writeln!(text, "if = \"{condition}\""))?;
        }
        // Directions refer to increasing `t`.
        let [rising, falling] = if units.time > 0.0 { ["rising", "falling"] } else { ["falling", "rising"] };
        for Event { name, trigger, condition, stop, assignments } in &self.events {
            writeln!(text, "[[event]]\nname = \"{name}\"")?;
            match trigger {
                Trigger::Crossing(function) => writeln!(text, "zero = \"{function}\""),
                Trigger::Rising(function) => writeln!(text, "zero = \"{function}\"\ndirection = \"{rising}\""),
                Trigger::Falling(function) => writeln!(text, "zero = \"{function}\"\ndirection = \"{falling}\""),
                Trigger::At(times) => {
                    writeln!(text, "at = {:?}", times.iter().map(|&s| units.file_time(s)).collect::<Vec<_>>())
                }
                Trigger::Every(period) => writeln!(text, "every = {:?}", period * units.time.abs()),
            }?;
            condition.iter().try_for_each(|condition| writeln!(text, "if = \"{condition}\""))?;
            stop.iter().try_for_each(|stop| writeln!(text, "stop = \"{stop}\""))?;
            for (state, value) in assignments {
                let value = scaled(units.states[self.state_index(state)], value);
                writeln!(text, "set.{} = \"{value}\"", self.file_name(state, units))?;
            }
        }
        Ok(())
    }
}

fn scaled(factor: f64, expression: &str) -> String {
    if factor == 1.0 || expression == "0" { expression.to_owned() } else { format!("{factor:?}*({expression})") }
}

/// How the time and the states of a file relate to the natural ones.
pub struct Units {
    /// `t = origin + time*s`, so the run goes backward if this is negative.
    time: f64,
    origin: f64,
    states: Vec<f64>,
    /// Whether `s` is one more state, instead of a function of `t`.
    has_clock: bool,
}

impl Units {
    /// Half the draws keep the natural units.
    pub fn draw(random: &mut Random, model: &Model) -> Self {
        let has_clock = random.chance(0.2) && model.surfaces.is_empty();
        if random.chance(0.5) {
            return Self { time: 1.0, origin: 0.0, states: vec![1.0; model.states.len()], has_clock };
        }
        // A backward run inverts restitution, so it would be another model.
        let direction = if random.chance(0.3) && model.surfaces.is_empty() { -1.0 } else { 1.0 };
        let mut unit = || if random.chance(0.3) { 1.0 } else { random.magnitude(1e-9, 1e9) };
        let (time, length) = (direction * unit(), unit());
        let states = model.states.iter().map(|state| match state.role {
            Role::Plain { .. } => unit(),
            Role::Position => length,
            Role::Velocity { .. } => length / time,
        });
        Self {
            time,
            states: states.collect(),
            origin: time * random.pick(&[0.0, 0.0, -2.0, 1e3, 1e6]) + 0.0,
            has_clock,
        }
    }

    fn file_time(&self, s: f64) -> f64 {
        self.origin + self.time * s
    }

    pub fn natural_time(&self, t: f64) -> f64 {
        (t - self.origin) / self.time
    }

    pub fn natural_state(&self, state: &[f64]) -> Vec<f64> {
        state.iter().zip(&self.states).map(|(value, unit)| value / unit).collect()
    }

    /// How far the start is from `t = 0`, in natural time.
    pub fn shift(&self) -> f64 {
        (self.origin / self.time).abs()
    }
}
