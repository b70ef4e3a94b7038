//! Switching functions become latches.
//!
//! A comparison of quantities that move is replaced by a test of a latch: an input that holds the side, -1, 0 or 1,
//! of their difference. The expression is then smooth for as long as the latches stay, and the event engine watches
//! each difference. Changing branch only changes an input.

mod activity;
mod normal_form;
mod stairs;

use std::f64::consts::{FRAC_PI_2, PI};

use rustc_hash::FxHashMap;

pub(super) use self::activity::activities;
pub(super) use self::normal_form::{NormalForm, normal_form, replace_multiples, zero_multiples};
use self::stairs::{Knots, Stairs};
use crate::expr::{Graph, Id, Lookup, Node, Operation, Program};
use crate::model::ModeSlot;
use crate::numeric::Function;

/// A switch whose function jumps at more switches than this is not split, since each triples the cases.
const MOST_JUMPS: usize = 3;

#[derive(Debug)]
pub(crate) struct Switch {
    /// The input that holds the side of `function`.
    pub latch: ModeSlot,
    /// The input that is 1 while the motion slides along the switch.
    pub sliding: ModeSlot,
    /// For `floor(x)`, the input that holds the whole number near `x`. The function is `x` minus that number. For a table,
    /// it holds the number of a knot.
    pub centre: Option<ModeSlot>,
    pub knots: Option<Knots>,
    /// Not if it is a knot, or if only `becomes` conditions and outputs read it.
    pub is_logged: bool,
    /// The events whose `becomes` conditions read it.
    pub triggers: Vec<usize>,
    pub function: Id,
    /// True unless the switch lies in a branch that is not taken.
    pub active: Id,
    /// Whether a branch may be undefined on the wrong side, so that the state must be clear of it before it changes.
    pub guards_singularity: bool,
    /// If it is one case of a function that jumps at other switches: that whole function, and its side.
    pub whole: Option<[Id; 2]>,
    /// Whether an `==` reads it, so that zero has a branch of its own.
    pub has_equality: bool,
    /// What the user wrote, for messages: the function, or the `floor`, table or `atan2` that the switch is part of.
    pub written: Id,
    /// Whether its function jumps at other switches, and could not be split into cases.
    pub jumps: bool,
    /// `function`, then `active`, and for a table its argument.
    pub program: Program,
}

/// How a node changes during a run.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Variation {
    /// Only when a param or a discrete state is set.
    Fixed,
    /// When a latch changes.
    Latched,
    Moving,
}

pub(super) struct Latcher {
    /// For each input. New latches are added at the end.
    pub inputs: Vec<Variation>,
    /// The input that is the time.
    time: usize,
    nodes: Vec<Variation>,
    /// The latches at which a node jumps, for those that do. One more than `MOST_JUMPS` stands for any more.
    jumps: FxHashMap<Id, Vec<usize>>,
    pub switches: Vec<Switch>,
    /// Each switch by its function's normal form, with the sign of the function's leading term.
    known: FxHashMap<NormalForm, (usize, f64)>,
    stairs: FxHashMap<(Operation, Id, Id), Id>,
    /// What is being latched, as the user wrote it.
    written: Id,
}

impl Latcher {
    pub fn new(inputs: Vec<Variation>, time: usize) -> Self {
        Self {
            inputs,
            time,
            nodes: Vec::new(),
            jumps: FxHashMap::default(),
            switches: Vec::new(),
            known: FxHashMap::default(),
            stairs: FxHashMap::default(),
            written: Id::ZERO,
        }
    }

    pub fn new_input(&mut self) -> ModeSlot {
        self.inputs.push(Variation::Latched);
        ModeSlot(self.inputs.len() - 1)
    }

