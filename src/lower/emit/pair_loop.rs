//! Joins a loop over every pair of bodies to a system's tape.

use std::array;
use std::sync::Arc;

use crate::lower::pairs::{PairSpace, Pairs};
use crate::numeric::{Bundle, LANES, Pack};
use crate::step::{Control, Expansion, Node, Quantity};
use crate::tape::{Cell, Input, PairLoop, Place, Port, Ports};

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
            let row = |row: usize| Some(pair_loop.row(first, code.tape.place(row)?));
            let quantities = |of_pair: Option<Quantity>| pairs.map(|pair| Some(self.quantity(of_pair?, pair?)));
            expansion.controls.extend(code.controls.iter().filter_map(|control| {
                Some(Control::new(
                    row(control.row)?,
                    control.order,
                    row(control.mask)?,
                    quantities(control.quantities[0]),
                ))
            }));
            expansion.nodes.extend(code.nodes.iter().filter_map(|node| {
                let (quantities, base_row) = (quantities(node.quantities[0]), node.base_row.and_then(row));
                Some(Node { row: row(node.row)?, mask: row(node.mask)?, quantities, base_row })
            }));
        }
        expansion.has_vanishing_powers |= code.nodes.iter().any(|node| node.base_row.is_some());
        expansion.row_count = pair_loop.rows_needed();
        expansion.tape.add_pairs(pair_loop);
    }

    /// What a watch of one pair is in the system. A component of the force stands for a velocity that it drives.
    fn quantity(&self, of_pair: Quantity, pair: usize) -> Quantity {
        let (axes, [a, b]) = (self.pair.axes(), self.members[pair].receivers);
        match of_pair {
            Quantity::Watch(watch) if watch >= axes => Quantity::Watch(self.guards(pair).start + watch - axes),
            _ => Quantity::State(a.min(b) as usize * self.pair.width() + axes),
        }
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
