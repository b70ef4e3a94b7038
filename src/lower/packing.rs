//! Puts like operations side by side in the lanes of one instruction.
//!
//! First the series are scheduled into *groups* of one kind that do not depend on each other. Then each group is cut
//! into packs of four. An operand whose lanes already lie together in one pack costs nothing, and any other has to be
//! gathered, so a new pack pulls its operands into matching packs, and users of packed operands follow their lanes.

use std::collections::BTreeMap;

use super::dependencies::Dependencies;
use super::series::{Network, Series, UNBOUNDED};
use crate::numeric::LANES;
use crate::tape::Power;

pub(super) type Lanes = [Option<usize>; LANES];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub pack: usize,
    pub lane: usize,
}

pub(super) struct Packing {
    pub packs: Vec<Lanes>,
    /// The packs in an order in which they can run: operands before their users.
    pub order: Vec<usize>,
    /// None for a series that nothing needs.
    pub places: Vec<Option<Place>>,
    /// Whether a watch needs the series, and so at one order more than a rate does.
    pub is_watched: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Constant,
    State,
    Sum,
    Select,
    Square,
    Product,
    Quotient,
    Power(Power),
    Chain,
}

fn kind(series: &Series) -> Kind {
    match *series {
        Series::Constant(_) => Kind::Constant,
        Series::State { .. } => Kind::State,
        Series::Sum(_) => Kind::Sum,
        Series::Select { .. } => Kind::Select,
        Series::Product(a, b) if a == b => Kind::Square,
        Series::Product(..) => Kind::Product,
        Series::Quotient(..) => Kind::Quotient,
        Series::Power { kind, .. } => Kind::Power(kind),
        Series::Chain { .. } => Kind::Chain,
    }
}

impl Packing {
    pub fn new(network: &Network) -> Self {
        let series = &network.series;
        let states = (0..series.len()).filter(|&index| kind(&series[index]) == Kind::State);
        let drives_states = reachable(series, states.collect(), true);
        let is_watched = reachable(series, network.watches.clone(), false);
        let is_needed: Vec<bool> = drives_states.iter().zip(&is_watched).map(|(a, b)| a | b).collect();
        let groups = schedule(network, &is_needed, &drives_states);

        let mut packer = Packer {
            series,
            group_of: vec![0; series.len()],
            groups: &groups,
            packs: Vec::new(),
            places: vec![None; series.len()],
        };
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&index| packer.group_of[index] = number);
        }
        // Powers and the like are few and costly, so everything else lines up with them.
        let sets_the_pattern = |group: &&Vec<usize>| {
            !matches!(kind(&series[group[0]]), Kind::Sum | Kind::Select | Kind::Square | Kind::Product)
        };
        groups.iter().filter(sets_the_pattern).for_each(|group| packer.pack_in_order(group));
        groups.iter().for_each(|group| packer.follow_operands(group));
        groups.iter().rev().for_each(|group| packer.pack_in_order(group));

        Self { order: packer.depth_first_order(), packs: packer.packs, places: packer.places, is_watched }
    }

    /// Each series alone in lane 0, for a tape whose lanes will be copies of it.
    pub fn apart(network: &Network) -> Self {
        let Self { packs, order, mut places, is_watched } = Self::new(network);
        let series: Vec<usize> = order.into_iter().flat_map(|pack| packs[pack]).flatten().collect();
        series.iter().enumerate().for_each(|(pack, &index)| places[index] = Some(Place { pack, lane: 0 }));
        let packs = series.iter().map(|&index| [Some(index), None, None, None]).collect();
        Self { packs, order: (0..series.len()).collect(), places, is_watched }
    }
}

fn reachable(series: &[Series], mut to_visit: Vec<usize>, through_rates: bool) -> Vec<bool> {
    let mut seen = vec![false; series.len()];
    while let Some(index) = to_visit.pop() {
        if !std::mem::replace(&mut seen[index], true) && (through_rates || kind(&series[index]) != Kind::State) {
            to_visit.extend(series[index].operands().chain(series[index].earlier_operands()));
        }
    }
    seen
}

/// List scheduling. The kind with the longest path to a rate goes first, and takes along all of its kind that are
/// ready. What only the watches need waits, and fills spare lanes.
fn schedule(network: &Network, is_needed: &[bool], drives_states: &[bool]) -> Vec<Vec<usize>> {
    let series = &network.series;
    let needed = || (0..series.len()).filter(|&index| is_needed[index]);
    let mut dependencies =
        Dependencies::new(series.len(), |index| series[index].operands().filter(move |_| is_needed[index]));
    let mut urgency: Vec<usize> = drives_states.iter().map(|&drives| if drives { series.len() } else { 0 }).collect();
    for index in needed().rev() {
        for operand in series[index].operands() {
            urgency[operand] = urgency[operand].max(urgency[index] + 1);
        }
    }
    let mut ready: BTreeMap<Kind, (usize, Vec<usize>)> = BTreeMap::new();
    let make_ready = |ready: &mut BTreeMap<Kind, (usize, Vec<usize>)>, index: usize| {
        let kind = kind(&series[index]);
        let (most_urgent, members) = ready.entry(kind).or_default();
        *most_urgent = if kind <= Kind::State { usize::MAX } else { urgency[index].max(*most_urgent) };
        members.push(index);
    };
    dependencies.sources().filter(|&index| is_needed[index]).for_each(|index| make_ready(&mut ready, index));

    let mut groups = Vec::new();
    while let Some((&next, _)) = ready.iter().rev().max_by_key(|(_, (most_urgent, _))| *most_urgent) {
        let mut members = ready.remove(&next).unwrap_or_default().1;
        // One pack of general products is cheaper than one of products and one of squares.
        let other = if next == Kind::Square { Kind::Product } else { Kind::Square };
        if matches!(next, Kind::Square | Kind::Product)
            && let Some((most_urgent, more)) = ready.get(&other)
            && members.len() + more.len() <= LANES
            && (next == Kind::Product || *most_urgent >= series.len())
        {
            members.extend(ready.remove(&other).unwrap_or_default().1);
        }
        members.iter().for_each(|&index| dependencies.resolve(index, |user| make_ready(&mut ready, user)));
        split(network, members, &mut groups);
    }
    groups
}

