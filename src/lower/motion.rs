//! The equations of motion for one set of resting contacts and sliding switches.
//!
//! The watches keep their places from mode to mode: surfaces, event functions, switches, grips, and last the range of each
//! `floor` and table. A resting surface's place holds its contact force, and a sliding switch's the range of its weight.

use super::constrain::Constraints;
use super::contacts::{Grips, rest};
use super::equations::{Equations, Watched};
use super::mode_key::ModeKey;
use super::slide::{Interaction, Slide, interactions, on_either_side, settle_equalities, slide, with_ties};
use super::switches::{replace_multiples, zero_multiples};
use crate::expr::{Graph, Id, Program};
use crate::numeric::TINY;

/// A `floor` moves on to the next whole number when its argument is this far from the last: well past the
/// halfway point, so that it does not go back and forth, and well short of the next switch.
pub(crate) const FLOOR_RANGE: f64 = 0.75;

/// What a [`Mode`](super::Mode) is compiled from.
pub(super) struct Motion {
    pub rates: Vec<Id>,
    pub watches: Vec<Id>,
    pub held_switches: Vec<usize>,
    pub grips: Grips,
    pub slides: Vec<Slide>,
    pub interactions: Vec<Interaction>,
}

impl Motion {
    pub fn new(equations: &Equations, graph: &mut Graph, key: &ModeKey, constraints: &mut Constraints) -> Self {
        let mut watches: Vec<Id> =
            equations.watched.iter().map(|&watched| watch(equations, graph, watched, key)).collect();
        let mut rates = equations.rates.clone();
        // What is left of such a gap, slip or event function is the method's drift, which must fire nothing.
        let slips = key.gripping.iter().filter_map(|&(index, _)| Some(equations.friction(index)?.0.slip));
        let gaps = key.resting.iter().map(|&index| equations.surfaces[index].gap).chain(slips);
        let (first_switch, sliding) =
            (equations.switch_watch(0), key.sliding.iter().map(|&it| &equations.switches[it]));
        zero_multiples(graph, &mut watches[..first_switch], gaps.clone().chain(sliding.clone().map(|it| it.function)));
        let mut functions: Vec<Id> = equations.switches.iter().map(|switch| switch.function).collect();
        zero_multiples(graph, &mut functions, gaps);
        let held_switches: Vec<usize> = (0..functions.len()).filter(|&index| functions[index] == Id::ZERO).collect();
        held_switches.iter().for_each(|&index| watches[first_switch + index] = Id::ZERO);
        if !key.sliding.is_empty() {
            settle_equalities(equations, graph, key, &mut rates, &mut watches);
        }
        // A slide evaluates both branches. Where `h` is rounding error, `sqrt(h)` may have no value, and on zero `h/abs(h)`
        // has none, so each side takes its limit.
        for switch in sliding.filter(|switch| switch.guards_singularity) {
            let own = [switch.function, graph.input(switch.latch.0)];
            for [function, side] in switch.whole.into_iter().chain([own]) {
                let tiny = graph.number(TINY);
                let just_off = graph.mul(tiny, side);
                rates = replace_multiples(graph, &rates, function, just_off);
                watches = replace_multiples(graph, &watches, function, just_off);
            }
        }
        let mut grips = Grips::default();
        if !key.resting.is_empty() {
            let [sticking, slipping] = rest(equations, graph, key, &mut rates, &mut watches, constraints).map(|list| {
                let (surfaces, values): (Vec<usize>, Vec<Id>) = list.into_iter().unzip();
                (surfaces, Program::new(graph, &values))
            });
            grips = Grips { sticking, slipping };
        }
        if !key.ties.is_empty() {
            (rates, watches) = (with_ties(equations, graph, &rates, key), with_ties(equations, graph, &watches, key));
        }
        let interactions = interactions(equations, graph, &key.sliding, &rates);
        let slides = if key.sliding.is_empty() {
            Vec::new()
        } else {
            slide(equations, graph, &key.sliding, &mut rates, &mut watches, constraints)
        };
        Self { rates, watches, held_switches, grips, slides, interactions }
    }
}

/// What is watched, before contact forces and weights take their places.
pub(super) fn watch(equations: &Equations, graph: &mut Graph, watched: Watched, key: &ModeKey) -> Id {
    let function = equations.function(watched);
    // An inactive switch may be undefined, so its watch is then a constant on the side where it is expected.
    let (index, when_active, otherwise) = match watched {
        Watched::Surface(_) | Watched::Crossing(_) => return function,
        Watched::Grip(_) => return Id::ONE,
        Watched::Switch(index) if key.ties.iter().any(|tie| tie.switch == index) => (index, function, Id::ZERO),
        Watched::Switch(index) => (index, function, graph.input(equations.switches[index].latch.0)),
        Watched::Range(index) => {
            let of_floor = || {
                let range = graph.number(FLOOR_RANGE);
                let (above, below) = (graph.sub(range, function), graph.add(range, function));
                graph.mul(above, below)
            };
            (index, equations.switches[index].knots.as_ref().map_or_else(of_floor, |knots| knots.range), Id::ONE)
        }
    };
    let active = on_either_side(equations, graph, equations.switches[index].active, key);
    graph.select(active, when_active, otherwise)
}
