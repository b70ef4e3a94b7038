//! The formulas of a model's outputs, in a form that outlives the model.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::expr::{Graph, Id, Node, Operation, Piecewise, Program, Registers};
use crate::model::Slots;

/// Their inputs are the states, the time, the results of earlier formulas, and then some *constants*: the params and the
/// flags of the mode that they read.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Formulas {
    written: Written,
    program: Program,
}

#[derive(Debug, Serialize, Deserialize)]
struct Written {
    /// Each after its operands.
    terms: Vec<Term>,
    /// The term of each output.
    results: Vec<usize>,
    tables: Vec<Arc<Piecewise>>,
    constants: Vec<Constant>,
}

/// What a constant is, as far as derivatives care.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Constant {
    /// By its index.
    Param(usize),
    /// 0 where a switch is on zero, and the formulas take its function to be exactly that.
    OffZero,
    Mode,
}

impl Constant {
    /// The plain value of a slot.
    pub fn at(slot: usize, slots: Slots) -> Self {
        if slots.params().contains(&slot) { Self::Param(slot - slots.param(0)) } else { Self::Mode }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Term {
    /// As text, since JSON has no infinity.
    Number(String),
    Input(u32),
    Table(usize),
    Apply(Operation, Vec<usize>),
}

impl Formulas {
    /// Copies some roots out of a graph. `input` renumbers the inputs.
    pub fn new(graph: &Graph, roots: &[Id], mut input: impl FnMut(usize) -> usize) -> Self {
        let (mut terms, mut tables, mut places) = (Vec::new(), Vec::new(), FxHashMap::<Id, usize>::default());
        for id in graph.cone(roots) {
            let term = match graph.node(id) {
                Node::Number(bits) => Term::Number(format!("{:?}", f64::from_bits(bits))),
                Node::Input(slot) => Term::Input(input(slot as usize) as u32),
                node @ Node::Apply(operation, [first, ..]) => {
                    let mut operands: Vec<usize> = node.operands().iter().map(|operand| places[operand]).collect();
                    if let Operation::Table(_) = operation {
                        let table = graph.table(first);
                        let place = tables.iter().position(|known| Arc::ptr_eq(known, table)).unwrap_or(tables.len());
                        tables.extend((place == tables.len()).then(|| Arc::clone(table)));
                        operands[0] = terms.len();
                        terms.push(Term::Table(place));
                    }
                    Term::Apply(operation, operands)
                }
            };
            places.insert(id, terms.len());
            terms.push(term);
        }
        let results = roots.iter().map(|root| places[root]).collect();
        let written = Written { terms, results, tables, constants: Vec::new() };
        Self::try_from(written).expect("a graph is written in order")
    }

    /// Says what each constant is.
    pub fn with_constants(mut self, constants: Vec<Constant>) -> Self {
        self.written.constants = constants;
        self
    }
}

impl Serialize for Formulas {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl TryFrom<Written> for Formulas {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let (mut graph, mut ids) = (Graph::new(), Vec::<Id>::new());
        let nodes =
            |places: &[usize], ids: &[Id]| places.iter().map(|&it| ids.get(it).copied()).collect::<Option<Vec<_>>>();
        let mut program = || {
            for term in &written.terms {
                ids.push(match term {
                    Term::Number(text) => graph.number(text.parse().ok()?),
                    &Term::Input(input) => graph.input(input as usize),
                    &Term::Table(place) => graph.add_table(written.tables.get(place).filter(|it| it.is_whole())?),
                    Term::Apply(operation, places) => {
                        graph.apply(*operation, &nodes(places, &ids).filter(|it| it.len() == operation.arity())?)
                    }
                });
            }
            Some(Program::differentiable(&mut graph, &nodes(&written.results, &ids)?))
        };
        Ok(Self { program: program().ok_or("the formulas of the outputs are damaged")?, written })
    }
}

/// Formulas, with the constants that held over some stretch of a run.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub formulas: Arc<Formulas>,
    pub constants: Vec<f64>,
}

impl PartialEq for Stage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.formulas, &other.formulas) && self.constants == other.constants
    }
}

/// How the outputs follow from the state. The results of one stage, such as contact forces, are inputs of the next.
#[derive(Debug, PartialEq)]
pub(crate) struct Readout(pub Vec<Stage>);

impl Readout {
    pub fn values(&self, state: &[f64], time: f64) -> Vec<f64> {
        self.0.iter().fold(Vec::new(), |earlier, Stage { formulas, constants }| {
            let inputs = [state, &[time], &earlier, constants].concat();
            formulas.program.run(&inputs, &mut Registers::default()).outputs().collect()
        })
    }

    /// The derivatives of the outputs, from those of the states followed by that of the time, and by a `param` if any.
    pub fn derivatives(&self, state: &[f64], time: f64, rates: &[f64], param: Option<usize>) -> Vec<f64> {
        let stage = |[earlier, earlier_rates]: [Vec<f64>; 2], Stage { formulas, constants }: &Stage| {
            let kinds = || formulas.written.constants.iter();
            // A function that is on zero need not stay there as an input changes.
            let constants =
                constants.iter().zip(kinds()).map(|it| if *it.1 == Constant::OffZero { 1.0 } else { *it.0 });
            let seeds = kinds().map(|&kind| f64::from(Some(kind) == param.map(Constant::Param)));
            let inputs = [state, &[time], &earlier, &Vec::from_iter(constants)].concat();
            let (rates, mut registers) =
                ([rates, &earlier_rates, &Vec::from_iter(seeds)].concat(), Registers::default());
            let mut evaluation = formulas.program.run(&inputs, &mut registers);
            [evaluation.outputs().collect(), evaluation.push_forward(|input| rates[input]).collect()]
        };
        let [_, derivatives] = self.0.iter().fold(Default::default(), stage);
        derivatives
    }

    /// The number of outputs, if every stage has the inputs that it reads.
    pub fn count(&self, states: usize) -> Option<usize> {
        self.0.iter().try_fold(0, |earlier, Stage { formulas, constants }| {
            let has_inputs = formulas.program.inputs().all(|input| input < states + 1 + earlier + constants.len());
            (has_inputs && constants.len() == formulas.written.constants.len())
                .then_some(formulas.written.results.len())
        })
    }
}
