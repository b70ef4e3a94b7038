//! The equations as operations on Taylor series, each with its degree in time.
//!
//! Whatever is constant over a step stays in the graph, and enters only as a factor or a term of a sum. Chains of
//! additions become one sum, in the order written, and constant factors move out of products and into sums.

use rustc_hash::FxHashMap;

use super::dependencies::Dependencies;
use crate::expr::{Graph, Id, Node, Operation};
use crate::numeric::{Function, RESOLVED_FACTORS};
use crate::tape::Power;

/// The degree of a series that is not known to be a polynomial.
pub(super) const UNBOUNDED: usize = usize::MAX;

/// A constant times a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scaled {
    pub factor: Id,
    pub series: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Series {
    /// A state or the time, with the terms of its rate.
    State {
        input: usize,
        rate: Vec<Scaled>,
    },
    Constant(Id),
    Sum(Vec<Scaled>),
    Product(usize, usize),
    Quotient(usize, usize),
    Power {
        base: usize,
        exponent: Id,
        kind: Power,
    },
    /// A function, with its derivative by its argument.
    Chain {
        function: Function,
        argument: usize,
        slope: Scaled,
    },
    Select {
        condition: Id,
        then: usize,
        otherwise: usize,
    },
}

impl Series {
    /// The series that this one needs at its own order.
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = usize> {
        let (terms, pair): (&[Scaled], _) = match *self {
            Self::State { .. } | Self::Constant(_) => (&[], [None, None]),
            Self::Sum(ref terms) => (terms, [None, None]),
            Self::Product(a, b) | Self::Quotient(a, b) | Self::Select { then: a, otherwise: b, .. } => {
                (&[], [Some(a), Some(b)])
            }
            Self::Power { base: a, .. } | Self::Chain { argument: a, .. } => (&[], [Some(a), None]),
        };
        terms.iter().map(|term| term.series).chain(pair.into_iter().flatten())
    }

    /// The series that it needs at lower orders only.
    pub fn earlier_operands(&self) -> impl Iterator<Item = usize> {
        let terms = match self {
            Self::State { rate, .. } => &rate[..],
            Self::Chain { slope, .. } => std::slice::from_ref(slope),
            _ => &[],
        };
        terms.iter().map(|term| term.series)
    }
}

pub(super) struct Network {
    /// Operands come before their users.
    pub series: Vec<Series>,
    pub degrees: Vec<usize>,
    pub watches: Vec<usize>,
    /// The node with the derivative of each function's node.
    pub slopes: FxHashMap<Id, Id>,
    /// The series that can be negligible at the start of a step and large within it, each with a node that it is for.
    pub nonlinear: Vec<(usize, Id)>,
}

impl Network {
    /// Polynomials of degree `order - 1` or more count as unbounded, which leaves two terms to control the step by.
    pub fn new(graph: &mut Graph, rates: &[Id], watches: &[Id], order: usize) -> Self {
        let rate_of =
            |input: usize| *rates.get(input).unwrap_or(if input == rates.len() { &Id::ONE } else { &Id::ZERO });
        let mut builder = Builder::default();
        let (cone, slopes) = builder.survey(graph, [rates, watches].concat(), |input| rate_of(input) != Id::ZERO);
        builder.reserve(cone.len());
        // States come first, in their declared order, which tends to line positions up with their velocities.
        let uses_time = builder.uses.get(graph.input(rates.len()).index()).is_some_and(|&uses| uses > 0);
        for input in (0..rates.len() + usize::from(uses_time)).filter(|&input| rate_of(input) != Id::ZERO) {
            let series = builder.add(Series::State { input, rate: Vec::new() });
            builder.forms.insert(graph.input(input), vec![Scaled { factor: Id::ONE, series }]);
        }
        let (mut chains, mut nonlinear) = (Vec::new(), Vec::new());
        for id in cone {
            if let Node::Apply(operation, operands) = graph.node(id) {
                let form = builder.translate(graph, operation, operands);
                chains.extend(slopes.get(&id).map(|&slope| (form[0].series, slope)));
                nonlinear.extend((form.len() == 1).then_some((form[0].series, id)));
                builder.forms.insert(id, form);
            }
        }
        for (chain, slope_node) in chains {
            let scaled = builder.scaled(slope_node);
            if let Series::Chain { slope, .. } = &mut builder.series[chain] {
                *slope = scaled;
            }
        }
        let watches = watches.iter().map(|&watch| builder.plain(watch)).collect();
        for index in 0..builder.series.len() {
            if let Series::State { input, .. } = builder.series[index] {
                builder.series[index] = Series::State { input, rate: builder.terms(rate_of(input)) };
            }
        }
        let (degrees, is_nonlinear) = (degrees(&builder.series, order - 1), strongly_nonlinear(&builder.series));
        nonlinear.retain(|&(series, _)| is_nonlinear[series] && degrees[series] == UNBOUNDED);
        Self { degrees, series: builder.series, watches, slopes, nonlinear }
    }
}

