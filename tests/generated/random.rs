//! Seeded choices. Numbers have three digits, so that a model that fails is easy to read.

pub struct Random(fastrand::Rng);

/// The nearest number of three significant digits.
pub fn short(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap()
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        short(low + (high - low) * self.0.f64())
    }

    /// Evenly spread on a logarithmic scale.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        short(low * (high / low).powf(self.0.f64()))
    }

    /// From `low` to `high`, both included.
    pub fn whole(&mut self, low: i32, high: i32) -> i32 {
        self.0.i32(low..=high)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.f64() < probability
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.u32(..choices.len() as u32) as usize].clone()
    }
}
