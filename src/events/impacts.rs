//! The impacts of one instant, one gap at a time. A row of touching bodies passes a blow along, as in Newton's cradle.

use super::engine::{Engine, Fired};
use super::fault;
use super::state::ImpactChain;
use super::system::System;
use super::transition::{Cause, Draft};
use crate::error::Result;
use crate::model::Direction;

/// A chain that loses energy converges geometrically. After this many passes it jumps to its limit, where the bodies
/// move as one. Fewer would cut short the long, finite chains between very different masses.
const PASSES_TO_COLLAPSE: u32 = 2000;

/// An elastic chain takes about the square root of the ratio of the masses in passes, so this allows a ratio of 1e10.
/// Past it, a body is taken to be jammed.
const PASSES_TO_JAM: u32 = 200_000;

pub(super) fn begin_chain<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let mut closed = std::mem::take(&mut engine.run.state.impacts.closed);
    let near_zero = engine.run.scanner.examined().filter(|&watch| engine.run.sides[watch].is_near_zero());
    closed.extend(near_zero.map(|watch| (watch, false)));
    engine.system.closed_gaps(&engine.run.state, &mut closed)?;
    engine.run.state.impacts = ImpactChain { closed, ..ImpactChain::default() };
    Ok(())
}

/// Applies the next impact, or ends the chain.
pub(super) fn next_impact<S: System>(engine: &mut Engine<S>) -> Result<Option<Fired>> {
    let direction = Some(if engine.run.way > 0.0 { Direction::Falling } else { Direction::Rising });
    while let Some(gap) = next_gap(engine)? {
        let is_resuming = std::mem::take(&mut engine.run.state.impacts.is_resuming);
        let mut draft = Draft::new(Cause::Impact, &engine.run.state, &mut engine.transition);
        let Some((event, impact)) = engine.system.strike(gap, &mut draft) else {
            engine.run.state.impacts.next += 1;
            continue;
        };
        engine.remember_state();
        // A surface stops the run before the bounce, so the transition is dropped, and written again on resuming.
        if !is_resuming && engine.system.stops(event, &engine.run.values)? {
            engine.run.state.impacts.is_resuming = true;
            return Ok(Some(Fired { event, direction, stops: true }));
        }
        let impact = impact?;
        engine.run.apply(&mut engine.transition);
        let chain = &mut engine.run.state.impacts;
        (chain.closed[chain.next].1, chain.struck_in_pass) = (true, true);
        chain.next += 1;
        chain.has_lost_energy |= impact.loses_energy;
        chain.hardest = chain.hardest.max(impact.approach);
        // A lone surface that has sent the body back needs no second pass.
        let is_done = chain.closed.len() == 1 && impact.rebounds;
        if is_done {
            chain.closed.clear();
        }
        if is_done || !is_resuming {
            return Ok((!is_resuming).then_some(Fired { event, direction, stops: false }));
        }
    }
    Ok(None)
}

/// The gap to look at next, in another pass if this one has struck any. Ends the chain if there is none.
fn next_gap<S: System>(engine: &mut Engine<S>) -> Result<Option<usize>> {
    let chain = &mut engine.run.state.impacts;
    if let Some(&(gap, _)) = chain.closed.get(chain.next) {
        return Ok(Some(gap));
    }
    let has_collapsed = chain.struck_in_pass && chain.has_lost_energy && chain.passes >= PASSES_TO_COLLAPSE;
    if has_collapsed || !chain.struck_in_pass {
        engine.transit(Cause::Guard, |system, draft| system.end_impacts(has_collapsed, draft))?;
        engine.run.state.impacts.closed.clear();
        return Ok(None);
    }
    if chain.passes >= PASSES_TO_JAM {
        return Err(fault::jammed(&engine.system, chain.closed.iter().filter(|gap| gap.1).map(|gap| gap.0)));
    }
    (chain.next, chain.struck_in_pass, chain.passes) = (0, false, chain.passes + 1);
    Ok(Some(chain.closed[0].0))
}
