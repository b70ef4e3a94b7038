//! The members of a sweep: a grid of values, and one shard's slice of it.

use std::ops::Range;
use std::str::FromStr;

use crate::options::{count, number};

/// One axis of the grid.
#[derive(Clone)]
pub struct Axis {
    pub name: String,
    from: f64,
    to: f64,
    count: u64,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "expected NAME=FROM:TO:COUNT, as in e=0.5:0.9:41";
        let (name, range) = text.split_once('=').ok_or(FORM)?;
        let [from, to, points] = range.split(':').collect::<Vec<_>>()[..] else { return Err(FORM.into()) };
        Ok(Self { name: name.trim().to_owned(), from: number(from)?, to: number(to)?, count: count(points)? })
    }
}

impl Axis {
    pub fn values(&self) -> Vec<f64> {
        (0..self.count).map(|index| self.value(index)).collect()
    }

    /// Both ends are exact. Dividing last gives 0.3, not 0.30000000000000004, between round ends.
    fn value(&self, index: u64) -> f64 {
        let (passed, ahead) = (index as f64, (self.count - 1 - index) as f64);
        let between = (self.from * ahead + self.to * passed) / (ahead + passed);
        match index {
            0 => self.from,
            _ if ahead == 0.0 => self.to,
            _ => between.clamp(self.from.min(self.to), self.from.max(self.to)),
        }
    }
}

/// The number of members, unless it overflows.
pub fn size(axes: &[Axis]) -> Option<u64> {
    axes.iter().try_fold(1_u64, |size, axis| size.checked_mul(axis.count))
}

/// A member's value on each axis. The last axis changes fastest.
pub fn values(axes: &[Axis], mut member: u64) -> Vec<f64> {
    let mut values = vec![0.0; axes.len()];
    for (value, axis) in values.iter_mut().zip(axes).rev() {
        *value = axis.value(member % axis.count);
        member /= axis.count;
    }
    values
}

#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1.
    number: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(number, total)| (count(number), count(total))) {
            Some((Ok(number), Ok(count))) if number <= count => Ok(Self { number, count }),
            _ => Err("expected K/N with K from 1 to N, as in 3/8".into()),
        }
    }
}

impl Shard {
    /// Consecutive members, so that the shards in order are the whole in order.
    pub fn members(self, size: u64) -> Range<u64> {
        let end_of = |number: u64| (u128::from(size) * u128::from(number) / u128::from(self.count)) as u64;
        end_of(self.number - 1)..end_of(self.number)
    }
}
