//! Switching functions become latches.
//!
//! A comparison of quantities that move is replaced by a test of a latch: an input that holds the side, -1, 0 or 1,
//! of their difference. The expression is then smooth for as long as the latches stay, and the event engine watches
//! each difference. Changing branch only changes an input.

use std::f64::consts::{FRAC_PI_2, PI};

use rustc_hash::FxHashMap;

use crate::expr::{Graph, Id, Node, Operation, Program};
use crate::numeric::Function;

/// Sums longer than this are not searched for a twin.
const LONGEST_NORMAL_FORM: usize = 64;

#[derive(Debug)]
pub(crate) struct Switch {
    /// The input that holds the side of `function`.
    pub latch: usize,
    /// The input that is 1 while the motion slides along the switch.
    pub sliding: usize,
    /// For `floor(x)`, the input that holds the whole number near `x`. The function is `x` minus that number.
    pub centre: Option<usize>,
    pub function: Id,
    /// True unless the switch lies in a branch that is not taken.
    pub active: Id,
    /// Whether a branch may be undefined on the wrong side, so that the state must be clear of it before it changes.
    pub guards_singularity: bool,
    /// `function`, then `active`.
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
    nodes: Vec<Variation>,
    pub switches: Vec<Switch>,
    /// Each switch by its function's normal form, with the sign of the function's leading term.
    known: FxHashMap<Vec<(Id, u64)>, (usize, f64)>,
    floors: FxHashMap<Id, Id>,
}

impl Latcher {
    pub fn new(inputs: Vec<Variation>) -> Self {
        Self {
            inputs,
            nodes: Vec::new(),
            switches: Vec::new(),
            known: FxHashMap::default(),
            floors: FxHashMap::default(),
        }
    }

    pub fn new_input(&mut self) -> usize {
        self.inputs.push(Variation::Latched);
        self.inputs.len() - 1
    }

    fn variation(&mut self, graph: &Graph, id: Id) -> Variation {
        for node in &graph.nodes()[self.nodes.len()..] {
            let of_operands = node.operands().iter().map(|operand| self.nodes[operand.index()]);
            self.nodes.push(match *node {
                Node::Input(index) => self.inputs[index as usize],
                _ => of_operands.fold(Variation::Fixed, |a, b| if b > a { b } else { a }),
            });
        }
        self.nodes[id.index()]
    }

    /// The roots with every switch of a moving quantity latched.
    pub fn latch(&mut self, graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
        use Operation::*;
        graph.rewrite(roots, |graph, node| match node {
            Node::Apply(operation @ (Less | AtMost | Equal | Sign | Abs | Min | Max | Floor | Atan2), [a, b, _])
                if [a, b].iter().any(|&operand| self.variation(graph, operand) == Variation::Moving) =>
            {
                Some(self.replace(graph, operation, a, b))
            }
            // Not a switch, but this is where it is known what moves: the series of a power needs a fixed exponent.
            Node::Apply(Pow, [base, exponent, _]) if self.variation(graph, exponent) == Variation::Moving => {
                let logarithm = graph.call(Function::Log, base);
                let product = graph.mul(exponent, logarithm);
                Some(graph.call(Function::Exp, product))
            }
            _ => None,
        })
    }

