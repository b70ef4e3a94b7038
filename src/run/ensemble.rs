//! Ensembles: one compiled system, run from many inputs on every core.
//!
//! Each worker owns one copy of the integrator. It takes an input from a shared queue, runs it, and hands the result
//! back; the queue passes results on in input order. While one member is slow, the results after it pile up. At a
//! limit the workers all return, and start again once that member is done. So memory is bounded, yet no worker ever
//! blocks a thread of the pool, which a member may itself be using.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::iter::Fuse;
use std::sync::{Arc, Mutex, PoisonError};

use super::integrator::{Integrable, Integrator};
use crate::error::Result;

/// How far each worker may run ahead of the slowest member. Enough that workers seldom have to stop.
const BACKLOG_PER_WORKER: usize = 1024;

impl<D: Integrable + Clone + Send + Sync> Integrator<D> {
    /// Runs `member` for each input, on every core, and gives the results in the order of the inputs.
    ///
    /// Each member gets a copy of this integrator that is [`reset`](Self::reset) to the start, with this one's params
    /// and budget. It sees nothing that another member did, so the results do not depend on the number of threads,
    /// and a member that fails spoils no other. Initial values follow a param that a member sets before it runs.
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
        let mut results = Vec::new();
        let Ok(()) = self.ensemble_streamed(inputs, member, |result| {
            results.push(result);
            Ok::<(), Infallible>(())
        });
        results
    }

    /// Like [`ensemble`](Self::ensemble), but passes each result to `sink` as soon as those before it have gone, so
    /// that memory does not grow with the number of members. An error from `sink` ends the ensemble.
    pub fn ensemble_streamed<Input, T: Send, E: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        member: impl Fn(&mut Self, Input) -> Result<T> + Sync,
        sink: impl FnMut(Result<T>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let inputs = inputs.into_iter().fuse();
        let worker_count = rayon::current_num_threads().min(inputs.size_hint().1.unwrap_or(usize::MAX));
        let mut workers = vec![self.clone(); worker_count];
        let backlog_limit = worker_count * BACKLOG_PER_WORKER;
        let mut queue =
            Mutex::new(Queue { inputs, sink, backlog: VecDeque::new(), backlog_limit, passed_on: 0, halt: None });
        let work = |integrator: &mut Self, queue: &Mutex<Queue<_, _, _, _>>| {
            let mut finished = None;
            // A poisoned queue means that the sink panicked, which the scope passes on.
            while let Some((place, input)) = queue.lock().ok().and_then(|mut queue| queue.exchange(finished.take())) {
                finished = Some((place, integrator.reset_to(self).and_then(|()| member(integrator, input))));
            }
        };
        loop {
            rayon::scope(|scope| workers.iter_mut().for_each(|worker| scope.spawn(|_| work(worker, &queue))));
            match queue.get_mut().unwrap_or_else(PoisonError::into_inner).halt.take() {
                Some(Halt::BacklogFull) => {}
                Some(Halt::SinkFailed(error)) => return Err(error),
                None => return Ok(()),
            }
        }
    }

    /// Undoes whatever a member can do to its copy of `original`, and keeps the copy's buffers.
    fn reset_to(&mut self, original: &Self) -> Result<()> {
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

struct Queue<Inputs, Sink, T, E> {
    inputs: Fuse<Inputs>,
    sink: Sink,
    /// A slot for each member that has started and whose result the sink has not had yet.
    backlog: VecDeque<Option<T>>,
    backlog_limit: usize,
    passed_on: usize,
    halt: Option<Halt<E>>,
}

enum Halt<E> {
    BacklogFull,
    SinkFailed(E),
}

impl<Inputs: Iterator, Sink: FnMut(T) -> Result<(), E>, T, E> Queue<Inputs, Sink, T, E> {
    /// Takes a worker's result and gives it the next input, each with its place in the whole.
    fn exchange(&mut self, finished: Option<(usize, T)>) -> Option<(usize, Inputs::Item)> {
        if let Some((place, result)) = finished {
            self.backlog[place - self.passed_on] = Some(result);
            self.pass_on();
        }
        if self.backlog.len() >= self.backlog_limit {
            self.halt.get_or_insert(Halt::BacklogFull);
        }
        if self.halt.is_some() {
            return None;
        }
        let input = self.inputs.next()?;
        self.backlog.push_back(None);
        Some((self.passed_on + self.backlog.len() - 1, input))
    }

    fn pass_on(&mut self) {
        while !matches!(self.halt, Some(Halt::SinkFailed(_)))
            && let Some(result) = self.backlog.front_mut().and_then(Option::take)
        {
            self.backlog.pop_front();
            self.passed_on += 1;
            if let Err(error) = (self.sink)(result) {
                self.halt = Some(Halt::SinkFailed(error));
            }
        }
    }
}
