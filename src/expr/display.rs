//! Nodes as text, to name switches in logs and errors.

use super::graph::{Graph, Id, Node};
use super::operation::Operation;

/// Deeper operands are shown as `..`. Written out, a graph that shares its nodes can be exponentially long, and five
/// levels show a typical switch, such as `x^2 + y^2 - 1`, in full. Checkpoints store these names and are refused if
/// they differ, so a change here needs a migration.
const DEPTH_SHOWN: usize = 5;

impl Graph {
    pub fn describe(&self, id: Id, input_name: &dyn Fn(usize) -> String) -> String {
        self.describe_within(id, 0, DEPTH_SHOWN, input_name)
    }

    /// `context` is the precedence below which the node needs parentheses.
    fn describe_within(&self, id: Id, context: u8, depth: usize, input_name: &dyn Fn(usize) -> String) -> String {
        use Operation::*;
        let (operation, [a, b, _]) = match self.node(id) {
            Node::Number(bits) => return format!("{:?}", f64::from_bits(bits)).trim_end_matches(".0").to_owned(),
            Node::Input(index) => return input_name(index as usize),
            Node::Apply(..) if depth == 0 => return "..".to_owned(),
            Node::Apply(operation, operands) => (operation, operands),
        };
        let show = |operand: Id, context: u8| self.describe_within(operand, context, depth - 1, input_name);
        let infix = |symbol: &str, level: u8| (format!("{}{symbol}{}", show(a, level), show(b, level + 1)), level);
        let (text, precedence) = match operation {
            Less => infix(" < ", 0),
            AtMost => infix(" <= ", 0),
            Equal => infix(" == ", 0),
            Add => infix(" + ", 1),
            Sub => infix(" - ", 1),
            Mul if a == b => (format!("{}^2", show(a, 4)), 3),
            Mul => infix("*", 2),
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
