//! The names that a file declares, and the reading of values that use them.
//!
//! Params, definitions and outputs may use each other in any order. Each is read after those that it mentions, by a
//! depth-first search with a stack of its own, because a generated chain of them can be of any length.

use rustc_hash::FxHashMap;
use toml::de::DeValue;

use super::constants::Constants;
use super::entry::Entry;
use super::lexer::{Lexer, Token};
use super::parser::{self, Dependence, Value};
use super::source::{Fault, Loaded};
use super::spelling::{canonical, check_name, composed, quoted, suggestion};
use super::tables::{AnyTable, Tables};
use crate::error::name_list;
use crate::expr::{Condition, Expr, Param, Var};
use crate::model::Model;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    State(Var),
    Param(Param),
    /// A param that is an expression of others, and so follows them. Every param is one until it has been read.
    Derived,
    Definition,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loosening {
    None,
    /// It follows the others, and a param of its own name, which is 0, is added to it for a run to be differentiated by.
    Nudged,
    /// It gets a value from outside, and is independent whatever the file says.
    Pinned,
}

#[derive(Clone, Debug)]
pub(super) struct Symbol {
    pub name: String,
    pub role: Role,
    pub offset: usize,
    meaning: Option<(Value, Dependence)>,
}

impl Symbol {
    pub fn expression(&self) -> Option<Expr> {
        self.meaning.clone()?.0.number(self.offset).ok()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    symbols: Vec<Symbol>,
    places: FxHashMap<String, usize>,
    pub tables: Tables,
    /// In the order of the file, in which they are the first of the model's events.
    pub surfaces: Vec<String>,
}

impl Scope {
    /// Declares the states, with no initial values yet, and reads the params, definitions and outputs. `loosening` says
    /// how far a param is freed from those that it is an expression of.
    pub fn new<'a>(
        model: &mut Model,
        [states, params, definitions, outputs]: [&[Entry]; 4],
        tables: Tables,
        surfaces: impl Iterator<Item = &'a str>,
        loosening: impl Fn(&str) -> Loosening,
    ) -> Loaded<Self> {
        let mut scope =
            Self { tables, surfaces: surfaces.map(|name| canonical(name).into_owned()).collect(), ..Self::default() };
        let mut entries = [params, definitions].concat();
        for (place, &entry) in entries.iter().enumerate() {
            scope.declare(entry, if place < params.len() { Role::Derived } else { Role::Definition }, None)?;
        }
        for &entry in outputs {
            // `power = "power"` reports a definition or a param under its own name.
            let is_own_name = entry.text().is_ok_and(|text| canonical(text.trim()) == canonical(entry.key()));
            if !(is_own_name && scope.place(entry.key()).is_some()) {
                scope.declare(entry, Role::Output, None)?;
                entries.push(entry);
            }
        }
        for &entry in states {
            let state = model.state(composed(entry.key()), 0);
            scope.declare(entry, Role::State(state), Some((Value::Number(state.into()), Dependence::Motion)))?;
        }
        for place in scope.reading_order(&entries)? {
            let entry = entries[place];
            let (mut value, mut dependence) = scope.read(entry, scope.symbols[place].role == Role::Output)?;
            let symbol = &mut scope.symbols[place];
            if symbol.role == Role::Derived {
                let expr = constant(entry, (value.clone(), dependence))?;
                if dependence == Dependence::Nothing || loosening(&symbol.name) == Loosening::Pinned {
                    let number = entry.literal().unwrap_or_else(|_| Constants::evaluate(&expr, &model.param_values));
                    let param = model.param(&symbol.name, number);
                    (symbol.role, value, dependence) =
                        (Role::Param(param), Value::Number(param.into()), Dependence::Params);
                } else if loosening(&symbol.name) == Loosening::Nudged {
                    value = Value::Number(expr + model.param(&symbol.name, 0.0));
                }
            }
            symbol.meaning = Some((value, dependence));
        }
        for &entry in outputs {
            let Some((value, _)) = scope.get(entry.key()).cloned() else { continue };
            model.output(composed(entry.key()), value.number(entry.offset())?);
        }
        Ok(scope)
    }

    fn declare(&mut self, entry: Entry, role: Role, meaning: Option<(Value, Dependence)>) -> Loaded<()> {
        let name = entry.key();
        if name == "t" {
            return Err(entry.key_fault("`t` is the time; choose another name, or set `from` in [run]"));
        }
        check_name(name).map_err(|message| entry.key_fault(message))?;
        if let Some(earlier) = self.places.insert(canonical(name).into_owned(), self.symbols.len()) {
            let offset = entry.offset().max(self.symbols[earlier].offset);
            let rule = "[params], [state], [define] and [outputs] share one set of names";
            return Err(Fault::new(offset, format!("{} is declared twice; {rule}", quoted(name))));
        }
        self.symbols.push(Symbol { name: composed(name).into_owned(), role, offset: entry.offset(), meaning });
        Ok(())
    }