/// Whether each series can grow by orders of magnitude while its operands change but little.
fn strongly_nonlinear(series: &[Series]) -> Vec<bool> {
    let mut factors: Vec<usize> = Vec::with_capacity(series.len());
    let classify = |series: &Series| {
        let (count, is_nonlinear) = match *series {
            Series::Product(a, b) => {
                let count = factors[a].saturating_add(factors[b]);
                (count, count > RESOLVED_FACTORS)
            }
            // A wave is never far below its peak for long.
            Series::Chain { function: Function::Sin | Function::Cos, .. } => (1, false),
            Series::Quotient(..) | Series::Power { .. } | Series::Chain { .. } => (1, true),
            _ => (series.operands().map(|operand| factors[operand]).max().unwrap_or(1), false),
        };
        factors.push(count);
        is_nonlinear
    };
    series.iter().map(classify).collect()
}

#[derive(Default)]
struct Builder {
    series: Vec<Series>,
    known: FxHashMap<Series, usize>,
    /// Each node that moves, as the terms of a sum.
    forms: FxHashMap<Id, Vec<Scaled>>,
    uses: Vec<u32>,
}

impl Builder {
    /// Finds the moving nodes that the roots need, and the derivative of each function among them, and counts uses.
    fn survey(
        &mut self,
        graph: &mut Graph,
        mut roots: Vec<Id>,
        is_moving: impl Fn(usize) -> bool,
    ) -> (Vec<Id>, FxHashMap<Id, Id>) {
        let mut slopes: FxHashMap<Id, Id> = FxHashMap::default();
        loop {
            let mut cone = graph.cone(&roots);
            let mut moves = vec![false; graph.nodes().len()];
            cone.retain(|&id| {
                moves[id.index()] = match graph.node(id) {
                    Node::Input(input) => is_moving(input as usize),
                    node => node.operands().iter().any(|operand| moves[operand.index()]),
                };
                moves[id.index()]
            });
            let known_roots = roots.len();
            for &id in &cone {
                let slope = match graph.node(id) {
                    _ if slopes.contains_key(&id) => continue,
                    Node::Apply(Operation::Call(Function::Sqrt | Function::Cbrt), _) => continue,
                    Node::Apply(Operation::Call(function), [x, ..]) => graph.slope(function, x, id),
                    _ => continue,
                };
                slopes.insert(id, slope);
                roots.push(slope);
            }
            if roots.len() == known_roots {
                self.uses = vec![0; graph.nodes().len()];
                let operands = cone.iter().flat_map(|&id| graph.nodes()[id.index()].operands());
                operands.chain(&roots).for_each(|id| self.uses[id.index()] += 1);
                return (cone, slopes);
            }
        }
    }

    fn reserve(&mut self, nodes: usize) {
        self.series.reserve(nodes);
        self.known.reserve(nodes);
        self.forms.reserve(nodes);
    }

    fn add(&mut self, series: Series) -> usize {
        *self.known.entry(series).or_insert_with_key(|series| {
            self.series.push(series.clone());
            self.series.len() - 1
        })
    }

    /// A node as terms that its user may extend.
    fn terms(&mut self, id: Id) -> Vec<Scaled> {
        match self.forms.get_mut(&id) {
            Some(form) if form.len() > 1 && self.uses[id.index()] == 1 => std::mem::take(form),
            _ => vec![self.scaled(id)],
        }
    }

    /// A node as one term.
    fn scaled(&mut self, id: Id) -> Scaled {
        let series = match self.forms.get_mut(&id) {
            Some(form) if form.len() == 1 => return form[0],
            Some(form) => {
                let sum = Series::Sum(std::mem::take(form));
                let series = self.add(sum);
                self.forms.insert(id, vec![Scaled { factor: Id::ONE, series }]);
                series
            }
            None => self.add(Series::Constant(id)),
        };
        Scaled { factor: Id::ONE, series }
    }

    /// A node as a series of its own.
    fn plain(&mut self, id: Id) -> usize {
        match self.scaled(id) {
            Scaled { factor: Id::ONE, series } => series,
            term => self.add(Series::Sum(vec![term])),
        }
    }