/// Sorts series that can run together, and parts those of different degree unless they fit in one pack.
fn split(network: &Network, mut members: Vec<usize>, groups: &mut Vec<Vec<usize>>) {
    let fits = members.len() <= LANES;
    let class = |index: usize| match (&network.series[index], network.degrees[index]) {
        // A position only needs its velocity's previous order, so apart from the velocities it adds no latency.
        (Series::State { rate, .. }, UNBOUNDED) => {
            (UNBOUNDED, matches!(rate[..], [term] if kind(&network.series[term.series]) == Kind::State))
        }
        (_, degree) => (if fits { 0 } else { degree }, false),
    };
    let rank = |index: usize| match network.series[index] {
        Series::Sum(ref terms) => (terms.len(), 0),
        Series::Chain { argument, function, .. } => (argument, function as usize),
        _ => (0, 0),
    };
    // Mostly all are alike, and a plain sort is then far quicker.
    members.sort_unstable();
    if !members.is_sorted_by_key(|&index| (class(index), rank(index))) {
        members.sort_by_cached_key(|&index| (class(index), rank(index)));
    }
    groups.extend(members.chunk_by(|&a, &b| class(a) == class(b)).map(<[usize]>::to_vec));
}

struct Packer<'a> {
    series: &'a [Series],
    groups: &'a [Vec<usize>],
    group_of: Vec<usize>,
    packs: Vec<Lanes>,
    places: Vec<Option<Place>>,
}

impl Packer<'_> {
    fn pack_in_order(&mut self, group: &[usize]) {
        let unplaced: Vec<usize> = group.iter().copied().filter(|&index| self.places[index].is_none()).collect();
        for chunk in unplaced.chunks(LANES) {
            self.place(std::array::from_fn(|lane| chunk.get(lane).copied()));
        }
    }

    /// Packs together the series whose moving operands are in the same packs, each in its operands' lane.
    fn follow_operands(&mut self, group: &[usize]) {
        let mut candidates: BTreeMap<(usize, usize), Vec<Lanes>> = BTreeMap::new();
        for &index in group.iter().filter(|&&index| self.places[index].is_none()) {
            let moving = self.series[index].operands().filter(|&operand| kind(&self.series[operand]) != Kind::Constant);
            let mut places = moving.map(|operand| self.places[operand]);
            let Some(Some(first)) = places.next() else { continue };
            let Some(last) = places.try_fold(first, |_, place| place.filter(|place| place.lane == first.lane)) else {
                continue;
            };
            let packs = candidates.entry((first.pack, last.pack)).or_default();
            if packs.last().is_none_or(|lanes| lanes[first.lane].is_some()) {
                packs.push([None; LANES]);
            }
            let newest = packs.len() - 1;
            packs[newest][first.lane] = Some(index);
        }
        for lanes in candidates.into_values().flatten() {
            if self.is_worth_a_pack(lanes) {
                self.place(lanes);
            }
        }
    }

    /// Whether these series are free to form a pack, and would fill it well.
    fn is_worth_a_pack(&self, lanes: Lanes) -> bool {
        let members = || lanes.into_iter().flatten();
        let Some(group) = members().next().map(|index| self.group_of[index]) else { return false };
        let is_free = |index: usize| self.places[index].is_none() && self.group_of[index] == group;
        let size = self.groups[group].len();
        members().count() >= if size <= LANES { size } else { LANES - 1 }
            && members()
                .enumerate()
                .all(|(place, index)| is_free(index) && members().take(place).all(|other| other != index))
    }

    fn place(&mut self, lanes: Lanes) {
        let mut next = self.packs.len();
        self.record(lanes);
        while let Some(&lanes) = self.packs.get(next) {
            let mut operands = lanes.map(|lane| lane.map(|index| self.series[index].operands()));
            loop {
                let column: Lanes = std::array::from_fn(|lane| operands[lane].as_mut().and_then(Iterator::next));
                if column.iter().flatten().count() < lanes.iter().flatten().count() {
                    break;
                }
                if self.is_worth_a_pack(column) {
                    self.record(column);
                }
            }
            next += 1;
        }
    }

    /// Runs each pack as soon after its operands as possible, while they are still in the cache.
    fn depth_first_order(&self) -> Vec<usize> {
        let operands = |pack: usize| {
            let operands = self.packs[pack].into_iter().flatten().flat_map(|index| self.series[index].operands());
            operands.filter_map(|operand| Some(self.places[operand]?.pack))
        };
        let mut dependencies = Dependencies::new(self.packs.len(), operands);
        let mut ready: Vec<usize> = Vec::new();
        // States and constants are there from the start.
        let mut order: Vec<usize> = dependencies.sources().collect();
        order.iter().for_each(|&pack| dependencies.resolve(pack, |user| ready.push(user)));
        ready.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(pack) = ready.pop() {
            order.push(pack);
            dependencies.resolve(pack, |user| ready.push(user));
        }
        order
    }

    fn record(&mut self, lanes: Lanes) {
        for (lane, index) in lanes.into_iter().enumerate() {
            if let Some(index) = index {
                self.places[index] = Some(Place { pack: self.packs.len(), lane });
            }
        }
        self.packs.push(lanes);
    }
}