    fn variation(&mut self, graph: &Graph, id: Id) -> Variation {
        for (new, node) in graph.nodes_from(self.nodes.len()) {
            self.inherit_jumps(new, node.operands());
            let of_operands = node.operands().iter().map(|operand| self.nodes[operand.index()]);
            self.nodes.push(match node {
                Node::Input(index) => self.inputs.get(index as usize).copied().unwrap_or(Variation::Moving),
                _ => of_operands.fold(Variation::Fixed, |a, b| if b > a { b } else { a }),
            });
        }
        self.nodes[id.index()]
    }

    /// Whether an input is the latch of a switch that depends on a state that moves, and not just on the time.
    fn can_slide(&self, graph: &Graph, input: usize) -> bool {
        let Ok(index) = self.switches.binary_search_by_key(&input, |switch| switch.latch.0) else { return false };
        let is_state = |input: usize| input != self.time && self.inputs[input] == Variation::Moving;
        graph.inputs_of(self.switches[index].function).any(is_state)
    }

    fn inherit_jumps(&mut self, id: Id, operands: &[Id]) {
        if !self.jumps.is_empty() {
            let inherited = operands.iter().filter_map(|operand| self.jumps.get(operand)).flatten().copied().collect();
            self.note_jumps(id, inherited);
        }
    }

    fn note_jumps(&mut self, id: Id, mut latches: Vec<usize>) {
        latches.sort_unstable();
        latches.dedup();
        latches.truncate(MOST_JUMPS + 1);
        if !latches.is_empty() {
            self.jumps.insert(id, latches);
        }
    }

    /// The roots with every switch of a moving quantity latched.
    pub fn latch(&mut self, graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
        use Operation::*;
        let mut originals = graph.cone(roots).into_iter();
        graph.rewrite(roots, |graph, node| match (node, originals.next()?) {
            (
                Node::Apply(
                    operation @ (Less | AtMost | Equal | Sign | Abs | Min | Max | Floor | Round | Atan2
                    | Table(Lookup::Piece)),
                    [a, b, _],
                ),
                original,
            ) if [a, b].iter().any(|&operand| self.variation(graph, operand) == Variation::Moving) => {
                self.written = match graph.node(original) {
                    Node::Apply(Floor | Round | Atan2 | Table(_), _) | Node::Number(_) | Node::Input(_) => original,
                    Node::Apply(_, [a, b, _]) if graph.value(a).is_some() => graph.sub(b, a),
                    Node::Apply(_, [a, b, _]) => graph.sub(a, b),
                };
                let latched = self.replace(graph, operation, a, b);
                if matches!(operation, Less | AtMost | Equal | Sign | Floor | Round)
                    || operation == Table(Lookup::Piece) && graph.table(a).jumps
                {
                    self.variation(graph, latched);
                    self.note_jumps(
                        latched,
                        graph.inputs_of(latched).filter(|&input| self.can_slide(graph, input)).collect(),
                    );
                }
                Some(latched)
            }
            // Not a switch, but this is where it is known what moves: the series of a power needs a fixed exponent.
            (Node::Apply(Pow, [base, exponent, _]), _) if self.variation(graph, exponent) == Variation::Moving => {
                let logarithm = graph.call(Function::Log, base);
                let product = graph.mul(exponent, logarithm);
                Some(graph.call(Function::Exp, product))
            }
            (Node::Apply(Hypot, [a, b, _]), _)
                if [a, b].iter().any(|&it| self.variation(graph, it) == Variation::Moving) =>
            {
                let square = graph.mul(a, a);
                let sum = graph.add_product(square, b, b);
                Some(graph.call(Function::Sqrt, sum))
            }
            _ => None,
        })
    }

