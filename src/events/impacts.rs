//! The impacts of one instant, one gap at a time. A row of touching bodies passes a blow along, as in Newton's cradle.

use super::engine::{Engine, Fired};
use super::fault;
use super::journal::{self, Note};
use super::state::{ClosedGap, ImpactChain};
use super::system::System;
use super::transition::{Cause, Draft};
use crate::error::Result;
use crate::model::Direction;

/// Inelastic impacts may go on without end, converging on bodies that move as one (McNamara and Young, Physics of
/// Fluids A 4, 1992). A chain that ends by itself has a [loss](ClosedGap::loss) of a few at each gap. One that has
/// this much at some gap is collapsing, and jumps to its limit.
const LOSS_OF_A_GAP: f64 = 16.0;

/// It waits for this much over all its gaps, since a chain of few is cheap to follow down to rounding.
const LOSS_OF_A_CHAIN: f64 = 128.0;

/// An elastic chain takes about the square root of the ratio of the masses in passes, so this allows a ratio of 1e10.
/// Past it, the chain collapses if it loses any energy, and otherwise the body is jammed.
pub(crate) const MOST_PASSES: u32 = 200_000;

pub(super) fn begin_chain<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let mut closed = std::mem::take(&mut engine.run.state.impacts.closed);
    let near_zero = engine.run.scanner.examined().filter(|&watch| engine.run.sides[watch].is_near_zero());
    closed.extend(near_zero.map(|watch| ClosedGap { watch, ..ClosedGap::default() }));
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
        if !is_resuming && engine.system.stops(event, &engine.run)? {
            engine.run.state.impacts.is_resuming = true;
            journal::note(&mut engine.journal, Note::Struck { surface: gap.watch, impulse: None });
            return Ok(Some(Fired { event, direction, stops: true, impulse: None }));
        }
        let impact = impact?;
        engine.apply(Note::Struck { surface: gap.watch, impulse: Some(impact.impulse) });
        let chain = &mut engine.run.state.impacts;
        chain.closed[chain.next] = ClosedGap { last_struck: Some(chain.passes), loss: gap.loss + impact.loss, ..gap };
        (chain.next, chain.struck_in_pass) = (chain.next + 1, true);
        chain.hardest = chain.hardest.max(impact.approach);
        // A lone surface that has sent the body back needs no second pass.
        let is_done = chain.closed.len() == 1 && impact.rebounds;
        if is_done {
            chain.closed.clear();
        }
        if is_done || !is_resuming {
            return Ok((!is_resuming).then_some(Fired {
                event,
                direction,
                stops: false,
                impulse: Some(impact.impulse),
            }));
        }
    }
    Ok(None)
}

/// The gap to look at next, in another pass if this one has struck any. Ends the chain if there is none.
fn next_gap<S: System>(engine: &mut Engine<S>) -> Result<Option<ClosedGap>> {
    let chain = &mut engine.run.state.impacts;
    if let Some(&gap) = chain.closed.get(chain.next) {
        return Ok(Some(gap));
    }
    let (total, worst) = chain.closed.iter().fold((0.0, 0.0), |(sum, most), gap| (sum + gap.loss, gap.loss.max(most)));
    let is_collapsing =
        worst >= LOSS_OF_A_GAP && total >= LOSS_OF_A_CHAIN || total > 0.0 && chain.passes >= MOST_PASSES;
    if is_collapsing || !chain.struck_in_pass {
        let has_collapsed = chain.struck_in_pass;
        engine.transit(Cause::Guard, |system, draft| system.end_impacts(has_collapsed, draft))?;
        engine.run.state.impacts.closed.clear();
        return Ok(None);
    }
    if chain.passes >= MOST_PASSES {
        return Err(fault::jammed(
            &engine.system,
            chain.closed.iter().filter_map(|gap| gap.last_struck.and(Some(gap.watch))),
        ));
    }
    (chain.next, chain.struck_in_pass, chain.passes) = (0, false, chain.passes + 1);
    Ok(Some(chain.closed[0]))
}