    fn translate(&mut self, graph: &mut Graph, operation: Operation, [a, b, c]: [Id; 3]) -> Vec<Scaled> {
        let moves = |id: Id| self.forms.contains_key(&id);
        let (factor, series) = match operation {
            Operation::Add | Operation::Sub => return self.sum(graph, a, b, operation == Operation::Sub),
            Operation::Neg => {
                let Scaled { factor, series } = self.scaled(a);
                return vec![Scaled { factor: graph.neg(factor), series }];
            }
            Operation::Mul if !moves(a) => return self.translate(graph, operation, [b, a, c]),
            Operation::Mul | Operation::Div if !moves(b) => {
                let Scaled { factor, series } = self.scaled(a);
                return vec![Scaled { factor: graph.apply(operation, &[factor, b]), series }];
            }
            Operation::Mul => {
                let (a, b) = (self.scaled(a), self.scaled(b));
                (graph.mul(a.factor, b.factor), Series::Product(a.series, b.series))
            }
            Operation::Div => {
                let numerator = self.scaled(a);
                (numerator.factor, Series::Quotient(numerator.series, self.plain(b)))
            }
            Operation::Pow | Operation::Call(Function::Sqrt | Function::Cbrt) => {
                let (exponent, kind) = match (operation, graph.value(b).map(|exponent| 2.0 * exponent)) {
                    (Operation::Call(Function::Sqrt), _) => (graph.number(0.5), Power::Halves(1)),
                    (Operation::Call(_), _) => (graph.number(1.0 / 3.0), Power::CubeRoot),
                    (_, Some(halves)) if halves.abs() % 2.0 == 1.0 && halves.abs() < 8.0 => {
                        (b, Power::Halves(halves as i8))
                    }
                    _ => (b, Power::General),
                };
                (Id::ONE, Series::Power { base: self.plain(a), exponent, kind })
            }
            Operation::Call(function) => {
                let argument = self.plain(a);
                // The slope may depend on this very series, so it is filled in afterwards.
                (Id::ONE, Series::Chain { function, argument, slope: Scaled { factor: Id::ONE, series: argument } })
            }
            Operation::Select => {
                (Id::ONE, Series::Select { condition: a, then: self.plain(b), otherwise: self.plain(c) })
            }
            _ => unreachable!("latching has removed every {operation:?} of a moving quantity"),
        };
        vec![Scaled { factor, series: self.add(series) }]
    }

    /// Extends the longer side by the other. Swapping the sides of a sum, or negating one, changes no digit.
    fn sum(&mut self, graph: &mut Graph, a: Id, b: Id, subtracts: bool) -> Vec<Scaled> {
        let length = |id: Id| self.forms.get(&id).filter(|_| self.uses[id.index()] == 1).map_or(1, Vec::len);
        let mut negate = |term: &mut Scaled| term.factor = graph.neg(term.factor);
        /// Negating a longer sum term by term could make a deep expression cost the square of its length.
        const LONGEST_NEGATED: usize = 16;
        if length(b) > length(a) && !(subtracts && length(b) > LONGEST_NEGATED) {
            let mut terms = self.terms(b);
            terms.iter_mut().take(if subtracts { LONGEST_NEGATED } else { 0 }).for_each(negate);
            terms.push(self.scaled(a));
            return terms;
        }
        let (mut terms, mut last) = (self.terms(a), self.scaled(b));
        if subtracts {
            negate(&mut last);
        }
        terms.push(last);
        terms
    }
}

/// Resolves degrees from the constants upward. What is never resolved depends on itself, and is unbounded.
fn degrees(series: &[Series], limit: usize) -> Vec<usize> {
    let needs = |index: usize| series[index].operands().chain(series[index].earlier_operands());
    let mut dependencies = Dependencies::new(series.len(), needs);
    let mut degrees = vec![UNBOUNDED; series.len()];
    let mut ready: Vec<usize> = dependencies.sources().collect();
    while let Some(index) = ready.pop() {
        let highest = needs(index).map(|operand| degrees[operand]).max().unwrap_or(0);
        let degree = match series[index] {
            Series::Constant(_) | Series::Sum(_) | Series::Select { .. } => highest,
            Series::State { .. } => highest + 1,
            Series::Product(a, b) => degrees[a] + degrees[b],
            Series::Quotient(..) | Series::Power { .. } | Series::Chain { .. } => UNBOUNDED,
        };
        if degree < limit {
            degrees[index] = degree;
            dependencies.resolve(index, |user| ready.push(user));
        }
    }
    degrees
}
