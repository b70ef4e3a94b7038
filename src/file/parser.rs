//! Turns the text of an expression into an [`Expr`] or a [`Condition`], by precedence climbing.
//!
//! A chain of operators is a loop, so a sum may be of any length. Only nesting recurses, and that has a limit.
//! No word is reserved: its place tells a function or an operator from a name that the model declares.

use std::f64::consts::PI;

use super::functions;
use super::lexer::{Lexer, Token};
use super::scope::{Role, Scope};
use super::source::{Fault, Loaded};
use super::spelling::{canonical, decimal_comma_advice, quoted, suggestion};
use crate::expr::{Condition, Expr, Leaf, Stamp, math};

/// Far deeper than anyone writes, and well within the smallest usual stack.
const DEEPEST_NESTING: usize = 256;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(Expr),
    Truth(Condition),
}

impl Value {
    pub fn number(self, offset: usize) -> Loaded<Expr> {
        match self {
            Self::Number(expr) => Ok(expr),
            Self::Truth(_) => {
                Err(Fault::new(offset, "expected a number, not a condition; write `if(condition, 1, 0)`"))
            }
        }
    }

    pub fn truth(self, offset: usize) -> Loaded<Condition> {
        match self {
            Self::Truth(condition) => Ok(condition),
            Self::Number(_) => Err(Fault::new(offset, "expected a condition, such as `x > 0`, not a number")),
        }
    }
}

/// The most changeable thing that an expression depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dependence {
    Nothing,
    Params,
    /// A state or the time.
    Motion,
}

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Whole,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
}

