//! Runs the tape of one pair over every pair of bodies, between the passes of the system's own tape.
//!
//! One *round* copies the newest terms of the bodies' states into tables, visits each pack of four pairs, and adds the
//! forces into a table of sums, one for each body. With hundreds of bodies the series of the pairs outgrow the caches,
//! and each round reads them all, so fewer rounds are faster. A position is the integral of a velocity, and so is known
//! one order sooner. A force that reads only positions therefore computes two orders in each round.

use std::ops::Range;
use std::sync::Arc;

use super::interpret::Checked;
use super::memory::{self, Cell, Row};
use super::pairs::{MOST_PACKS, Need, PairTape, Place};
use crate::numeric::{Cpu, Kernel, LANES, Pack, Vector, prefetch};

/// How many packs ahead of the one in hand memory is prefetched. The work on the packs between hides the wait for
/// memory, and looking further ahead would take more of the cache.
const PACKS_AHEAD: usize = 2;

/// An input or output of the pair's tape: its place there, and for each body the series of the system's tape that it
/// is read from or added to.
#[derive(Debug)]
pub(crate) struct Port {
    pub place: Place,
    pub cells: Vec<Cell>,
}

/// Two bodies that a force acts between.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partners {
    pub bodies: [u32; 2],
    /// The same, but with the number of bodies in place of one that does not feel the force.
    pub receivers: [u32; 2],
}

/// How the loop is joined to the system's tape.
#[derive(Debug)]
pub(crate) struct Ports {
    /// Each with its weight for the first body of a pair, and for the second.
    pub inputs: Vec<(Port, [f64; 2])>,
    /// At most four. Each is added for the first body, and subtracted for the second.
    pub outputs: Vec<Port>,
    /// Whether every input is known one order ahead of the outputs.
    pub inputs_lead: bool,
    pub last_pass: usize,
}

#[derive(Debug)]
pub(crate) struct PairLoop {
    /// The code for each pack of a block.
    packs: Vec<Checked>,
    kept: Vec<(Place, Need)>,
    pairs: Arc<[Partners]>,
    ports: Ports,
    /// Those of the inputs in each table, for the first body of a pair and for the second.
    weights: Vec<[Pack; 2]>,
    body_count: usize,
    /// The rows for each body in a table of inputs.
    terms: usize,
    /// Where the loop's memory starts. It holds each body's sum of forces, and that which no body feels, for two orders. Then
    /// come a table for every four inputs, and the blocks.
    first_row: Row,
    first_block: Row,
    block_rows: usize,
}

impl PairLoop {
    /// A loop in the memory from `first_row` on.
    pub fn new(tape: &PairTape, pairs: Arc<[Partners]>, ports: Ports, first_row: Row) -> Self {
        let pack_count = pairs.len().div_ceil(LANES);
        let packs: Vec<Checked> =
            (0..pack_count.div_ceil(pack_count.div_ceil(MOST_PACKS))).map(|pack| tape.for_pack(pack)).collect();
        let block_rows = packs.iter().map(Checked::rows_needed).fold(tape.block_rows(packs.len()), usize::max);
        let body_count = ports.outputs[0].cells.len();
        let terms = ports.last_pass + 2;
        let first_block = first_row + 2 * (body_count + 1) + body_count * terms * ports.inputs.len().div_ceil(LANES);
        let weights = |inputs: &[(Port, [f64; 2])]| {
            [0, 1].map(|side| Pack(std::array::from_fn(|lane| inputs.get(lane).map_or(0.0, |input| input.1[side]))))
        };
        let (kept, weights) = (tape.kept.clone(), ports.inputs.chunks(LANES).map(weights).collect());
        Self { packs, kept, pairs, ports, weights, body_count, terms, first_row, first_block, block_rows }
    }

    pub fn rows_needed(&self) -> usize {
        self.first_block + self.pairs.len().div_ceil(LANES * self.packs.len()) * self.block_rows
    }

    /// The first row of a pair's series. Its lane is the pair's index modulo the lanes.
    #[inline]
    pub fn row(&self, pair: usize, place: Place) -> Row {
        let (block, pack) = self.locate(pair / LANES);
        self.first_block + block + place.row(pack)
    }

    /// The first row of a pack's block among the blocks, and the pack's index within it.
    #[inline(always)]
    fn locate(&self, pack: usize) -> (Row, usize) {
        (pack / self.packs.len() * self.block_rows, pack % self.packs.len())
    }

    /// Fills in the constants of each block, in fresh, zeroed memory.
    pub fn initialise(&self, rows: &mut [Pack]) {
        rows[self.first_block..self.rows_needed()]
            .chunks_mut(self.block_rows)
            .for_each(|block| memory::initialise(block, LANES));
    }

