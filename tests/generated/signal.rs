//! Random continuous functions whose range and slope are bounded by construction.

use std::rc::Rc;

use crate::random::{Random, short};
use crate::tree::{CONTINUOUS, Operator, Tree, if_less};

/// A function on `[0, end]` with values in `[-1, 1]`, but for the rounding of its coefficients to three digits.
pub struct Signal {
    pub tree: Tree,
    /// A bound on the size of its slope.
    pub steepness: f64,
}

impl Signal {
    /// Nests functions up to `depth` deep. Kinks and plateaus are among them.
    pub fn draw(random: &mut Random, end: f64, depth: i32) -> Self {
        if depth == 0 {
            return Self::leaf(random, end);
        }
        let inner = Self::draw(random, end, depth - 1);
        match random.whole(0, 9) {
            0..=4 => {
                let function = random.pick(&CONTINUOUS.each_ref());
                inner.through(random, function.domain, |u| u.apply(function))
            }
            5 => {
                let exponent = random.pick(&[-2.0, -1.0, -0.5, 0.3, 1.5, 2.0, 3.0, 4.7, 8.0]);
                inner.through(random, (0.3, 2.0), |u| u.power(exponent))
            }
            6 => {
                let (low, high) = (random.between(-0.9, -0.1), random.between(0.1, 0.9));
                Self { tree: Tree::Clamp(Rc::new(inner.tree), low, high), ..inner }
            }
            _ => {
                let other_depth = random.whole(0, depth - 1);
                let other = Self::draw(random, end, other_depth);
                inner.combined(random, other)
            }
        }
    }

    fn leaf(random: &mut Random, end: f64) -> Self {
        if random.chance(0.25) {
            return Self { tree: Tree::Variable * 2.0 / end - 1.0, steepness: 2.0 / end };
        }
        let frequency = random.between(0.5, 3.0);
        let phase = random.pick(&[0.0, 1.0, 1.0]) * random.between(0.0, 6.0);
        Self { tree: (Tree::Variable * frequency + phase).call(random.pick(&["sin", "cos"])), steepness: frequency }
    }

    /// Maps this onto most of `domain`, applies `outer`, and maps the result back onto `[-1, 1]`.
    fn through(self, random: &mut Random, (low, high): (f64, f64), outer: impl Fn(Tree) -> Tree) -> Self {
        let (centre, radius) = (short((low + high) / 2.0), short(random.between(0.5, 0.95) * (high - low) / 2.0));
        let map = |u: Tree| outer(u * radius + centre);
        let (shape, slope) = (map(Tree::Variable), map(Tree::Variable).derivative());
        let grid = || (-20..=20).map(|i| f64::from(i) / 20.0);
        let least = grid().map(|u| shape.at(u)).fold(f64::INFINITY, f64::min);
        let most = grid().map(|u| shape.at(u)).fold(f64::NEG_INFINITY, f64::max);
        // The tenths held back cover what lies between the points of the grid.
        let gain = short(1.8 / (most - least));
        let steepest = 1.1 * grid().map(|u| slope.at(u).abs()).fold(0.0, f64::max);
        Self {
            tree: (map(self.tree) - short((least + most) / 2.0)) * gain,
            steepness: gain * steepest * self.steepness,
        }
    }

    /// In each combination, neither partial derivative exceeds 1.
    fn combined(self, random: &mut Random, other: Self) -> Self {
        let (a, b) = (self.tree, other.tree);
        let tree = match random.whole(0, 7) {
            0 => (a + b) * 0.5,
            1 => a * b,
            2 => a / (b + 2.0),
            3 => a.join(Operator::Atan2, b + 2.0),
            4 => (a * 0.5 + 1.0).join(Operator::Power, b) * 0.25,
            5 => a.join(Operator::Min, b),
            6 => a.join(Operator::Max, b),
            _ => if_less(a.clone(), b.clone(), (a.clone() + b) * 0.5, a),
        };
        Self { tree, steepness: self.steepness + other.steepness }
    }
}

#[test]
fn signals_keep_their_bounds_and_have_the_derivative_they_claim() {
    const STEP: f64 = 1e-7;
    for seed in 0..1000 {
        let Signal { tree, steepness } = Signal::draw(&mut Random::new(seed), 4.0, 3);
        let derivative = tree.derivative();
        for s in (0..20).map(|i| 0.1234 + 0.2 * f64::from(i)) {
            let (value, slope) = (tree.at(s), derivative.at(s));
            assert!(value.abs() <= 1.01 && slope.abs() <= 1.01 * steepness, "seed {seed} at {s}");
            // A kink can spoil the difference on one side only.
            let is_near = |step: f64| ((tree.at(s + step) - value) / step - slope).abs() < 1e-4 * (1.0 + steepness);
            assert!(is_near(STEP) || is_near(-STEP), "seed {seed} at {s}");
        }
    }
}
