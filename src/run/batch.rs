//! Ensembles whose members share the SIMD lanes of each core.

use super::ensemble::collect_results;
use super::integrator::Integrator;
use super::observer::Observer;
use super::outcome::Outcome;
use super::queue::{Queue, share_out};
use super::team::Team;
use crate::error::Result;

impl Integrator {
    /// Like [`ensemble`](Self::ensemble), but each core steps four or eight members at once, one in each SIMD lane.
    ///
    /// `start` readies a member, and gives the time to run it until. `finish` reads it after that run, unless that has failed.
    /// Every member has the very digits and events that it would have alone.
    ///
    /// ```
    /// use carom::{Event, Model, math::sin};
    ///
    /// let mut model = Model::new();
    /// let [angle, rate] = model.states([("angle", 1.0), ("rate", 0.0)]);
    /// model.rate(angle, rate);
    /// model.rate(rate, -sin(angle));
    /// model.add("bottom", Event::falling(angle).stop());
    ///
    /// let periods = model.compile()?.batch(
    ///     [0.001, 1.0, 2.0, 3.0],
    ///     |pendulum, &amplitude| pendulum.set(angle, amplitude).map(|()| 100.0),
    ///     |pendulum, _amplitude, _outcome| 4.0 * pendulum.time(),
    /// );
    /// assert!((periods[0].clone()? - std::f64::consts::TAU).abs() < 1e-6);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn batch<Input, T: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        start: impl Fn(&mut Self, &Input) -> Result<f64> + Sync,
        finish: impl Fn(&Self, Input, Outcome) -> T + Sync,
    ) -> Vec<Result<T>> {
        struct Unobserved<Input>(Input);
        impl<Input> Observer for Unobserved<Input> {}

        collect_results(|sink| {
            self.batch_streamed(
                inputs.into_iter().map(Unobserved),
                |integrator, input| start(integrator, &input.0),
                |integrator, input, outcome| outcome.map(|outcome| finish(integrator, input.0, outcome)),
                sink,
            )
        })
    }

    /// Like [`batch`](Self::batch), with callbacks, and in memory that does not grow with the number of members.
    ///
    /// Each input is the [`Observer`] of its own run. `finish` also gets the members that fail, in `start` or later, with
    /// their last good state. Each result goes to `sink` as soon as those before it have gone. An error from `sink` ends the
    /// batch.
    pub fn batch_streamed<Input: Observer, T: Send, E: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        start: impl Fn(&mut Self, &mut Input) -> Result<f64> + Sync,
        finish: impl Fn(&Self, Input, Result<Outcome>) -> T + Sync,
        sink: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let start = |integrator: &mut Self, input: &mut Input| {
            integrator.reset_to(self).and_then(|()| start(integrator, input))
        };
        let work = |team: &mut Team, queue: &dyn Queue<Input, T>| team.work(queue, &start, &finish);
        share_out(inputs.into_iter(), |most| Team::new(self, most), work, sink)
    }
}
