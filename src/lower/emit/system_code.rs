//! The tape of a whole system, with all that the Taylor method needs to know about its rows.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::emitter::Emitter;
use crate::expr::{Graph, Id, Program};
use crate::lower::packing::Packing;
use crate::lower::pairs::Pairs;
use crate::lower::series::Network;
use crate::numeric::{Bundle, Cpu, Layout};
use crate::step::Expansion;
use crate::tape::{Cell, Tape};

#[derive(Debug)]
pub(crate) struct SeriesCode {
    pub expansion: Expansion,
    /// The constants that depend on params, discrete states or latches, and where they go.
    pub constants: Program,
    pub constant_cells: Vec<Cell>,
}

/// What a tape is compiled for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub order: usize,
    pub cpu: Cpu,
    pub may_generate_code: bool,
}

/// Compiles the series of the states and of the watches.
pub(in crate::lower) fn compile(
    graph: &mut Graph,
    rates: &[Id],
    watches: &[Id],
    pairs: Option<&Pairs>,
    target: Target,
) -> SeriesCode {
    let network = Network::new(graph, rates, watches, target.order);
    let packing = Packing::new(&network);
    let mut emitter = Emitter::new(graph, &network, &packing, target.order);
    emitter.write_instructions();
    let seeds: Vec<Bundle> = emitter.bundles(emitter.states());
    let integrated = pairs.map_or(rates.len(), |pairs| pairs.sums().start);
    let states = emitter.bundles(emitter.states().filter(|&(input, _)| input < integrated));
    let layout = Layout { states, watches: emitter.bundles(network.watches.iter().copied().enumerate()) };
    let (controls, nodes) = (emitter.controls(&layout), emitter.nodes(rates, watches));

    let Emitter { mut instructions, constants, next_row, .. } = emitter;
    if let Some(sums) = pairs.map(Pairs::sums) {
        // The pair loop would overwrite all that their integrals give.
        let of_sums = seeds.iter().filter(|seed| seed.lanes().all(|(_, input)| sums.contains(&input)));
        let rows = FxHashSet::from_iter(of_sums.map(|seed| seed.first_row));
        instructions.retain(|instruction| !rows.contains(&instruction.result));
    }
    let literals = constants.iter().filter_map(|&(cell, id)| Some((cell, graph.value(id)?))).collect();
    let (constant_cells, varying): (Vec<Cell>, Vec<Id>) =
        constants.into_iter().filter(|&(_, id)| graph.value(id).is_none()).unzip();
    let tape = Tape::new(instructions, target.cpu, target.may_generate_code);
    let mut expansion = Expansion {
        order: target.order,
        row_count: tape.rows_needed().max(next_row),
        tape,
        literals,
        seeds,
        has_vanishing_powers: nodes.iter().any(|node| node.base_row.is_some()),
        nodes,
        controls,
        polynomials: layout
            .states
            .iter()
            .chain(&layout.watches)
            .filter(|bundle| bundle.degree < target.order)
            .copied()
            .collect(),
        layout: Arc::new(layout),
    };
    pairs.inspect(|pairs| pairs.join(&mut expansion));
    SeriesCode { expansion, constants: Program::new(graph, &varying), constant_cells }
}
