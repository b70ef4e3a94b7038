//! Nodes as text, to name switches in logs and errors.

use super::graph::{Graph, Id, Node};
use super::operation::{Lookup, Operation};

/// Deeper operands are shown as `..`. Written out, a graph that shares its nodes can be exponentially long, and five
/// levels show a typical switch, such as `x^2 + y^2 - 1`, in full. Checkpoints store these names and are refused if
/// they differ, so a change here needs a migration.
const DEPTH_SHOWN: usize = 5;

struct Style<'a> {
    input_name: &'a dyn Fn(usize) -> String,
    shows_powers: bool,
}

impl Graph {
    pub fn describe(&self, id: Id, input_name: &dyn Fn(usize) -> String) -> String {
        self.describe_within(id, 0, DEPTH_SHOWN, &Style { input_name, shows_powers: false })
    }

    /// The same with whole powers, which the graph multiplies out, shown as powers again.
    pub fn describe_as_written(&self, id: Id, input_name: &dyn Fn(usize) -> String) -> String {
        self.describe_within(id, 0, DEPTH_SHOWN, &Style { input_name, shows_powers: true })
    }

    /// The base and the exponent of a product that repeated squaring has made.
    fn as_power(&self, id: Id) -> Option<(Id, u32)> {
        let Node::Apply(Operation::Mul, [a, b, _]) = self.node(id) else { return None };
        if a == b {
            return Some(self.as_power(a).map_or((a, 2), |(base, exponent)| (base, exponent.saturating_mul(2))));
        }
        let is_square = |id: Id| matches!(self.node(id), Node::Apply(Operation::Mul, [a, b, _]) if a == b);
        let (base, exponent) = self.as_power(Some(a).filter(|&a| is_square(a))?)?;
        (base == b).then_some((base, exponent.saturating_add(1)))
    }

    /// The table and the argument, if a node is the polynomial of one of its pieces.
    fn as_lookup(&self, id: Id) -> Option<[Id; 2]> {
        let operands = |id: Id, wanted: Operation| match self.node(id) {
            Node::Apply(operation, operands) if operation == wanted => Some(operands),
            _ => None,
        };
        let [constant, rest, _] = operands(id, Operation::Add)?;
        let [argument, knot, _] = operands(operands(rest, Operation::Mul)?[0], Operation::Sub)?;
        operands(knot, Operation::Table(Lookup::Knot))?;
        Some([operands(constant, Operation::Table(Lookup::Entry))?[0], argument])
    }

    /// `context` is the precedence below which the node needs parentheses.
    fn describe_within(&self, id: Id, context: u8, depth: usize, style: &Style<'_>) -> String {
        use Operation::*;
        let (operation, [a, b, _]) = match self.node(id) {
            Node::Number(bits) => return format!("{:?}", f64::from_bits(bits)).trim_end_matches(".0").to_owned(),
            Node::Input(index) => return (style.input_name)(index as usize),
            Node::Apply(..) if depth == 0 => return "..".to_owned(),
            Node::Apply(operation, operands) => (operation, operands),
        };
        let show = |operand: Id, context: u8| self.describe_within(operand, context, depth - 1, style);
        let infix = |symbol: &str, level: u8| (format!("{}{symbol}{}", show(a, level), show(b, level + 1)), level);
        if let Some([table, argument]) = self.as_lookup(id).or((operation == Table(Lookup::Piece)).then_some([a, b])) {
            return format!("{}({})", self.table(table).name, show(argument, 0));
        }
        let (text, precedence) = match operation {
            Table(Lookup::Knot) => (format!("(knot of {})", self.table(a).name), 4),
            Table(_) => (format!("{}(..)", self.table(a).name), 4),
            Less => infix(" < ", 0),
            AtMost => infix(" <= ", 0),
            Equal => infix(" == ", 0),
            Add => infix(" + ", 1),
            Sub => infix(" - ", 1),
            Mul => match if style.shows_powers { self.as_power(id) } else { (a == b).then_some((a, 2)) } {
                Some((base, exponent)) => (format!("{}^{exponent}", show(base, 4)), 3),
                None => infix("*", 2),
            },
            Div => infix("/", 2),
            Neg => (format!("-{}", show(a, 3)), 2),
            Pow => (format!("{}^{}", show(a, 4), show(b, 4)), 3),
            _ => {
                let name = match operation {
                    Call(function) => format!("{function:?}"),
                    Select => "if".to_owned(),
                    _ => format!("{operation:?}"),
                };
                let arguments: Vec<String> = self.node(id).operands().iter().map(|&id| show(id, 0)).collect();
                (format!("{}({})", name.to_lowercase(), arguments.join(", ")), 4)
            }
        };
        if precedence < context { format!("({text})") } else { text }
    }
}
