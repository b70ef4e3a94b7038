//! Shares the members of an ensemble out among the threads, and keeps their results in order.
//!
//! A worker takes an input from a shared queue, runs it, and hands the result back; the queue passes results on in input
//! order. While one member is slow, the results after it pile up. At a limit the workers all return, and start again once
//! that member is done. So memory is bounded, yet no worker ever blocks a thread of the pool, which a member may itself be
//! using.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::sync::{Mutex, PoisonError};

/// How far each worker may run ahead of the slowest member. Enough that workers seldom have to stop.
const BACKLOG_PER_WORKER: usize = 1024;

pub(super) trait Queue<Input, T> {
    /// Takes a worker's result and gives it the next input, each with its place in the whole.
    fn exchange(&self, finished: Option<(usize, T)>) -> Option<(usize, Input)>;
}

/// Has a worker on each thread `work` until the queue gives it no more. `new_worker` is told how many inputs there are for
/// each, at most. An error from `sink` ends it all.
pub(super) fn share_out<Input, T: Send, E: Send, Worker: Send>(
    inputs: impl Iterator<Item = Input> + Send,
    new_worker: impl Fn(usize) -> Worker,
    work: impl Fn(&mut Worker, &dyn Queue<Input, T>) + Sync,
    sink: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let most = inputs.size_hint().1.unwrap_or(usize::MAX);
    let worker_count = rayon::current_num_threads().min(most);
    let mut workers = Vec::from_iter((0..worker_count).map(|_| new_worker(most.div_ceil(worker_count))));
    let (inputs, backlog_limit) = (inputs.fuse(), worker_count * BACKLOG_PER_WORKER);
    let mut line = Mutex::new(Line { inputs, sink, backlog: VecDeque::new(), backlog_limit, passed_on: 0, halt: None });
    loop {
        rayon::scope(|scope| workers.iter_mut().for_each(|worker| scope.spawn(|_| work(worker, &line))));
        match line.get_mut().unwrap_or_else(PoisonError::into_inner).halt.take() {
            Some(Halt::BacklogFull) => {}
            Some(Halt::SinkFailed(error)) => return Err(error),
            None => return Ok(()),
        }
    }
}

struct Line<Inputs, Sink, T, E> {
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

impl<Inputs: Iterator, Sink: FnMut(T) -> Result<(), E>, T, E> Queue<Inputs::Item, T>
    for Mutex<Line<Inputs, Sink, T, E>>
{
    fn exchange(&self, finished: Option<(usize, T)>) -> Option<(usize, Inputs::Item)> {
        // A poisoned lock means that the sink panicked, which the scope passes on.
        let line = &mut *self.lock().ok()?;
        if let Some((place, result)) = finished {
            line.backlog[place - line.passed_on] = Some(result);
            line.pass_on();
        }
        if line.backlog.len() >= line.backlog_limit {
            line.halt.get_or_insert(Halt::BacklogFull);
        }
        if line.halt.is_some() {
            return None;
        }
        let input = line.inputs.next()?;
        line.backlog.push_back(None);
        Some((line.passed_on + line.backlog.len() - 1, input))
    }
}

impl<Inputs, Sink: FnMut(T) -> Result<(), E>, T, E> Line<Inputs, Sink, T, E> {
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