    fn replace(&mut self, graph: &mut Graph, operation: Operation, a: Id, b: Id) -> Id {
        use Operation::*;
        match operation {
            Floor | Round | Table(_) => self.stair(graph, operation, a, b),
            Atan2 => self.angle(graph, a, b),
            Abs => {
                let (is_negative, minus_one) = (self.replace(graph, Less, a, Id::ZERO), graph.number(-1.0));
                let factor = graph.select(is_negative, minus_one, Id::ONE);
                graph.mul(factor, a)
            }
            Min | Max => {
                let is_less = self.replace(graph, Less, a, b);
                if operation == Min { graph.select(is_less, a, b) } else { graph.select(is_less, b, a) }
            }
            _ => {
                let difference = graph.sub(a, b);
                let side = self.side_of(graph, difference);
                if operation == Sign { side } else { graph.apply(operation, &[side, Id::ZERO]) }
            }
        }
    }

    /// The sign of a function, from a latch. All multiples of one function share a latch, and so slide together.
    fn side_of(&mut self, graph: &mut Graph, mut function: Id) -> Id {
        if self.variation(graph, function) != Variation::Moving {
            return graph.apply(Operation::Sign, &[function]);
        }
        if let Some(latches) = self.jumps.get(&function).filter(|latches| latches.len() <= MOST_JUMPS) {
            let (latch, first_case) = (latches[0], self.switches.len());
            let side = self.side_by_cases(graph, function, latch);
            self.switches[first_case..].iter_mut().for_each(|case| case.whole = Some([function, side]));
            return side;
        }
        let mut orientation = Id::ONE;
        while let Some((factor, rest)) = self.fixed_factor(graph, function) {
            let sign = graph.apply(Operation::Sign, &[factor]);
            (orientation, function) = (graph.mul(orientation, sign), rest);
        }
        let (form, leading) = normal_form(graph, function);
        let leading_sign = leading.signum();
        let next = (self.switches.len(), leading_sign);
        let (index, first_sign) = *self.known.entry(form).or_insert(next);
        if index == self.switches.len() {
            self.add_switch(graph, function, None);
        }
        let (latch, flip) = (graph.input(self.switches[index].latch.0), graph.number(leading_sign * first_sign));
        let orientation = graph.mul(orientation, flip);
        graph.mul(orientation, latch)
    }

    /// A function that jumps at another switch, as in `min(2 * sign(x) + t, 1)`, may have a different sign on each
    /// side of that. A slide needs both at once, so each side gets a switch of its own.
    fn side_by_cases(&mut self, graph: &mut Graph, function: Id, latch: usize) -> Id {
        let [below, on, above] = [-1.0, 0.0, 1.0].map(|side| {
            let side = graph.number(side);
            let case = graph.substitute(&[function], |input| (input == latch).then_some(side))[0];
            self.side_of(graph, case)
        });
        let latch = graph.input(latch);
        let [is_below, is_above] =
            [[latch, Id::ZERO], [Id::ZERO, latch]].map(|sides| graph.apply(Operation::Less, &sides));
        let not_below = graph.select(is_above, above, on);
        graph.select(is_below, below, not_below)
    }

    fn fixed_factor(&mut self, graph: &mut Graph, function: Id) -> Option<(Id, Id)> {
        match graph.node(function) {
            Node::Apply(Operation::Neg, [a, ..]) => Some((graph.number(-1.0), a)),
            Node::Apply(Operation::Mul, [a, b, _]) if self.variation(graph, a) == Variation::Fixed => Some((a, b)),
            Node::Apply(Operation::Mul | Operation::Div, [a, b, _]) if self.variation(graph, b) == Variation::Fixed => {
                Some((b, a))
            }
            _ => None,
        }
    }

    /// Returns the latch's node. It is made after the function's, which [`activities`] relies on.
    fn add_switch(&mut self, graph: &mut Graph, function: Id, centre: Option<ModeSlot>) -> Id {
        let (latch, sliding) = (self.new_input(), self.new_input());
        self.variation(graph, function);
        let program = Program::default();
        self.switches.push(Switch {
            latch,
            sliding,
            centre,
            knots: None,
            is_logged: false,
            triggers: Vec::new(),
            function,
            active: Id::ONE,
            guards_singularity: false,
            whole: None,
            has_equality: false,
            written: self.written,
            jumps: self.jumps.contains_key(&function),
            program,
        });
        graph.input(latch.0)
    }

