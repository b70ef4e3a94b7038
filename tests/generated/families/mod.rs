//! The kinds of model, each with its own way of knowing the answer.

mod contact;
mod manufactured;
mod quadrature;
mod singular;
mod switching;

use crate::case::Case;
use crate::random::Random;

type Draw = fn(&mut Random) -> Case;

pub const FAMILIES: [(&str, Draw); 15] = [
    ("manufactured", manufactured::tracking),
    ("crossings", manufactured::crossings),
    ("networks", manufactured::network),
    ("kinks and jumps", quadrature::kinks_and_jumps),
    ("powers", quadrature::powers),
    ("pulses", quadrature::pulses),
    ("plateaus", quadrature::plateaus),
    ("peaks", quadrature::peaks),
    ("from or to zero", singular::from_or_to_zero),
    ("soft walls", singular::soft_walls),
    ("relays", switching::relays),
    ("resets", switching::resets),
    ("floors", contact::floors),
    ("arenas", contact::arenas),
    ("piles", contact::piles),
];

/// Seeds take the families in turn.
pub fn family_of(seed: u64) -> (&'static str, Draw) {
    FAMILIES[(seed % FAMILIES.len() as u64) as usize]
}

fn one_of(random: &mut Random, draws: &[Draw]) -> Case {
    random.pick(draws)(random)
}
