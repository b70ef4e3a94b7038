//! The side logic as a table: what a watch remembers, what its polynomial does from 0 to 1, and what must come of it.

use super::band::Band;
use super::lone::LoneSearch;
use super::tangency::LocalError;
use super::walk::{Curve, search};
use crate::events::side::{Recoil, Side, SignState};
use crate::events::state::Jump;
use crate::events::watch::Approach::{self, Clear, Escaped, Immediate, Jumped, Sinking};
use crate::events::watch::{Role, Watch};
use crate::model::Direction;
use crate::numeric::Cpu;

const EVENT: Role = Role::Event(0, None);
const RISING: Role = Role::Event(0, Some(Direction::Rising));

/// The band is eight times as wide.
const ROUNDING: f64 = 1e-16;

fn clear(sign: i8) -> Side {
    Side { state: SignState::clear(sign), ..Side::default() }
}

/// It has just crossed to this side, at unit speed.
fn arrived(sign: i8) -> Side {
    Side { state: SignState::leaving(sign), arrival_rate: sign.into(), ..Side::default() }
}

/// Each crossing, with the side that it goes to.
fn crossings(role: Role, side: Side, jump: Jump, coefficients: &[f64], scale: f64) -> Vec<(f64, i8, Approach)> {
    let (watch, mut marks) = (Watch { ends_step: false, ..Watch::new(role) }, Vec::new());
    let band = Band::new(ROUNDING, side.carried_error);
    let curve = Curve { index: 0, watch, coefficients, band, end: 1.0, scale, cpu: Cpu::Portable };
    search(curve, &side, jump, &mut marks, |_| None).unwrap();
    marks.iter().filter_map(|mark| Some((mark.offset, mark.state.sign, mark.approach?))).collect()
}

#[test]
fn the_side_logic() {
    type Row<'a> = (&'a str, Role, Side, Jump, &'a [f64], &'a [(f64, i8, Approach)]);
    let noisy = Side { carried_error: 1e-9, ..arrived(1) };
    #[rustfmt::skip]
    let table: [Row<'_>; 24] = [
        ("keeps its side", EVENT, clear(1), Jump::None, &[1.0, -0.5], &[]),
        ("crosses", EVENT, clear(1), Jump::None, &[1.0, -2.0], &[(0.5, -1, Clear)]),
        ("crosses twice", EVENT, clear(1), Jump::None, &[3.0, -16.0, 16.0], &[(0.25, -1, Clear), (0.75, 1, Clear)]),
        ("fires one way", RISING, clear(1), Jump::None, &[3.0, -16.0, 16.0], &[(0.75, 1, Clear)]),
        ("touches", EVENT, clear(1), Jump::None, &[1.0, -4.0, 4.0], &[]),
        ("dips within the band", EVENT, clear(1), Jump::None, &[1.0 - 4e-16, -4.0, 4.0], &[]),
        ("arrives without going through", EVENT, clear(1), Jump::None, &[1.0, -1.0], &[]),
        ("an event starts on zero", EVENT, Side::default(), Jump::Set, &[0.0, -1.0], &[]),
        ("a switch starts on zero", Role::Switch, Side::default(), Jump::Set, &[0.0, -1.0], &[(0.0, -1, Clear)]),
        ("goes on from its root", EVENT, arrived(-1), Jump::None, &[1e-16, -1.0], &[]),
        ("bounces, and comes back", EVENT, arrived(-1), Jump::Set, &[0.0, 1.0, -2.0], &[(0.5, -1, Clear)]),
        ("bounces too low to see", EVENT, arrived(-1), Jump::Set, &[0.0, 1e-9, -1.0], &[(5e-10, -1, Sinking)]),
        ("is set across zero", EVENT, clear(1), Jump::Set, &[-1.0], &[]),
        ("is switched across zero", EVENT, clear(1), Jump::Mode, &[-1.0], &[(0.0, -1, Jumped)]),
        ("is set onto zero", EVENT, clear(1), Jump::Set, &[0.0, -1.0], &[(0.0, -1, Escaped(Recoil::Placed))]),
        ("is halted, and goes on through", EVENT, arrived(-1), Jump::Set, &[0.0, 0.0, -1.0], &[(0.0, -1, Escaped(Recoil::Halted))]),
        ("is halted, and turns back", EVENT, arrived(-1), Jump::Set, &[0.0, 0.0, 1.0], &[]),
        ("a gap is set behind", Role::Gap, clear(1), Jump::Set, &[-1.0], &[(0.0, -1, Jumped)]),
        ("a gap opens", Role::Gap, clear(-1), Jump::None, &[-1.0, 2.0], &[]),
        ("a closed gap approaches", Role::Gap, arrived(1), Jump::Set, &[0.0, -1.0], &[(0.0, -1, Immediate)]),
        ("a closed gap is pressed", Role::Gap, arrived(1), Jump::Set, &[0.0, 0.0, -1.0], &[(0.0, -1, Sinking)]),
        ("a switch is sent back", Role::Switch, arrived(1), Jump::Mode, &[0.0, -1.0], &[(0.0, -1, Immediate)]),
        ("a carried error is no penetration", Role::Gap, noisy, Jump::Set, &[-1e-10, 1.0], &[]),
        ("a contact force turns to pull", Role::Invariant, clear(1), Jump::None, &[1.0, -4.0], &[(0.25, -1, Clear)]),
    ];
    for (name, role, side, jump, coefficients, want) in table {
        let got = crossings(role, side, jump, coefficients, 1.0);
        let agree = got.iter().zip(want).all(|(a, b)| (a.0 - b.0).abs() <= 1e-15 && (a.1, a.2) == (b.1, b.2));
        assert!(agree && got.len() == want.len(), "{name}: {got:?}");
    }
}

#[test]
fn rising_refers_to_time_in_a_backward_run() {
    assert_eq!(crossings(RISING, clear(1), Jump::None, &[1.0, -2.0], -1.0), [(0.5, -1, Clear)]);
    assert_eq!(crossings(RISING, clear(-1), Jump::None, &[-1.0, 2.0], -1.0), []);
}

/// The polynomial dips 1e-13 below zero at 1/2, which is outside the first band.
#[test]
fn a_graze_is_judged_by_the_error_at_that_place() {
    let find = |bound: f64| {
        let error = |_| LocalError { bound, growth: 1.0, resolution: f64::EPSILON };
        LoneSearch::default().first_crossing(&[1.0 - 1e-13, -4.0, 4.0], 1.0, 1, ROUNDING, error)
    };
    assert!(find(1e-12).is_none(), "the dip is within the error");
    let crossing = find(1e-15).unwrap();
    assert!(crossing.approach == Some(Clear) && (crossing.offset - (0.5 - 0.5 * 1e-13f64.sqrt())).abs() < 1e-9);
    let closer = find(1e-24).unwrap();
    assert!(closer.approach.is_none() && (0.4999..crossing.offset).contains(&closer.offset), "{closer:?}");
}