    /// The places of the params, definitions and outputs, each after all that it mentions.
    fn reading_order(&self, entries: &[Entry]) -> Loaded<Vec<usize>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Due,
            Open,
            Done,
        }
        let lexer = |place: usize| Lexer::new(entries[place].value().as_str().unwrap_or(""));
        let mut visits = vec![Visit::Due; entries.len()];
        let (mut order, mut path) = (Vec::new(), Vec::new());
        for root in 0..entries.len() {
            if visits[root] == Visit::Due {
                path.push((root, lexer(root)));
            }
            while let Some((place, mentions)) = path.last_mut() {
                visits[*place] = Visit::Open;
                let is_output = |place: usize| self.symbols[place].role == Role::Output;
                match self.next_mention(mentions).map(|next| (next, visits.get(next))) {
                    // The parser will say that only an output may read one.
                    Some((next, _)) if is_output(next) && !is_output(*place) => {}
                    Some((next, Some(Visit::Due))) => path.push((next, lexer(next))),
                    Some((next, Some(Visit::Open))) => {
                        let cycle = path.iter().map(|step| step.0).skip_while(|&place| place != next);
                        return Err(self.cycle(&cycle.collect::<Vec<_>>()));
                    }
                    Some(_) => {}
                    None => {
                        visits[*place] = Visit::Done;
                        order.push(*place);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }

    /// Stops at bad text, which the parser reports later.
    fn next_mention(&self, lexer: &mut Lexer) -> Option<usize> {
        loop {
            match lexer.next_token().ok()? {
                Token::End => return None,
                // The name after this is that of a surface.
                Token::Name(word) if lexer.is_at_call() && self.is_force(word) => {
                    drop((lexer.next_token(), lexer.next_token()))
                }
                Token::Name(word) if !lexer.is_at_call() && self.place(word).is_some() => return self.place(word),
                _ => {}
            }
        }
    }

    fn cycle(&self, places: &[usize]) -> Fault {
        let names = name_list(places.iter().map(|&place| &*self.symbols[place].name));
        let relation = if places.len() == 1 { "depends on itself" } else { "depend on each other" };
        Fault::new(self.symbols[places[0]].offset, format!("{names} {relation}, in a cycle"))
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.places.get(&*canonical(name)).copied()
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.place(name).map(|place| &self.symbols[place])
    }

    pub fn get(&self, name: &str) -> Option<&(Value, Dependence)> {
        self.symbol(name)?.meaning.as_ref()
    }

    pub fn table(&self, name: &str) -> Option<&AnyTable> {
        self.tables.get(&*canonical(name))
    }

    /// Whether calling a word gives a contact force.
    pub fn is_force(&self, word: &str) -> bool {
        word.eq_ignore_ascii_case("force") && self.table(word).is_none()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names_of(|_| true)
    }

    pub fn names_of(&self, is_wanted: fn(Role) -> bool) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(move |symbol| is_wanted(symbol.role)).map(|symbol| &*symbol.name)
    }

    /// The state that `name`, which stands in `entry`, refers to.
    pub fn state(&self, name: &str, entry: Entry) -> Loaded<Var> {
        let problem = match self.symbol(name.trim()).map(|symbol| symbol.role) {
            Some(Role::State(state)) => return Ok(state),
            Some(Role::Definition) => "is a definition, not a state".to_owned(),
            Some(Role::Output) => "is an output, not a state".to_owned(),
            Some(_) => {
                "is a param, not a state; to let it change, move it to [state], with a rate that may be 0".to_owned()
            }
            None => {
                format!("is not in [state]{}", suggestion(name, self.names_of(|role| matches!(role, Role::State(_)))))
            }
        };
        let message = format!("{} {problem}", quoted(name));
        Err(if entry.key() == name { entry.key_fault(message) } else { entry.fault(message) })
    }

    fn value(&self, entry: Entry) -> Loaded<(Value, Dependence)> {
        self.read(entry, false)
    }

    fn read(&self, entry: Entry, is_output: bool) -> Loaded<(Value, Dependence)> {
        match entry.value() {
            DeValue::String(text) => parser::parse(text, self, is_output).map_err(|fault| entry.relocate(text, fault)),
            DeValue::Boolean(truth) => Ok((Value::Truth((*truth).into()), Dependence::Nothing)),
            _ => Ok((Value::Number(entry.literal()?.into()), Dependence::Nothing)),
        }
    }

    pub fn expression(&self, entry: Entry) -> Loaded<Expr> {
        if self.is_equation(entry) {
            return Err(entry.fault("expected a number, not an equation; give only its right side"));
        }
        self.value(entry)?.0.number(entry.offset())
    }

    /// A function whose zeros matter. A flag of 0 or 1 would be no use there, so a condition gets this `advice`.
    pub fn signed_function(&self, entry: Entry, advice: &str) -> Loaded<Expr> {
        match self.value(entry) {
            Ok((Value::Number(function), _)) => Ok(function),
            Err(fault) if !self.is_equation(entry) => Err(fault),
            _ => Err(entry.fault(format!("{} must be a number, not a condition; {advice}", quoted(entry.key())))),
        }
    }

    /// Whether the text is two expressions with `=` between them.
    fn is_equation(&self, entry: Entry) -> bool {
        let sides = entry.value().as_str().and_then(|text| text.split_once('='));
        let is_number = |side| matches!(parser::parse(side, self, false), Ok((Value::Number(_), _)));
        sides.is_some_and(|(left, right)| is_number(left) && is_number(right))
    }

    pub fn condition(&self, entry: Entry) -> Loaded<Condition> {
        self.value(entry)?.0.truth(entry.offset())
    }

    /// A number or an expression of params.
    pub fn constant(&self, entry: Entry) -> Loaded<Expr> {
        constant(entry, self.value(entry)?)
    }
}

fn constant(entry: Entry, (value, dependence): (Value, Dependence)) -> Loaded<Expr> {
    if dependence == Dependence::Motion {
        return Err(entry.fault(format!("{} may depend on params, but not on states or `t`", quoted(entry.key()))));
    }
    value.number(entry.offset())
}
