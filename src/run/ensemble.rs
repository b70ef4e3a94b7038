//! Ensembles: one compiled system, run from many inputs on every core.

use std::convert::Infallible;
use std::sync::Arc;

use super::integrator::{Integrable, Integrator};
use super::queue::{Queue, share_out};
use crate::error::Result;

impl<D: Integrable + Clone + Send + Sync> Integrator<D> {
    /// Runs `member` for each input, on every core, and gives the results in the order of the inputs.
    ///
    /// Each member gets a copy of this integrator that is [`reset`](Self::reset) to the start, with this one's params
    /// and budget. It sees nothing that another member did, so the results do not depend on the number of threads,
    /// and a member that fails spoils no other. Initial values follow a param that a member sets before it runs.
    ///
    /// Members of a `Model` that each make one run are quicker as a [`batch`](Integrator::batch).
    ///
    /// The threads are those of the current [rayon](https://docs.rs/rayon) pool; `RAYON_NUM_THREADS` sets their number.
    ///
    /// ```
    /// use carom::{Event, Model};
    ///
    /// let mut model = Model::new();
    /// let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
    /// model.rate(y, v);
    /// model.rate(v, -2.0);
    /// model.add("ground", Event::falling(y).stop());
    ///
    /// let times = model.compile()?.ensemble([1.0, 4.0, 9.0], |ball, height| {
    ///     ball.set(y, height)?;
    ///     ball.run(10.0)?;
    ///     Ok(ball.time())
    /// });
    /// for (time, expected) in times.into_iter().zip([1.0, 2.0, 3.0]) {
    ///     assert!((time? - expected).abs() < 1e-15);
    /// }
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn ensemble<Input, T: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        member: impl Fn(&mut Self, Input) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        collect_results(|sink| self.ensemble_streamed(inputs, member, sink))
    }

    /// Like [`ensemble`](Self::ensemble), but passes each result to `sink` as soon as those before it have gone, so
    /// that memory does not grow with the number of members. An error from `sink` ends the ensemble.
    pub fn ensemble_streamed<Input, T: Send, E: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        member: impl Fn(&mut Self, Input) -> Result<T> + Sync,
        sink: impl FnMut(Result<T>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        run_members(self, inputs, |run, input| run.reset_to(self).and_then(|()| member(run, input)), sink)
    }

    /// Undoes whatever a member can do to its copy of `original`, and keeps the copy's buffers.
    pub(super) fn reset_to(&mut self, original: &Self) -> Result<()> {
        if !Arc::ptr_eq(self.engine.system.names(), original.engine.system.names())
            || self.log().inputs != original.log().inputs
        {
            self.clone_from(original);
        } else if self.engine.system.changes_as_it_runs() {
            self.engine.system.clone_from(&original.engine.system);
        }
        self.engine.needs_interior = original.engine.needs_interior;
        self.recorder.detail = original.recorder.detail;
        self.meter.clone_from(&original.meter);
        self.reset_with(original.engine.run.values.clone())
    }
}

/// Has each thread run one `member` after another on its own copy of `original`.
pub(crate) fn run_members<R: Clone + Send, Input, T: Send, E: Send>(
    original: &R,
    inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
    member: impl Fn(&mut R, Input) -> T + Sync,
    sink: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let work = |copy: &mut R, queue: &dyn Queue<Input, T>| {
        let mut finished = None;
        while let Some((place, input)) = queue.exchange(finished.take()) {
            finished = Some((place, member(copy, input)));
        }
    };
    share_out(inputs.into_iter(), |_| original.clone(), work, sink)
}

type Sink<'a, T> = &'a mut (dyn FnMut(T) -> Result<(), Infallible> + Send);

/// All that `stream` passes to the sink that it is given.
pub(crate) fn collect_results<T: Send>(stream: impl FnOnce(Sink<'_, T>) -> Result<(), Infallible>) -> Vec<T> {
    let mut results = Vec::new();
    let Ok(()) = stream(&mut |result| {
        results.push(result);
        Ok(())
    });
    results
}