    /// Runs every pass of the loop and of the system's `own` tape.
    pub(super) fn expand(&self, own: &Checked, rows: &mut [Pack], cpu: Cpu) {
        let (end, stride) = (self.ports.last_pass.max(own.last_pass()) + 1, 1 + usize::from(self.ports.inputs_lead));
        for orders in (0..end).step_by(stride).map(|first| first..end.min(first + stride)) {
            if orders.len() > 1 {
                // This pass runs early, only to get the next term of the positions. It runs again below, once the
                // forces are known, which overwrites all else that it computes.
                own.run_pass(rows, cpu, orders.start);
            }
            let (outside, rest) = rows.split_at_mut(self.first_row);
            let (tables, blocks) = rest.split_at_mut(self.first_block - self.first_row);
            let (sums, inputs) = tables.split_at_mut(2 * (self.body_count + 1));
            sums.fill(Pack::default());
            self.fill_tables(outside, orders.clone(), inputs);
            cpu.run(Round { pair_loop: self, cpu, orders: orders.clone(), inputs, sums, blocks });
            for (order, sums) in orders.zip([self.first_row, self.first_row + self.body_count + 1]) {
                for (lane, port) in self.ports.outputs.iter().enumerate() {
                    for (body, cell) in port.cells.iter().enumerate() {
                        rows[cell.row() + order].0[cell.lane()] = rows[sums + body].0[lane];
                    }
                }
                own.run_pass(rows, cpu, order);
            }
        }
    }

    /// Goes body by body, so that the memory of each is visited once.
    fn fill_tables(&self, outside: &[Pack], orders: Range<usize>, tables: &mut [Pack]) {
        for (table, ports) in tables.chunks_mut(self.body_count * self.terms).zip(self.ports.inputs.chunks(LANES)) {
            for (body, terms) in table.chunks_mut(self.terms).enumerate() {
                for (lane, cell) in ports.iter().map(|(port, _)| port.cells[body]).enumerate() {
                    orders.clone().for_each(|order| terms[order].0[lane] = outside[cell.row() + order].0[cell.lane()]);
                }
            }
        }
    }

    /// Asks for the first `count` terms of the body that a pair is listed under, if the pack before has not got to it.
    #[inline(always)]
    fn prefetch_inputs(&self, tables: &[Pack], pair: usize, count: usize) {
        let Some(coming) = self.pairs.get(pair) else { return };
        let body = coming.bodies[usize::from(coming.receivers[0] != coming.bodies[0])];
        if !self.pairs[pair - LANES].bodies.contains(&body) {
            for table in 0..self.weights.len() {
                prefetch(&tables[(table * self.body_count + body as usize) * self.terms..][..count]);
            }
        }
    }

    /// Writes the first `count` terms of each input, for one pack.
    #[inline(always)]
    fn gather<V: Vector>(&self, tables: &[Pack], pairs: &[Partners], count: usize, block: &mut [Pack], pack: usize) {
        for (table, (ports, weights)) in self.ports.inputs.chunks(LANES).zip(&self.weights).enumerate() {
            let (first_weights, second_weights) = (V::load(&weights[0]), V::load(&weights[1]));
            let series = |lane: usize, side: usize| {
                let body = pairs[lane.min(pairs.len() - 1)].bodies[side] as usize;
                &tables[(table * self.body_count + body) * self.terms..][..count]
            };
            let firsts = [series(0, 0), series(1, 0), series(2, 0), series(3, 0)];
            let seconds = [series(0, 1), series(1, 1), series(2, 1), series(3, 1)];
            // With fewer than four inputs, the spare lanes are sent to the row of the last input. They are written
            // first, so that input overwrites them, and the loop needs no branch.
            let row = |lane: usize| ports[lane.min(ports.len() - 1)].0.place.row(pack);
            let rows = [row(0), row(1), row(2), row(3)];
            for order in 0..count {
                let mut values = [V::splat(0.0); LANES];
                for lane in 0..LANES {
                    let second = second_weights * V::load(&seconds[lane][order]);
                    values[lane] = first_weights.mul_add(V::load(&firsts[lane][order]), second);
                }
                let values = V::transpose(values);
                for lane in (0..LANES).rev() {
                    block[rows[lane] + order] = values[lane].pack();
                }
            }
        }
    }
}

struct Round<'a> {
    pair_loop: &'a PairLoop,
    cpu: Cpu,
    orders: Range<usize>,
    inputs: &'a [Pack],
    sums: &'a mut [Pack],
    blocks: &'a mut [Pack],
}

impl Kernel for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self { pair_loop, cpu, orders, inputs, sums, blocks } = self;
        let PairLoop { packs, kept, ports, body_count, block_rows, .. } = pair_loop;
        for (index, pairs) in pair_loop.pairs.chunks(LANES).enumerate() {
            let (block, pack) = pair_loop.locate(index + PACKS_AHEAD);
            for &(place, need) in kept {
                let rows = block + place.row(pack)
                    ..block + place.row(pack) + if need == Need::AllTerms { orders.end } else { 1 };
                blocks.get(rows).into_iter().for_each(prefetch);
            }
            pair_loop.prefetch_inputs(inputs, (index + PACKS_AHEAD + 1) * LANES - 1, orders.end);
            let (block, pack) = pair_loop.locate(index);
            let block = &mut blocks[block..][..*block_rows];
            pair_loop.gather::<V>(inputs, pairs, orders.end, block, pack);
            for (order, first_sum) in orders.clone().zip([0, body_count + 1]) {
                packs[pack].run_pass(block, cpu, order);
                let mut forces = [V::splat(0.0); LANES];
                for (force, port) in forces.iter_mut().zip(&ports.outputs) {
                    *force = V::load(&block[port.place.row(pack) + order]);
                }
                for (force, pair) in V::transpose(forces).into_iter().zip(pairs) {
                    let [a, b] = pair.receivers.map(|body| first_sum + body as usize);
                    sums[a] = (V::load(&sums[a]) + force).pack();
                    sums[b] = (V::load(&sums[b]) - force).pack();
                }
            }
        }
    }
}
