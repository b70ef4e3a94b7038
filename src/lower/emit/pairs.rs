//! The tape of one pair, and how a loop of it joins a system's tape.

use std::array;
use std::sync::Arc;

use super::Emitter;
use crate::expr::{Graph, Id, Program};
use crate::lower::packing::Packing;
use crate::lower::pairs::{PairSpace, Pairs};
use crate::lower::series::Network;
use crate::numeric::{Bundle, LANES, Layout, Pack};
use crate::step::{Control, Expansion, Quantity, Root, Saturation};
use crate::tape::{Cell, Input, Need, Operation, PairLoop, PairTape, Place, Port, Ports, Row};

#[derive(Debug)]
pub(crate) struct PairCode {
    pub order: usize,
    tape: PairTape,
    /// Each watch, with its degree.
    watches: Vec<(Place, usize)>,
    /// In the rows of the tape before it was placed.
    controls: Vec<Control>,
    saturations: Vec<Saturation>,
    constants: Program,
    constant_places: Vec<Place>,
}

impl PairCode {
    /// The first `axes` watches are the components of the force.
    pub(in crate::lower) fn new(graph: &mut Graph, rates: &[Id], watches: &[Id], axes: usize, order: usize) -> Self {
        let network = Network::new(graph, rates, watches, order);
        let packing = Packing::apart(&network);
        let mut emitter = Emitter::new(graph, &network, &packing, order);
        emitter.write_instructions();
        let guards = emitter.bundles(network.watches.iter().copied().enumerate().skip(axes));
        let mut controls = emitter.controls(&Layout { states: Vec::new(), watches: guards });
        controls.extend(emitter.root_controls(&[], watches));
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
        read.extend(controls.iter().filter_map(|control| Some((control.root?.base_row, Need::AllTerms))));
        let saturations = emitter.saturations();
        read.extend(saturations.iter().map(|saturation| (saturation.row, Need::AllTerms)));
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
            saturations,
            constant_places,
        }
    }

    pub(in crate::lower) fn watch_count(&self) -> usize {
        self.watches.len()
    }

    /// The memory of the series and of their controls.
    pub fn bytes_per_pair(&self) -> usize {
        self.tape.bytes_per_pair() + self.controls.len() * size_of::<Control>() / LANES
    }
}

impl Pairs {
    /// Adds the loop to an expansion that has the sums among its seeds only.
    pub(super) fn join(&self, expansion: &mut Expansion) {
        let (code, sums, width, axes) = (&self.pair.code, self.sums(), self.pair.width(), self.pair.axes());
        let layout = Arc::make_mut(&mut expansion.layout);
        let mut cells: Vec<Option<Cell>> = vec![None; sums.end + 1];
        for seed in &expansion.seeds {
            seed.lanes().for_each(|(lane, input)| cells[input] = Some(Cell::new(seed.first_row, lane)));
            // Like a rate, a sum stops one order short of the states. It takes no part in choosing the step.
            let members = seed.members.map(|member| member.filter(|&state| sums.contains(&(state as usize))));
            let bundle = Bundle { members, degree: expansion.order - 1, ..*seed };
            layout.states.extend(bundle.lanes().next().map(|_| bundle));
        }
        // A velocity that a contact holds still has no series, and is given one of its value alone.
        let mut cell = |input: usize| {
            *cells[input].get_or_insert_with(|| {
                let first_row = expansion.row_count;
                expansion.row_count += expansion.order + 1;
                expansion.seeds.push(Bundle { first_row, degree: 0, members: [Some(input as u32), None, None, None] });
                Cell::new(first_row, 0)
            })
        };
        let mut port = |place: Place, first: usize, per_body: usize| Port {
            place,
            cells: (0..self.body_count).map(|body| cell(first + body * per_body)).collect(),
        };
        let input = |input: &Input| {
            let (first, per_body) = if input.state < width { (input.state, width) } else { (sums.end, 0) };
            Some((port(code.tape.place(input.row)?, first, per_body), input.weights))
        };
        let inputs = code.tape.inputs.iter().filter_map(input).collect();
        let outputs = (0..axes).map(|axis| port(code.watches[axis].0, sums.start + axis, axes)).collect();

        let last_pass = expansion.order - usize::from(self.pair.guard_count() == 0);
        let inputs_lead = code.tape.inputs.iter().all(|input| input.state % width < axes);
        let ports = Ports { inputs, outputs, inputs_lead, last_pass };
        let pair_loop = PairLoop::new(&code.tape, Arc::clone(&self.members), ports, expansion.row_count);
        for first in (0..self.members.len()).step_by(LANES) {
            let pairs: [Option<usize>; LANES] =
                array::from_fn(|lane| Some(first + lane).filter(|&pair| pair < self.members.len()));
            for (guard, &(place, degree)) in code.watches[axes..].iter().enumerate() {
                let members = pairs.map(|pair| Some((self.guards(pair?).start + guard) as u32));
                layout.watches.push(Bundle { first_row: pair_loop.row(first, place), degree, members });
            }
            expansion
                .controls
                .extend(code.controls.iter().filter_map(|control| self.control(control, pairs, &pair_loop)));
            expansion.saturations.extend(code.saturations.iter().filter_map(|saturation| {
                let thresholds = pairs.map(|pair| pair.map_or(f64::INFINITY, |_| saturation.thresholds[0]));
                Some(Saturation {
                    row: pair_loop.row(first, code.tape.place(saturation.row)?),
                    thresholds,
                    ..*saturation
                })
            }));
        }
        expansion.has_vanishing_roots |=
            code.controls.iter().any(|control| control.root.is_some_and(|root| root.can_vanish));
        expansion.row_count = pair_loop.rows_needed();
        expansion.tape.add_pairs(pair_loop);
    }

    /// A control of the pair's tape, for one pack of pairs.
    fn control(&self, control: &Control, pairs: [Option<usize>; LANES], pair_loop: &PairLoop) -> Option<Control> {
        let row = |row: usize| Some(pair_loop.row(pairs[0]?, self.pair.code.tape.place(row)?));
        let axes = self.pair.axes();
        let quantity = |pair: usize| match control.quantities[0]? {
            Quantity::Watch(watch) if watch >= axes => Some(Quantity::Watch(self.guards(pair).start + watch - axes)),
            _ => Some(Quantity::State(self.members[pair][0] as usize * self.pair.width() + axes)),
        };
        Some(Control {
            row: row(control.row)?,
            mask: row(control.mask)?,
            quantities: pairs.map(|pair| quantity(pair?)),
            root: control.root.and_then(|root| Some(Root { base_row: row(root.base_row)?, ..root })),
            ..control.clone()
        })
    }

    /// Writes each pair's constants, which depend on its masses, variables and latches.
    pub fn write_constants(&self, pair_loop: &PairLoop, values: &[f64], rows: &mut [Pack], space: &mut PairSpace) {
        let code = &self.pair.code;
        for pair in 0..self.members.len() {
            let constants = self.run(&code.constants, pair, values, space);
            for (&place, value) in code.constant_places.iter().zip(constants.outputs()) {
                rows[pair_loop.row(pair, place)].0[pair % LANES] = value;
            }
        }
    }
}
