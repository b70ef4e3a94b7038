//! Every body that a run has had. Neither an index nor an id is ever used again.

use rustc_hash::FxHashMap;

use super::body::Role;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Roster {
    pub entries: Vec<Entry>,
    indices: FxHashMap<String, usize>,
    pub present_count: usize,
    /// How many of those exert the pair force.
    pub source_count: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub id: String,
    pub role: Role,
    pub removed_at: Option<f64>,
}

impl Roster {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn id(&self, body: usize) -> &str {
        &self.entries[body].id
    }

    pub fn role(&self, body: usize) -> Role {
        self.entries[body].role
    }

    pub fn present(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&body| self.entries[body].removed_at.is_none())
    }

    /// The id of the next body. By default it is its index, with primes if that is taken.
    pub fn next_id(&self, id: Option<&str>) -> Result<String> {
        let Some(id) = id.map(str::to_owned) else {
            let mut id = self.len().to_string();
            while self.indices.contains_key(&id) {
                id.push('\'');
            }
            return Ok(id);
        };
        let Some(&other) = self.indices.get(&id) else { return Ok(id) };
        let message = match self.entries[other].removed_at {
            None => format!("more than one body has the id `{id}`"),
            Some(time) => format!("the id `{id}` is that of a body which was removed at t = {time:?}"),
        };
        Err(Error::invalid(message).about(&id))
    }

    pub fn push(&mut self, id: String, role: Role) {
        self.indices.insert(id.clone(), self.len());
        self.entries.push(Entry { id, role, removed_at: None });
        self.present_count += 1;
        self.source_count += usize::from(role.exerts);
    }

    pub fn make_source(&mut self, body: usize) {
        self.source_count += usize::from(!std::mem::replace(&mut self.entries[body].role.exerts, true));
    }

    pub fn remove(&mut self, body: usize, time: f64) {
        self.entries[body].removed_at = Some(time);
        self.present_count -= 1;
        self.source_count -= usize::from(self.role(body).exerts);
    }

    pub fn index_of(&self, id: &str) -> Result<usize> {
        let missing = || Error::invalid(format!("no body has the id `{id}`")).about(id);
        self.indices.get(id).ok_or_else(missing).and_then(|&body| self.checked(body))
    }

    /// The body, if it is present.
    pub fn checked(&self, body: usize) -> Result<usize> {
        match self.entries.get(body) {
            Some(Entry { removed_at: None, .. }) => Ok(body),
            Some(Entry { id, removed_at: Some(time), .. }) => {
                Err(Error::invalid(format!("the body `{id}` was removed at t = {time:?}")).about(id))
            }
            None => Err(Error::invalid(format!("there is no body {body}; the group has {}", self.len()))),
        }
    }
}