    fn replace(&mut self, graph: &mut Graph, operation: Operation, a: Id, b: Id) -> Id {
        use Operation::*;
        match operation {
            Floor => self.floor(graph, a),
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
        let mut orientation = Id::ONE;
        while let Some((factor, rest)) = self.fixed_factor(graph, function) {
            let sign = graph.apply(Operation::Sign, &[factor]);
            (orientation, function) = (graph.mul(orientation, sign), rest);
        }
        let (form, leading_sign) = normal_form(graph, function);
        let next = (self.switches.len(), leading_sign);
        let (index, first_sign) = *self.known.entry(form).or_insert(next);
        if index == self.switches.len() {
            self.add_switch(graph, function, None);
        }
        let (latch, flip) = (graph.input(self.switches[index].latch), graph.number(leading_sign * first_sign));
        let orientation = graph.mul(orientation, flip);
        graph.mul(orientation, latch)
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
    fn add_switch(&mut self, graph: &mut Graph, function: Id, centre: Option<usize>) -> Id {
        let (latch, sliding) = (self.new_input(), self.new_input());
        let program = Program::default();
        self.switches.push(Switch {
            latch,
            sliding,
            centre,
            function,
            active: Id::ONE,
            guards_singularity: false,
            program,
        });
        graph.input(latch)
    }

    /// Near a whole number `n`, `floor(x)` is `n` or `n - 1` by one ordinary switch, which can also slide.
    fn floor(&mut self, graph: &mut Graph, x: Id) -> Id {
        if let Some(&floor) = self.floors.get(&x) {
            return floor;
        }
        let centre = self.new_input();
        let whole = graph.input(centre);
        let function = graph.sub(x, whole);
        let side = self.add_switch(graph, function, Some(centre));
        let is_below = graph.apply(Operation::Less, &[side, Id::ZERO]);
        *self.floors.entry(x).or_insert(graph.sub(whole, is_below))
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
        let functions: FxHashMap<Id, Id> = self.switches.iter().map(|s| (graph.input(s.latch), s.function)).collect();
        let active = activities(graph, roots, &functions);
        let (mut singular, mut denominators): (Vec<Id>, Vec<Id>) = Default::default();
        for (&id, &condition) in &active {
            match graph.node(id) {
                Node::Apply(Operation::Call(function), _) if function.is_smooth_everywhere() => {}
                Node::Apply(Operation::Call(_) | Operation::Pow, [argument, ..]) => {
                    singular.extend([argument, condition])
                }
                Node::Apply(Operation::Div, [_, denominator, _]) => denominators.push(denominator),
                _ => {}
            }
        }
        let near_singularity = graph.cone(&singular);
        for factor in graph.cone(&denominators) {
            if let Some(&(index, _)) = self.known.get(&normal_form(graph, factor).0) {
                self.switches[index].guards_singularity = true;
            }
        }
        for switch in &mut self.switches {
            let latch = graph.input(switch.latch);
            switch.active = *active.get(&latch).unwrap_or(&Id::ZERO);
            switch.guards_singularity |= near_singularity.binary_search(&latch).is_ok();
            switch.program = Program::differentiable(graph, &[switch.function, switch.active]);
        }
    }
}

/// A function as a sorted sum of terms, scaled so that the first has factor 1, and the sign that it had.
fn normal_form(graph: &Graph, function: Id) -> (Vec<(Id, u64)>, f64) {
    let mut terms: Vec<(Id, f64)> = Vec::new();
    let mut to_visit = vec![(function, 1.0)];
    for _ in 0..LONGEST_NORMAL_FORM {
        let Some((id, factor)) = to_visit.pop() else { break };
        match graph.node(id) {
            Node::Number(bits) => terms.push((Id::ONE, factor * f64::from_bits(bits))),
            Node::Apply(Operation::Add, [a, b, _]) => to_visit.extend([(a, factor), (b, factor)]),
            Node::Apply(Operation::Sub, [a, b, _]) => to_visit.extend([(a, factor), (b, -factor)]),
            Node::Apply(Operation::Neg, [a, ..]) => to_visit.push((a, -factor)),
            Node::Apply(Operation::Mul, [a, b, _]) => match (graph.value(a), graph.value(b)) {
                (Some(number), _) => to_visit.push((b, factor * number)),
                (_, Some(number)) => to_visit.push((a, factor * number)),
                _ => terms.push((id, factor)),
            },
            _ => terms.push((id, factor)),
        }
    }
    terms.extend(to_visit);
    terms.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.abs().total_cmp(&b.1.abs())));
    let leading = terms[0].1;
    (terms.into_iter().map(|(id, factor)| (id, (factor / leading).to_bits())).collect(), leading.signum())
}

/// For each node that the roots use, the condition under which they do. `functions` links a latch to its function.
pub(super) fn activities(graph: &mut Graph, roots: &[(Id, Id)], functions: &FxHashMap<Id, Id>) -> FxHashMap<Id, Id> {
    let all: Vec<Id> = roots.iter().map(|root| root.0).chain(functions.values().copied()).collect();
    let mut active: FxHashMap<Id, Id> = FxHashMap::default();
    fn add_use(graph: &mut Graph, active: &mut FxHashMap<Id, Id>, id: Id, condition: Id) {
        let either = active.entry(id).or_insert(condition);
        if *either != condition {
            *either = graph.select(condition, Id::ONE, *either);
        }
    }
    for &(root, condition) in roots {
        add_use(graph, &mut active, root, condition);
    }
    for id in graph.cone(&all).into_iter().rev() {
        let Some(&condition) = active.get(&id) else { continue };
        let node = graph.node(id);
        if let Node::Apply(Operation::Select, [test, then, otherwise]) = node {
            let fails = graph.select(test, Id::ZERO, Id::ONE);
            for (operand, taken) in [(test, Id::ONE), (then, test), (otherwise, fails)] {
                let both = if taken == Id::ONE { condition } else { graph.select(condition, taken, Id::ZERO) };
                add_use(graph, &mut active, operand, both);
            }
        } else {
            for &operand in node.operands().iter().chain(functions.get(&id)) {
                add_use(graph, &mut active, operand, condition);
            }
        }
    }
    active
}
