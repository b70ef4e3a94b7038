//! Recognises multiples of one function, however their sums are written.

use rustc_hash::FxHashSet;

use crate::expr::{Graph, Id, Node, Operation};

/// Sums longer than this are not searched for a twin.
const LONGEST_NORMAL_FORM: usize = 64;

/// A sorted sum of terms, each with the bits of its factor, scaled so that the first factor is 1.
pub(in crate::lower) type NormalForm = Vec<(Id, u64)>;

/// A function's normal form, and the number that it is that form times.
pub(in crate::lower) fn normal_form(graph: &Graph, function: Id) -> (NormalForm, f64) {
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
            Node::Apply(Operation::Div, [a, b, _]) => match graph.value(b) {
                Some(number) => to_visit.push((a, factor / number)),
                None => terms.push((id, factor)),
            },
            _ => terms.push((id, factor)),
        }
    }
    terms.extend(to_visit);
    terms.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.abs().total_cmp(&b.1.abs())));
    terms.dedup_by(|term, kept| {
        let is_alike = term.0 == kept.0 && term.1 + kept.1 != 0.0;
        kept.1 += if is_alike { term.1 } else { 0.0 };
        is_alike
    });
    let leading = terms[0].1;
    (terms.into_iter().map(|(id, factor)| (id, (factor / leading).to_bits())).collect(), leading)
}

/// Sets each of some functions to zero that is a multiple of one that is held there.
pub(in crate::lower) fn zero_multiples(graph: &Graph, functions: &mut [Id], held: impl Iterator<Item = Id>) {
    let forms: FxHashSet<_> = held.map(|function| normal_form(graph, function).0).collect();
    if !forms.is_empty() {
        functions.iter_mut().filter(|id| forms.contains(&normal_form(graph, **id).0)).for_each(|id| *id = Id::ZERO);
    }
}

/// The roots with every multiple of a function replaced by that multiple of another.
pub(in crate::lower) fn replace_multiples(graph: &mut Graph, roots: &[Id], function: Id, replacement: Id) -> Vec<Id> {
    let (form, leading) = normal_form(graph, function);
    let mut written = graph.cone(roots).into_iter();
    graph.rewrite(roots, |graph, _| {
        let id = written.next().filter(|&id| graph.value(id).is_none())?;
        let (own_form, own_leading) = normal_form(graph, id);
        (own_form == form).then(|| {
            let ratio = graph.number(own_leading / leading);
            graph.mul(ratio, replacement)
        })
    })
}
