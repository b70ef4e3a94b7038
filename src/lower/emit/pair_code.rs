//! The tape of the force within one pair of bodies.

use super::emitter::Emitter;
use crate::expr::{Graph, Id, Program};
use crate::lower::packing::Packing;
use crate::lower::series::Network;
use crate::numeric::{LANES, Layout};
use crate::step::{Control, Node};
use crate::tape::{Input, Need, Operation, PairTape, Place, Row};

#[derive(Debug)]
pub(crate) struct PairCode {
    pub order: usize,
    pub(super) tape: PairTape,
    /// Each watch, with its degree.
    pub(super) watches: Vec<(Place, usize)>,
    /// In the rows of the tape before it was placed.
    pub(super) controls: Vec<Control>,
    pub(super) nodes: Vec<Node>,
    pub(super) constants: Program,
    pub(super) constant_places: Vec<Place>,
}

impl PairCode {
    /// The first `axes` watches are the components of the force.
    pub(in crate::lower) fn new(graph: &mut Graph, rates: &[Id], watches: &[Id], axes: usize, order: usize) -> Self {
        let network = Network::new(graph, rates, watches, order);
        let packing = Packing::apart(&network);
        let mut emitter = Emitter::new(graph, &network, &packing, order);
        emitter.write_instructions();
        let guards = emitter.bundles(network.watches.iter().copied().enumerate().skip(axes));
        let controls = emitter.controls(&Layout { states: Vec::new(), watches: guards });
        let nodes = emitter.nodes(&[], watches);
        // The time follows the states of both bodies, and is taken from the first.
        let width = rates.len() / 2;
        let input = |(input, series): (usize, usize)| {
            let (state, weights) = if input < width {
                (input, [1.0, 0.0])
            } else if input < 2 * width {
                (input - width, [0.0, 1.0])
            } else {
                (width, [1.0, 0.0])
            };
            Input { row: emitter.cell(series).row(), state, weights }
        };
        let inputs = emitter.states().map(input).collect();
        let watch = |&series: &usize| (emitter.cell(series).row(), emitter.degree([Some(series); LANES]));
        let watches: Vec<(Row, usize)> = network.watches.iter().map(watch).collect();

        let need = |watch: usize| if watch < axes { Need::NewestTerm } else { Need::AllTerms };
        let mut read: Vec<(Row, Need)> =
            watches.iter().enumerate().map(|(index, watch)| (watch.0, need(index))).collect();
        read.extend(controls.iter().map(|control| (control.mask, Need::OneRow)));
        read.extend(nodes.iter().flat_map(|node| [(node.mask, Need::OneRow), (node.row, Need::AllTerms)]));
        read.extend(nodes.iter().filter_map(|node| Some((node.base_row?, Need::AllTerms))));
        let Emitter { mut instructions, constants, .. } = emitter;
        instructions.retain(|instruction| !matches!(instruction.operation, Operation::Integral(_)));
        let tape = PairTape::new(instructions, inputs, &read, order);

        let in_lane_0 = constants.into_iter().filter(|(cell, _)| cell.lane() == 0);
        let (constant_places, constants): (_, Vec<Id>) =
            in_lane_0.filter_map(|(cell, id)| Some((tape.place(cell.row())?, id))).unzip();
        Self {
            watches: watches.into_iter().filter_map(|(row, degree)| Some((tape.place(row)?, degree))).collect(),
            constants: Program::new(graph, &constants),
            order,
            tape,
            controls,
            nodes,
            constant_places,
        }
    }

    pub(in crate::lower) fn watch_count(&self) -> usize {
        self.watches.len()
    }

    /// The memory of the series and of their controls.
    pub fn bytes_per_pair(&self) -> usize {
        self.tape.bytes_per_pair()
            + (self.controls.len() * size_of::<Control>() + self.nodes.len() * size_of::<Node>()) / LANES
    }
}
