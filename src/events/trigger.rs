//! An event that has been triggered, and has yet to fire.

use super::state::RunState;
use super::system::System;
use crate::error::Result;
use crate::model::Direction;

/// An event that is going to fire, unless something else fails at this instant first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Triggered {
    pub event: usize,
    pub direction: Option<Direction>,
    pub delay: Option<f64>,
    /// That of an event that does not fire in this round, and must not be triggered again meanwhile.
    pub cooldown: f64,
}

impl Triggered {
    #[inline]
    pub fn new(
        system: &mut impl System,
        state: &RunState,
        event: usize,
        direction: Option<Direction>,
        may_wait: bool,
    ) -> Result<Self> {
        let delay = system.is_delayed(event).then(|| system.delay(event, &state.values)).transpose()?;
        let cooldown = if may_wait || delay.is_some() { system.cooldown(event, &state.values)? } else { 0.0 };
        Ok(Self { event, direction, delay, cooldown })
    }
}
