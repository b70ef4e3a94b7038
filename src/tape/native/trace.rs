//! The machine that writes the computation down, as a list of vector operations.

use super::encode::{PASS_BASE, based};
use crate::numeric::LANES;
use crate::tape::recurrence::{self, Machine};
use crate::tape::{Cell, Instruction, Row, Source, ZEROS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Row(Row),
    /// The result of the step with this index.
    Step(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// Brings a row into a register, for several uses.
    Load,
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    IfNegative,
    /// Each lane comes from the lane of the operand that its two bits give. `only` is set if one lane feeds all
    /// those that matter.
    Permute {
        order: u8,
        only: Option<u8>,
    },
    /// Takes the second operand in the lanes whose bits are set.
    Blend(u8),
    Store(Row),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub kind: Kind,
    /// Unused places repeat the first operand.
    pub operands: [Value; 3],
}

#[derive(Default)]
pub(super) struct Tracer {
    pub steps: Vec<Step>,
    /// The pass being traced, if the code is to serve other passes too.
    relative_to: Option<usize>,
    held: Vec<(Row, Value)>,
}

impl Tracer {
    /// A tracer whose code serves other passes too, by addressing rows from [`PASS_BASE`]. That suits only linear
    /// instructions, in which every row is either a constant or one further on in each pass.
    pub fn relative_to(pass: usize) -> Self {
        Self { relative_to: Some(pass), ..Self::default() }
    }

    /// Adds one pass over some instructions, unless that makes more than `most_steps` in all.
    pub fn trace(&mut self, instructions: &[Instruction], pass: usize, most_steps: usize) -> Option<()> {
        instructions.iter().filter(|instruction| pass <= instruction.last_pass).try_for_each(|instruction| {
            recurrence::execute(self, instruction, pass, recurrence::Block::of(instruction, pass));
            (self.steps.len() <= most_steps).then_some(())
        })
    }

    /// The address of a row that is one further on in each pass.
    fn moving(&self, row: Row) -> Row {
        self.relative_to.map_or(row, |pass| based(PASS_BASE, row - pass))
    }

    fn note(&mut self, kind: Kind, operands: [Value; 3]) -> Value {
        self.steps.push(Step { kind, operands });
        Value::Step(self.steps.len() as u32 - 1)
    }

    /// A vector with the lanes `wanted` of one row moved to where the cells are.
    fn arrange(&mut self, row: Row, cells: [Cell; LANES], wanted: u8) -> Value {
        let is_wanted = |lane: &usize| wanted >> lane & 1 == 1;
        let source = |lane: usize| if is_wanted(&lane) { cells[lane].lane() } else { lane };
        if (0..LANES).all(|lane| source(lane) == lane) {
            return Value::Row(row);
        }
        let order = (0..LANES).map(|lane| source(lane) << (2 * lane)).sum::<usize>() as u8;
        let first = source(wanted.trailing_zeros() as usize);
        let only = (0..LANES).filter(is_wanted).all(|lane| source(lane) == first).then_some(first as u8);
        self.note(Kind::Permute { order, only }, [Value::Row(row); 3])
    }
}

impl Machine for Tracer {
    type Value = Value;

    fn load(&mut self, row: Row) -> Value {
        // The rows below `ZEROS` are tables with one row for each pass. Any other row loaded here is a constant.
        Value::Row(if row < ZEROS { self.moving(row) } else { row })
    }

    fn hold(&mut self, row: Row) -> Value {
        self.held.iter().rfind(|held| held.0 == row).map(|held| held.1).unwrap_or_else(|| {
            let value = self.note(Kind::Load, [Value::Row(row); 3]);
            self.held.push((row, value));
            value
        })
    }

    fn release(&mut self) {
        self.held.clear();
    }

    fn gather(&mut self, source: &Source, order: usize) -> Value {
        let (cells, used) = match *source {
            Source::Aligned(row) => return Value::Row(self.moving(row + order)),
            Source::Gathered { cells, used } => (cells, used),
        };
        let lanes_where = |holds: &dyn Fn(usize) -> bool| (0..LANES).map(|lane| u8::from(holds(lane)) << lane).sum();
        let mut missing: u8 = lanes_where(&|lane| used[lane]);
        let mut gathered = None;
        while missing != 0 {
            let row = cells[missing.trailing_zeros() as usize].row();
            let wanted = missing & lanes_where(&|lane| cells[lane].row() == row);
            let part = self.arrange(self.moving(row + order), cells, wanted);
            gathered = Some(gathered.map_or(part, |so_far| self.note(Kind::Blend(wanted), [so_far, part, so_far])));
            missing &= !wanted;
        }
        gathered.unwrap_or(Value::Row(self.moving(cells[0].row() + order)))
    }

    fn store(&mut self, row: Row, value: Value) {
        self.note(Kind::Store(self.moving(row)), [value; 3]);
    }

    fn add(&mut self, a: Value, b: Value) -> Value {
        self.note(Kind::Add, [a, b, a])
    }

    fn sub(&mut self, a: Value, b: Value) -> Value {
        self.note(Kind::Sub, [a, b, a])
    }

    fn mul(&mut self, a: Value, b: Value) -> Value {
        self.note(Kind::Mul, [a, b, a])
    }

    fn div(&mut self, a: Value, b: Value) -> Value {
        self.note(Kind::Div, [a, b, a])
    }

    fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.note(Kind::MulAdd, [a, b, c])
    }

    fn if_negative(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        self.note(Kind::IfNegative, [mask, then, otherwise])
    }
}