    fn stair(&mut self, graph: &mut Graph, operation: Operation, a: Id, b: Id) -> Id {
        if let Some(&stair) = self.stairs.get(&(operation, a, b)) {
            return stair;
        }
        let (centre, index) = (self.new_input(), self.switches.len());
        let stairs = Stairs { operation, operands: [a, b], centre: graph.input(centre.0) };
        let function = stairs.function(graph);
        let side = self.add_switch(graph, function, Some(centre));
        self.switches[index].knots = stairs.knots(graph, side);
        *self.stairs.entry((operation, a, b)).or_insert(stairs.value(graph, side))
    }

    /// `atan2` as an arctangent of the smaller ratio, which is smooth in each quarter of the plane.
    fn angle(&mut self, graph: &mut Graph, y: Id, x: Id) -> Id {
        let minus_x = graph.neg(x);
        let [below_diagonal, below_antidiagonal, below_axis] =
            [x, minus_x, Id::ZERO].map(|line| self.replace(graph, Operation::Less, y, line));
        let [flat, steep] = [(y, x), (x, y)].map(|(numerator, denominator)| {
            let ratio = graph.div(numerator, denominator);
            graph.call(Function::Atan, ratio)
        });
        let [pi, minus_pi, north, south] = [PI, -PI, FRAC_PI_2, -FRAC_PI_2].map(|angle| graph.number(angle));
        let west = graph.select(below_axis, minus_pi, pi);
        let (west, north, south) = (graph.add(west, flat), graph.sub(north, steep), graph.sub(south, steep));
        let (lower, upper) =
            (graph.select(below_antidiagonal, south, flat), graph.select(below_antidiagonal, west, north));
        graph.select(below_diagonal, lower, upper)
    }

    /// Completes the switches. Each root comes with the condition under which it is in use.
    pub fn finish(&mut self, graph: &mut Graph, roots: &[(Id, Id)]) {
        if self.switches.is_empty() {
            return;
        }
        let functions: FxHashMap<Id, Id> = self.switches.iter().map(|s| (graph.input(s.latch.0), s.function)).collect();
        let active = activities(graph, roots, &functions);
        let (mut singular, mut denominators, mut equalities): (Vec<Id>, Vec<Id>, Vec<Id>) = Default::default();
        for (&id, &condition) in &active {
            match graph.node(id) {
                Node::Apply(Operation::Call(function), _) if function.is_smooth_everywhere() => {}
                Node::Apply(Operation::Call(_) | Operation::Pow, [argument, ..]) => {
                    singular.extend([argument, condition])
                }
                Node::Apply(Operation::Div, [_, denominator, _]) => denominators.push(denominator),
                Node::Apply(Operation::Equal, _) => equalities.push(id),
                _ => {}
            }
        }
        let (near_singularity, equated) = (graph.cone(&singular), graph.cone(&equalities));
        let factors = graph.cone(&denominators);
        for &factor in &factors {
            if let Some(&(index, _)) = self.known.get(&normal_form(graph, factor).0) {
                self.switches[index].guards_singularity = true;
            }
        }
        for switch in &mut self.switches {
            let latch = graph.input(switch.latch.0);
            switch.active = *active.get(&latch).unwrap_or(&Id::ZERO);
            switch.guards_singularity |= near_singularity.binary_search(&latch).is_ok();
            switch.guards_singularity |= switch.whole.is_some_and(|[whole, _]| factors.binary_search(&whole).is_ok());
            switch.has_equality = equated.binary_search(&latch).is_ok();
            let argument = switch.knots.as_ref().map_or(Id::ZERO, |knots| knots.argument);
            switch.program = Program::differentiable(graph, &[switch.function, switch.active, argument]);
        }
    }
}
