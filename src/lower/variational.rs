//! The variational equations of a mode: `S' = (df/dx) S + df/dp`, for the derivatives `S` of the states by some inputs.
//!
//! With the mode's own rates they make a smooth system, which any method can step. Its states are those of the model, and
//! then their derivatives by each input in turn. The time follows, and then the params and the mode, all as params.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::constrain::{Constraint, Constraints};
use super::emit::Target;
use super::equations::Equations;
use super::mode::Mode;
use super::mode_key::ModeKey;
use super::motion::Motion;
use crate::expr::{Graph, Id, Node, Operation, Program};
use crate::model::Slots;
use crate::numeric::{Function, TINY};

/// Writing out the Jacobian takes a pass over the rates for each state.
const MOST_STATES_FOR_JACOBIAN: usize = 64;

#[derive(Debug)]
pub(crate) struct Variational {
    pub equations: Equations,
    pub mode: Mode,
    /// The rates of the model's states, from the model's own values. Differentiable.
    pub rates: Program,
    /// Likewise the bases of their roots and fractional powers, whose slopes can be infinite on zero.
    pub bases: Program,
    /// The places of those that it takes to stay there.
    pub on_zero: Vec<usize>,
    /// What the mode holds on zero, in the order in which to project: gaps, their rates and the slips, and the slides.
    pub constraints: Vec<Rows>,
}

/// Constraints that are solved together.
#[derive(Debug)]
pub(crate) struct Rows {
    /// Differentiable.
    pub functions: Program,
    /// For each row, the states that it pushes.
    pub pushed: Vec<Vec<usize>>,
    /// By how much, row after row.
    pub directions: Program,
}

impl Variational {
    /// The `inputs` are slots of states and params. `on_zero` lists the places among the `bases` of those that stay there.
    pub fn new(model: &Equations, key: &ModeKey, inputs: &[usize], on_zero: &[usize], target: Option<Target>) -> Self {
        let (mut graph, mut constraints) =
            (model.graph.clone(), Constraints { keeps_sums: true, ..Default::default() });
        let rates = Motion::new(model, &mut graph, key, &mut constraints).rates;
        let (count, added) = (rates.len(), rates.len() * inputs.len());
        let (tamed, bases) = with_bases_on_zero(&mut graph, &rates, on_zero);
        let mut all = graph.rewrite(&[&rates[..], &tamed].concat(), |graph, node| match node {
            Node::Input(slot) if slot as usize >= count => Some(graph.input(slot as usize + added)),
            _ => None,
        });
        let tamed = all.split_off(count);
        let params = Vec::from_iter(inputs.iter().map(|&input| (input > count).then_some(input + added)));
        let tangents = tangent_rates(&mut graph, &tamed, &params);
        all.extend(with_logarithms_off_zero(&mut graph, &tangents, &tamed));
        let gaps = constraints.groups.iter().flatten().filter_map(|row| on_positions(model, row)).collect();
        let groups = [gaps].into_iter().chain(constraints.groups).filter(|group| !group.is_empty());
        let constraints = groups.map(|group| Rows::new(&mut graph, &group)).collect();
        let (rates, bases) = (Program::differentiable(&mut graph, &rates), Program::new(&graph, &bases));
        let slots = Slots::new(all.len(), model.param_values.len() + model.mode_count);
        let equations = Equations { graph, rates: all, ..Equations::blank(Arc::clone(&model.names), slots) };
        Self {
            mode: Mode::new(&equations, ModeKey::default(), target),
            equations,
            rates,
            bases,
            on_zero: on_zero.to_vec(),
            constraints,
        }
    }
}

