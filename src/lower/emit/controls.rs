//! Lists the series that limit a step.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::emitter::Emitter;
use crate::expr::Id;
use crate::lower::series::{Series, UNBOUNDED};
use crate::lower::switches::activities;
use crate::numeric::{LANES, Layout};
use crate::step::{Control, Node, Quantity};
use crate::tape::FIRST_FREE_ROW;

impl Emitter<'_> {
    /// The states and watches that are not polynomials, and whose accuracy does not follow from another's.
    pub(super) fn controls(&mut self, layout: &Layout) -> Vec<Control> {
        let integrated: FxHashSet<usize> =
            layout.states.iter().flat_map(|bundle| bundle.lanes().map(|(_, input)| input)).collect();
        let needs_control =
            |series: usize| self.network.degrees[series] == UNBOUNDED && !self.follows_a_velocity(series, &integrated);
        let mut quantities: FxHashMap<usize, [Option<Quantity>; LANES]> = FxHashMap::default();
        for (bundles, quantity) in
            [(&layout.watches, Quantity::Watch as fn(usize) -> Quantity), (&layout.states, Quantity::State)]
        {
            for bundle in bundles {
                let pack = self.packing.packs[(bundle.first_row - FIRST_FREE_ROW) / self.stride];
                for (lane, member) in bundle.lanes().filter(|&(lane, _)| pack[lane].is_some_and(needs_control)) {
                    quantities.entry(bundle.first_row).or_default()[lane] = Some(quantity(member));
                }
            }
        }
        let mut quantities = Vec::from_iter(quantities);
        quantities.sort_by_key(|&(row, _)| row);
        let control = |(row, quantities): (usize, [Option<Quantity>; LANES])| {
            let mask = self.mask_row(quantities.map(|quantity| quantity.map(|_| Id::ONE)));
            Control::new(row, self.order, mask, quantities)
        };
        quantities.into_iter().map(control).collect()
    }

    /// Whether a series is a position, or one times and plus constants. Its terms are those of its velocity, one order
    /// later, so it is as accurate as that is.
    fn follows_a_velocity(&self, index: usize, integrated: &FxHashSet<usize>) -> bool {
        let series = &self.network.series;
        let velocity_of = |index: usize| match series[index] {
            Series::State { ref rate, .. } if rate.len() == 1 => Some(rate[0].series)
                .filter(|&rate| matches!(series[rate], Series::State { input, .. } if integrated.contains(&input))),
            _ => None,
        };
        let mut moving = series[index].operands().filter(|&operand| self.network.degrees[operand] > 0);
        let position = match (&series[index], moving.next(), moving.next()) {
            (Series::Sum(_), Some(only), None) => only,
            _ => index,
        };
        // Of two states that are each other's rates, neither can rely on the other.
        velocity_of(position).is_some_and(|velocity| velocity_of(velocity).is_none())
    }

    /// The nonlinear operations, each counted only while its branch is taken.
    pub(super) fn nodes(&mut self, rates: &[Id], watches: &[Id]) -> Vec<Node> {
        if self.network.nonlinear.is_empty() {
            return Vec::new();
        }
        let active = match self.network.series.iter().any(|series| matches!(series, Series::Select { .. })) {
            true => self.activities(rates, watches),
            false => FxHashMap::default(),
        };
        let mut conditions: BTreeMap<usize, [Option<Id>; LANES]> = BTreeMap::new();
        for &(series, id) in &self.network.nonlinear {
            let Some(place) = self.packing.places[series] else { continue };
            let (known, condition) = (&mut conditions.entry(place.pack).or_default()[place.lane], active.get(&id));
            *known = Some(match (*known, *condition.unwrap_or(&Id::ONE)) {
                (Some(other), condition) if other != condition => self.graph.select(condition, Id::ONE, other),
                (_, condition) => condition,
            });
        }
        let fed = self.quantities_fed();
        let node = |(pack, conditions): (usize, [Option<Id>; LANES])| {
            let lanes = self.packing.packs[pack];
            let powers = self.column(lanes, |series| match *series {
                Series::Power { base, exponent, .. } => Some((base, exponent)),
                _ => None,
            });
            let can_vanish =
                powers.iter().flatten().any(|power| self.graph.value(power.1).is_none_or(|exponent| exponent > 0.0));
            Node {
                row: self.pack_row(pack),
                mask: self.mask_row(conditions),
                quantities: lanes.map(|lane| fed[lane?]),
                base_row: can_vanish.then(|| self.operand(powers.map(|power| Some(power?.0))).row),
            }
        };
        conditions.into_iter().map(node).collect()
    }

    /// When each node is in use. The slope of a function is in use when the function is.
    fn activities(&mut self, rates: &[Id], watches: &[Id]) -> FxHashMap<Id, Id> {
        let mut roots: Vec<(Id, Id)> = rates.iter().chain(watches).map(|&id| (id, Id::ONE)).collect();
        let direct = activities(self.graph, &roots, &FxHashMap::default());
        roots.extend(self.network.slopes.iter().filter_map(|(function, &slope)| Some((slope, *direct.get(function)?))));
        activities(self.graph, &roots, &FxHashMap::default())
    }

    /// For each series, a state or watch that depends on it, to blame in errors.
    fn quantities_fed(&self) -> Vec<Option<Quantity>> {
        let series = &self.network.series;
        let mut fed = vec![None; series.len()];
        let rates = self.states().flat_map(|(input, index)| {
            series[index].earlier_operands().map(move |term| (term, Quantity::State(input)))
        });
        let watches = self.network.watches.iter().enumerate().map(|(watch, &index)| (index, Quantity::Watch(watch)));
        let mut to_visit: Vec<(usize, Quantity)> = watches.chain(rates).collect();
        while let Some((index, quantity)) = to_visit.pop() {
            if fed[index].is_none() && !matches!(series[index], Series::State { .. }) {
                fed[index] = Some(quantity);
                to_visit.extend(
                    series[index].operands().chain(series[index].earlier_operands()).map(|operand| (operand, quantity)),
                );
            }
        }
        fed
    }
}
