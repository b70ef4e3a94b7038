//! The series of several runs of one mode, each in a lane of its own.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expansion::Expansion;
use super::nodes::Node;
use super::step_size::{Control, Limits};
use super::survey::Survey;
use crate::numeric::{Batch, Bundle, Cpu, LANES, Layout, Segment};
use crate::tape::{Cell, Row, Spreader};

/// Every pass reads most of the rows, so lanes pay only while those stay in the second-level cache.
const MOST_BYTES: usize = 1 << 19;

/// An expansion, [spread](crate::tape::Spreader) out. Each of its bundles, controls and nodes is one series.
#[derive(Debug)]
pub(crate) struct Spread {
    expansion: Expansion,
    lanes: usize,
    /// Each value that a series starts from, and the first float of that series.
    seeds: Vec<(u32, u32)>,
    /// The constants that differ between runs: where a run keeps each, and its row here.
    constants: Vec<(Cell, Row)>,
    /// The packed series that the method and the engine read.
    exports: Vec<Export>,
}

#[derive(Clone, Copy, Debug)]
struct Export {
    packed: Cell,
    row: Row,
    length: usize,
}

struct Builder<'a> {
    spreader: Spreader<'a>,
    exports: FxHashMap<Cell, Export>,
}

impl Builder<'_> {
    fn series(&mut self, packed: Row, lane: usize) -> Row {
        let (length, packed) = (self.spreader.rows_written(packed), Cell::new(packed, lane));
        let row = self.spreader.series(packed);
        self.exports.insert(packed, Export { packed, row, length });
        row
    }

    fn mask(&mut self, packed: Row, lane: usize) -> Row {
        self.spreader.constant(Cell::new(packed, lane))
    }

    fn bundles(&mut self, packed: &[Bundle]) -> Vec<Bundle> {
        let members = packed.iter().flat_map(|bundle| bundle.lanes().map(move |(lane, _)| (bundle, lane)));
        let alone = |(bundle, lane): (&Bundle, usize)| Bundle {
            first_row: self.series(bundle.first_row, lane),
            degree: bundle.degree,
            members: [bundle.members[lane], None, None, None],
        };
        members.map(alone).collect()
    }
}

impl Spread {
    /// None if runs are better off alone. `cpu` must give the same digits as that of the packed tape.
    pub fn new(packed: &Expansion, cpu: Cpu) -> Option<Self> {
        let mut builder = Builder { spreader: packed.tape.spreader(&packed.literals), exports: FxHashMap::default() };
        let layout =
            Layout { states: builder.bundles(&packed.layout.states), watches: builder.bundles(&packed.layout.watches) };
        let (seeds, polynomials) = (builder.bundles(&packed.seeds), builder.bundles(&packed.polynomials));
        let (mut controls, mut nodes) = (Vec::new(), Vec::new());
        for lane in 0..LANES {
            for control in packed.controls.iter().filter(|control| control.quantities[lane].is_some()) {
                let (row, mask) = (builder.series(control.row, lane), builder.mask(control.mask, lane));
                controls.push(Control::new(row, control.order, mask, [control.quantities[lane]; LANES]));
            }
            nodes.extend(packed.nodes.iter().filter(|node| node.quantities[lane].is_some()).map(|node| Node {
                row: builder.series(node.row, lane),
                mask: builder.mask(node.mask, lane),
                quantities: [node.quantities[lane]; LANES],
                base_row: node.base_row.map(|row| builder.series(row, lane)),
            }));
        }
        let Builder { mut spreader, exports } = builder;
        let instructions = spreader.instructions();
        if spreader.row_count * cpu.lanes() * size_of::<f64>() > MOST_BYTES {
            return None;
        }
        let known: FxHashMap<Cell, f64> = packed.literals.iter().copied().collect();
        let (fixed, constants): (Vec<_>, Vec<_>) = spreader.constants.iter().partition(|it| known.contains_key(&it.0));
        let tape = packed.tape.with_instructions(instructions, cpu);
        let expansion = Expansion {
            row_count: tape.rows_needed().max(spreader.row_count),
            tape,
            layout: Arc::new(layout),
            order: packed.order,
            literals: fixed.into_iter().map(|(cell, row)| (Cell::new(row, 0), known[&cell])).collect(),
            seeds: Vec::new(),
            controls,
            polynomials,
            nodes,
            has_vanishing_powers: packed.has_vanishing_powers,
        };
        let place = |seed: &Bundle| Some((seed.members[0]?, (seed.first_row * cpu.lanes()) as u32));
        let seeds = seeds.iter().filter_map(place).collect();
        Some(Self {
            expansion,
            lanes: cpu.lanes(),
            seeds,
            constants,
            exports: exports.into_values().filter(|it| it.length > 0).collect(),
        })
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }
}