/// The rates of the derivatives, by a param for each column that has one.
///
/// Each column can go through the rates by itself, or all can share the Jacobian. This takes the way with fewer products.
fn tangent_rates(graph: &mut Graph, rates: &[Id], params: &[Option<usize>]) -> Vec<Id> {
    let (count, mut apart, mut shared) = (rates.len(), Vec::new(), Vec::new());
    let by_slot = |graph: &mut Graph, slot: Option<usize>| {
        graph.derivative(rates, |it| if Some(it) == slot { Id::ONE } else { Id::ZERO })
    };
    let jacobian = (count <= MOST_STATES_FOR_JACOBIAN)
        .then(|| Vec::from_iter((0..count).map(|state| by_slot(graph, Some(state)))));
    for (column, &param) in params.iter().enumerate() {
        let tangents = Vec::from_iter((0..count).map(|state| graph.input((column + 1) * count + state)));
        let seed = |slot: usize| if Some(slot) == param { Id::ONE } else { Id::ZERO };
        apart.extend(graph.derivative(rates, |slot| tangents.get(slot).copied().unwrap_or_else(|| seed(slot))));
        let Some(jacobian) = &jacobian else { continue };
        for (row, forcing) in by_slot(graph, param).into_iter().enumerate() {
            shared.push(
                jacobian
                    .iter()
                    .zip(&tangents)
                    .fold(forcing, |sum, (slopes, &it)| graph.add_product(sum, slopes[row], it)),
            );
        }
    }
    let is_product = |id: &Id| matches!(graph.node(*id), Node::Apply(Operation::Mul | Operation::Div, [a, ..]) if graph.value(a).is_none());
    let cost = |tangents: &[Id]| graph.cone(&[rates, tangents].concat()).into_iter().filter(is_product).count();
    if jacobian.is_some() && cost(&shared) < cost(&apart) { shared } else { apart }
}

/// The rates with some of their roots and fractional powers as they are for a base of zero, and the bases of all.
///
/// A concentration that stays at zero, and whose derivative does too, would otherwise give zero times infinity.
fn with_bases_on_zero(graph: &mut Graph, rates: &[Id], places: &[usize]) -> (Vec<Id>, Vec<Id>) {
    use {Function::*, Operation::*};
    let (mut written, mut bases) = (graph.cone(rates).into_iter(), Vec::new());
    let tamed = graph.rewrite(rates, |graph, node| {
        let original = written.next()?;
        let Node::Apply(operation @ (Pow | Call(Sqrt | Cbrt)), [base, exponent, _]) = node else { return None };
        graph.value(exponent).is_none_or(|exponent| exponent >= 0.0).then_some(())?;
        bases.push(graph.node(original).operands()[0]);
        places.contains(&(bases.len() - 1)).then(|| {
            let [is_zeroth, is_first] = [Id::ZERO, Id::ONE].map(|power| graph.apply(Equal, &[exponent, power]));
            if operation == Pow { graph.select(is_first, base, is_zeroth) } else { Id::ZERO }
        })
    });
    (tamed, bases)
}

/// A derivative by an exponent is the power times the logarithm of its base, which tends to 0 with that. In these
/// `derivatives` of some `rates`, the base is raised by a trifle, so that it is 0 there too.
fn with_logarithms_off_zero(graph: &mut Graph, derivatives: &[Id], rates: &[Id]) -> Vec<Id> {
    let base = |id: Id| if let Node::Apply(Operation::Pow, [base, ..]) = graph.node(id) { Some(base) } else { None };
    let (bases, tiny) = (FxHashSet::from_iter(graph.cone(rates).into_iter().filter_map(base)), graph.number(TINY));
    graph.rewrite(derivatives, |graph, node| {
        let Node::Apply(Operation::Call(Function::Log), [base, ..]) = node else { return None };
        let raised = bases.contains(&base).then(|| graph.add(tiny, base))?;
        Some(graph.call(Function::Log, raised))
    })
}

/// From the row that holds the rate of a gap, the one that holds the gap itself.
fn on_positions(model: &Equations, row: &Constraint) -> Option<Constraint> {
    let surface = Some(&model.surfaces[row.surface?]).filter(|surface| !surface.is_limit)?;
    let position = |&(velocity, component): &(usize, Id)| {
        Some((surface.coordinates[surface.velocity.iter().position(|&it| it == velocity)?], component))
    };
    Some(Constraint { function: surface.gap, direction: row.direction.iter().filter_map(position).collect(), ..*row })
}

impl Rows {
    fn new(graph: &mut Graph, rows: &[Constraint]) -> Self {
        let components = Vec::from_iter(rows.iter().flat_map(|row| &row.direction).map(|entry| entry.1));
        Self {
            functions: Program::differentiable(graph, &Vec::from_iter(rows.iter().map(|row| row.function))),
            pushed: rows.iter().map(|row| row.direction.iter().map(|entry| entry.0).collect()).collect(),
            directions: Program::new(graph, &components),
        }
    }
}
