//! Reads `[[event]]`, `[[surface]]` and `[[mechanism]]` tables.

use super::entry::{Entry, fields, table_or_empty};
use super::scope::Scope;
use super::source::Loaded;
use crate::expr::{Expr, Var};
use crate::model::{Event, Mechanism, Rule, Surface};

const ZERO_ADVICE: &str = "write `becomes` in place of `zero`, or a difference that changes sign, such as `x - 2`, with \
                           `direction = \"rising\"` for `x > 2`";
const GAP_ADVICE: &str = "write a difference that stays at or above 0, such as `x - 2` for `x >= 2`";

/// Reads one table into its `name` entry and its rule.
pub(super) type Reader = for<'a> fn(Entry<'a>, &Scope) -> Loaded<(Entry<'a>, Rule)>;

pub(super) fn event<'a>(table: Entry<'a>, scope: &Scope) -> Loaded<(Entry<'a>, Rule)> {
    let keywords = [
        "name",
        "zero",
        "becomes",
        "at",
        "every",
        "direction",
        "offset",
        "at_start",
        "after",
        "if",
        "stop",
        "set",
        "cooldown",
    ];
    let [name, zero, becomes, at, every, direction, offset, at_start, after, when, stop, set, cooldown] =
        fields(table.table()?, "in [[event]]", keywords)?;
    let name = required(name, table, "name")?;
    if let Some(extra) = [zero, becomes, at, every].into_iter().flatten().nth(1) {
        return Err(extra.key_fault("an event takes only one of `zero`, `becomes`, `at` and `every`"));
    }
    let mut event = match (zero, becomes, at, every, direction) {
        (Some(zero), ..) => crossing(scope.signed_function(zero, ZERO_ADVICE)?, direction)?,
        (_, Some(condition), .., None) => Event::becomes(scope.condition(condition)?),
        (_, _, Some(at), _, None) => Event::at(list(at, |time| scope.constant(time))?),
        (.., Some(period), None) => Event::every(scope.constant(period)?),
        (None, None, None, None, _) => return Err(table.fault("this event needs `zero`, `becomes`, `at` or `every`")),
        (_, Some(_), .., Some(direction)) => {
            return Err(direction.key_fault("`becomes` has no `direction`; it fires when its condition turns true"));
        }
        (.., Some(direction)) => return Err(direction.key_fault("a timer has no `direction`")),
    };
    if let Some(offset) = offset {
        event = event.offset(scope.constant(offset)?);
    }
    if at_start.map(Entry::flag).transpose()? == Some(true) {
        event = event.at_start();
    }
    if let Some(delay) = after {
        event = event.after(scope.expression(delay)?);
    }
    if let Some(when) = when {
        event = event.when(scope.condition(when)?);
    }
    if let Some(stop) = stop {
        event = event.stop_if(scope.condition(stop)?);
    }
    if let Some(cooldown) = cooldown {
        event = event.cooldown(scope.constant(cooldown)?);
    }
    for assignment in table_or_empty(set)? {
        event = event.set(scope.state(assignment.key(), assignment)?, scope.expression(assignment)?);
    }
    Ok((name, event.into()))
}

fn crossing(function: Expr, direction: Option<Entry>) -> Loaded<Event> {
    let Some(direction) = direction else { return Ok(Event::crossing(function)) };
    type Constructor = fn(Expr) -> Event;
    let choices: [(&str, Constructor); 3] =
        [("rising", Event::rising), ("falling", Event::falling), ("either", Event::crossing)];
    Ok(direction.choice(choices)?(function))
}

pub(super) fn surface<'a>(table: Entry<'a>, scope: &Scope) -> Loaded<(Entry<'a>, Rule)> {
    let keywords =
        ["name", "gap", "position", "velocity", "restitution", "mass", "friction", "slip", "if", "stop", "set"];
    let [name, gap, position, velocity, restitution, mass, friction, slip, when, stop, set] =
        fields(table.table()?, "in [[surface]]", keywords)?;
    let name = required(name, table, "name")?;
    let gap = scope.signed_function(required(gap, table, "gap")?, GAP_ADVICE)?;
    let mut surface =
        Surface::new(gap, states(position, table, "position", scope)?, states(velocity, table, "velocity", scope)?);
    if let Some(restitution) = restitution {
        surface = surface.restitution(scope.expression(restitution)?);
    }
    if let Some(mass) = mass {
        surface = surface.mass(list(mass, |mass| scope.expression(mass))?);
    }
    if let Some(when) = when {
        surface = surface.when(scope.condition(when)?);
    }
    if let Some(stop) = stop {
        surface = surface.stop_if(scope.condition(stop)?);
    }
    if let Some(friction) = friction {
        surface = surface.friction(scope.expression(friction)?);
    }
    if let Some(slip) = slip {
        surface = surface.slip(scope.expression(slip)?);
    }
    for assignment in table_or_empty(set)? {
        surface = surface.set(scope.state(assignment.key(), assignment)?, scope.expression(assignment)?);
    }
    Ok((name, surface.into()))
}

pub(super) fn mechanism(table: Entry, scope: &Scope) -> Loaded<Mechanism> {
    let keywords = ["position", "velocity", "mass", "kinetic", "potential", "force"];
    let [position, velocity, mass, kinetic, potential, force] = fields(table.table()?, "in [[mechanism]]", keywords)?;
    let (position, velocity) =
        (states(position, table, "position", scope)?, states(velocity, table, "velocity", scope)?);
    let expressions = |entry: Entry| list(entry, |item| scope.expression(item));
    let mut mechanism = match (mass, kinetic) {
        (Some(rows), None) => Mechanism::with_mass(position, velocity, list(rows, expressions)?),
        (None, Some(energy)) => Mechanism::with_kinetic(position, velocity, scope.expression(energy)?),
        (None, None) => return Err(table.fault("this mechanism needs a `mass` or a `kinetic` energy")),
        (Some(_), Some(extra)) => return Err(extra.key_fault("a mechanism takes only one of `mass` and `kinetic`")),
    };
    if let Some(potential) = potential {
        mechanism = mechanism.potential(scope.expression(potential)?);
    }
    if let Some(force) = force {
        mechanism = mechanism.force(expressions(force)?);
    }
    Ok(mechanism)
}

fn states(field: Option<Entry>, table: Entry, keyword: &str, scope: &Scope) -> Loaded<Vec<Var>> {
    list(required(field, table, keyword)?, |item| scope.state(item.text()?, item))
}

fn required<'a>(field: Option<Entry<'a>>, table: Entry, keyword: &str) -> Loaded<Entry<'a>> {
    field.ok_or_else(|| table.fault(format!("this {} needs a `{keyword}`", table.key().to_lowercase())))
}

fn list<T>(entry: Entry, read: impl Fn(Entry) -> Loaded<T>) -> Loaded<Vec<T>> {
    entry.items().map(read).collect()
}