/// The memory in which a [`Spread`] is expanded. Between steps, a lane keeps only the constants of its run.
pub(crate) struct Lanes {
    pub spread: Arc<Spread>,
    memory: Vec<Batch>,
    /// Those of the runs, and those that the tables in the memory are for.
    scales: [Batch; 2],
    pub survey: Survey,
}

impl Lanes {
    pub fn new(spread: Arc<Spread>) -> Self {
        let (expansion, lanes) = (&spread.expansion, spread.lanes());
        let mut memory = vec![Batch::default(); (expansion.row_count * lanes).div_ceil(Batch::POINTS)];
        expansion.tape.initialise_lanes(bytemuck::cast_slice_mut(&mut memory));
        let floats: &mut [f64] = bytemuck::cast_slice_mut(&mut memory);
        expansion.literals.iter().for_each(|&(cell, value)| floats[cell.row() * lanes..][..lanes].fill(value));
        Self { spread, memory, scales: [Batch::splat(1.0), Batch::default()], survey: Survey::default() }
    }

    /// Gives a lane the constants that its run has in its own segment.
    #[inline]
    pub fn load_constants(&mut self, lane: usize, own: &Segment) {
        let floats: &mut [f64] = bytemuck::cast_slice_mut(&mut self.memory);
        for &(cell, row) in &self.spread.constants {
            floats[row * self.spread.lanes + lane] = own.rows[cell.row()].0[cell.lane()];
        }
    }

    /// Gives a lane the start of a step.
    #[inline(always)]
    pub fn load(&mut self, lane: usize, values: &[f64], scale: f64) {
        let floats: &mut [f64] = bytemuck::cast_slice_mut(&mut self.memory);
        for &(input, place) in &self.spread.seeds {
            floats[place as usize + lane] = values[input as usize];
        }
        self.scales[0].0[lane % Batch::POINTS] = scale;
    }

    #[inline(always)]
    pub fn scale(&self, lane: usize) -> f64 {
        self.scales[0].0[lane % Batch::POINTS]
    }

    /// Computes and [surveys](Survey::make) the series in all lanes.
    pub fn expand(&mut self, limits: &Limits, overshoot: f64) {
        let (expansion, rows) = (&self.spread.expansion, bytemuck::cast_slice_mut(&mut self.memory));
        if self.scales[0] != self.scales[1] {
            self.scales[1] = self.scales[0];
            expansion.tape.set_scales(rows, &self.scales[0]);
        }
        expansion.tape.expand(rows);
        self.survey.make::<true>(expansion, rows, limits, overshoot);
    }

    /// Leaves the segment of a run as if that had expanded the series of its lane itself.
    pub fn export(&self, lane: usize, own: &mut Segment) {
        match self.spread.lanes {
            LANES => self.copy_out::<LANES>(lane, own),
            _ => self.copy_out::<{ Batch::POINTS }>(lane, own),
        }
        (own.scale, own.expanded) = (self.scales[0].0[lane], Some(self.survey.log_length(lane)));
    }

    fn copy_out<const WIDTH: usize>(&self, lane: usize, own: &mut Segment) {
        let rows: &[[f64; WIDTH]] = bytemuck::cast_slice(&self.memory).as_chunks().0;
        for &Export { packed, row, length } in &self.spread.exports {
            for (pack, row) in own.rows[packed.row()..][..length].iter_mut().zip(&rows[row..][..length]) {
                pack.0[packed.lane()] = row[lane % WIDTH];
            }
        }
    }
}