/// Offsets in faults count from the start of `text`.
pub(super) fn parse(text: &str, scope: &Scope, is_output: bool) -> Loaded<(Value, Dependence)> {
    let lexer = Lexer::new(text);
    let mut parser =
        Parser { text, lexer, token: Token::End, scope, is_output, depth: 0, dependence: Dependence::Nothing };
    parser.advance()?;
    if parser.token == Token::End {
        return Err(Fault::new(0, "the expression is empty"));
    }
    let value = parser.tighter_than(Level::Whole)?;
    match parser.token {
        Token::End => Ok((value, parser.dependence)),
        _ => Err(parser.unexpected_after_operand()),
    }
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    /// The first token not yet used.
    token: Token<'a>,
    scope: &'a Scope,
    /// Whether it is the formula of an output, which alone may read another.
    is_output: bool,
    depth: usize,
    dependence: Dependence,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Loaded<()> {
        self.token = self.lexer.next_token()?;
        Ok(())
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.lexer.start, message)
    }

    fn operator(&self) -> Option<(&'static str, Level)> {
        match self.token {
            Token::Symbol(symbol @ ("+" | "-")) => Some((symbol, Level::Sum)),
            Token::Symbol(symbol @ ("*" | "/")) => Some((symbol, Level::Product)),
            Token::Symbol("^") => Some(("^", Level::Power)),
            Token::Symbol(symbol @ ("<" | "<=" | ">" | ">=" | "==" | "!=")) => Some((symbol, Level::Comparison)),
            Token::Name(word) if word.eq_ignore_ascii_case("and") => Some(("and", Level::And)),
            Token::Name(word) if word.eq_ignore_ascii_case("or") => Some(("or", Level::Or)),
            _ => None,
        }
    }

    /// The longest expression here whose operators all bind tighter than `floor`.
    fn tighter_than(&mut self, floor: Level) -> Loaded<Value> {
        if self.depth > DEEPEST_NESTING {
            return Err(self.fault(format!("an expression may nest at most {DEEPEST_NESTING} deep; use [define]")));
        }
        self.depth += 1;
        let start = self.lexer.start;
        let mut left = self.operand()?;
        let mut latest = None;
        while let Some((symbol, level)) = self.operator().filter(|&(_, level)| level > floor) {
            if latest.replace(level) == Some(Level::Comparison) && level == Level::Comparison {
                return Err(self.fault("comparisons do not chain; write `a < b and b < c`"));
            }
            self.advance()?;
            let right_start = self.lexer.start;
            // Stopping one level lower makes a power bind to the right.
            let right = self.tighter_than(level.min(Level::Product))?;
            left = combine(symbol, (left, start), (right, right_start))?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Loaded<Value> {
        let (token, start) = (self.token, self.lexer.start);
        match token {
            Token::Number(value) => self.advance().map(|()| Value::Number(value.into())),
            Token::Name(word) if word.eq_ignore_ascii_case("not") && self.scope.get(word).is_none() => {
                self.advance()?;
                Ok(Value::Truth(!self.tighter_than(Level::And)?.truth(start)?))
            }
            Token::Name(word) if self.lexer.is_at_call() && self.scope.is_force(word) => self.force(word),
            Token::Name(word) if self.lexer.is_at_call() => self.call(word),
            Token::Name(word) => {
                let value = self.name(word)?;
                self.advance().map(|()| value)
            }
            Token::Symbol(sign @ ("+" | "-")) => {
                self.advance()?;
                let operand = self.tighter_than(Level::Product)?.number(start)?;
                Ok(Value::Number(if sign == "-" { -operand } else { operand }))
            }
            Token::Symbol("(") => {
                self.advance()?;
                let value = self.tighter_than(Level::Whole)?;
                self.close(start).map(|()| value)
            }
            Token::Symbol(_) | Token::End => Err(self.missing_operand()),
        }
    }

    fn name(&mut self, word: &str) -> Loaded<Value> {
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
        if !self.is_output && self.scope.symbol(word).is_some_and(|symbol| symbol.role == Role::Output) {
            let advice = format!("put it in [define], and report it as `{word} = \"{word}\"`");
            return Err(
                self.fault(format!("{} is an output, which only other outputs may read; {advice}", quoted(word)))
            );
        }
        let (value, dependence) = match self.scope.get(word) {
            Some(declared) => declared.clone(),
            // Only in lower case: `T` is more likely a forgotten period or temperature.
            None if word == "t" => (Value::Number(math::time()), Dependence::Motion),
            None if is("pi") || word == "π" => (Value::Number(PI.into()), Dependence::Nothing),
            None if is("true") || is("false") => (Value::Truth(is("true").into()), Dependence::Nothing),
            None if is("nan") || is("inf") || is("infinity") => {
                return Err(self.fault(format!("`{word}` is not a finite number")));
            }
            None if self.is_function(word) => {
                return Err(self.fault(format!("`{word}` is a function; write `{word}(...)`")));
            }
            None => {
                let advice = suggestion(word, self.scope.names().chain(["t", "pi"]));
                return Err(self.fault(format!("unknown name {}{advice}", quoted(word))));
            }
        };
        self.dependence = self.dependence.max(dependence);
        Ok(value)
    }

    fn call(&mut self, word: &'a str) -> Loaded<Value> {
        let start = self.lexer.start;
        if !self.is_function(word) {
            return Err(self.fault(self.why_not_callable(word)));
        }
        self.advance()?;
        let opening = self.lexer.start;
        let mut arguments = Vec::new();
        while arguments.is_empty() || self.token == Token::Symbol(",") {
            self.advance()?;
            let offset = self.lexer.start;
            arguments.push((self.tighter_than(Level::Whole)?, offset));
        }
        self.close(opening)?;
        functions::call(word, self.scope.table(word), start, arguments, self.text).map(Value::Number)
    }

    /// `force(NAME)`.
    fn force(&mut self, word: &str) -> Loaded<Value> {
        if !self.is_output {
            let is_declared = self.scope.symbol(word).is_some();
            return Err(self.fault(if is_declared {
                self.why_not_callable(word)
            } else {
                "only an output may read a contact force".to_owned()
            }));
        }
        self.advance()?;
        let opening = self.lexer.start;
        self.advance()?;
        let Token::Name(name) = self.token else { return Err(self.fault("expected the bare name of a surface")) };
        let Some(index) = self.scope.surfaces.iter().position(|known| *known == canonical(name)) else {
            let advice = suggestion(name, self.scope.surfaces.iter().map(String::as_str));
            return Err(self.fault(format!("no surface is named {}{advice}", quoted(name))));
        };
        self.dependence = Dependence::Motion;
        self.advance()?;
        self.close(opening).map(|()| Value::Number(Expr::leaf(Leaf::Force(Stamp::STORED, index))))
    }

    fn is_function(&self, word: &str) -> bool {
        self.scope.table(word).is_some() || functions::exists(word)
    }

    fn why_not_callable(&self, word: &str) -> String {
        let advice = match self.scope.symbol(word).map(|symbol| symbol.role) {
            Some(Role::State(_) | Role::Definition) if self.lexer.is_at_call_with_time() => {
                "its name alone is its value now, and its value at another time, as in a delay, cannot be read"
            }
            Some(Role::Definition) => "a definition takes no arguments, and a product needs `*`",
            None if !is_built_in_value(word) => return functions::unknown(word, self.scope.tables.keys()),
            _ => "to multiply, write `*`",
        };
        format!("{} is not a function; {advice}", quoted(word))
    }

    fn close(&mut self, opening: usize) -> Loaded<()> {
        match self.token {
            Token::Symbol(")") => self.advance(),
            Token::End => Err(Fault::new(opening, "this `(` is never closed")),
            _ => Err(self.unexpected_after_operand()),
        }
    }

    fn missing_operand(&self) -> Fault {
        self.fault(match self.token {
            Token::End => "the expression ends too soon".to_owned(),
            _ => format!("expected a number, a name or `(` before `{}`", self.lexer.typed()),
        })
    }

    fn unexpected_after_operand(&self) -> Fault {
        let (before, after) = self.text.split_at(self.lexer.start);
        self.fault(match self.token {
            Token::Symbol(")") => "this `)` closes nothing".to_owned(),
            Token::Symbol(",") => decimal_comma_advice(before, &after[1..])
                .unwrap_or_else(|| "a comma belongs only between the arguments of a function".to_owned()),
            _ => {
                format!("an operator is missing before {}{}", quoted(self.lexer.typed()), self.operator_advice(before))
            }
        })
    }

    /// Advises a product only where one could be meant, and would be accepted.
    fn operator_advice(&self, before: &str) -> &'static str {
        const MULTIPLY: &str = "; to multiply, write `*`";
        match self.token {
            Token::Number(_) if before.trim_end().ends_with(|c: char| c.is_ascii_digit()) => {
                "; a number is written without spaces, and a product with `*`"
            }
            Token::Name(word) if self.scope.get(word).is_some() || is_built_in_value(word) => MULTIPLY,
            Token::Name(word) if self.is_function(word) && self.lexer.is_at_call() => MULTIPLY,
            Token::Name(word) if word.eq_ignore_ascii_case("if") => "; write a choice as `if(condition, a, b)`",
            Token::Name(_) => ", which is neither an operator nor a declared name; numbers have no units",
            _ => MULTIPLY,
        }
    }
}

fn is_built_in_value(word: &str) -> bool {
    word == "t" || word == "π" || word.eq_ignore_ascii_case("pi")
}

fn combine(symbol: &str, (left, left_start): (Value, usize), (right, right_start): (Value, usize)) -> Loaded<Value> {
    if let "and" | "or" = symbol {
        let (a, b) = (left.truth(left_start)?, right.truth(right_start)?);
        return Ok(Value::Truth(if symbol == "and" { a & b } else { a | b }));
    }
    let (a, b) = (left.number(left_start)?, right.number(right_start)?);
    Ok(match symbol {
        "+" => Value::Number(a + b),
        "-" => Value::Number(a - b),
        "*" => Value::Number(a * b),
        "/" => Value::Number(a / b),
        "^" => Value::Number(a.pow(b)),
        "<" => Value::Truth(a.less_than(b)),
        "<=" => Value::Truth(a.at_most(b)),
        ">" => Value::Truth(a.greater_than(b)),
        ">=" => Value::Truth(a.at_least(b)),
        "==" => Value::Truth(a.equals(b)),
        _ => Value::Truth(!a.equals(b)),
    })
}
