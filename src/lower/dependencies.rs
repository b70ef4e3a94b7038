//! Bookkeeping for visiting the items of a graph after those that they need.

pub(super) struct Dependencies {
    /// The users of item `i` are `users[starts[i]..starts[i + 1]]`.
    starts: Vec<usize>,
    users: Vec<usize>,
    unresolved: Vec<usize>,
}

impl Dependencies {
    pub fn new<I: Iterator<Item = usize>>(count: usize, needs: impl Fn(usize) -> I) -> Self {
        let (mut starts, mut unresolved) = (vec![0; count + 1], vec![0; count]);
        for (user, unresolved) in unresolved.iter_mut().enumerate() {
            *unresolved = needs(user).map(|needed| starts[needed] += 1).count();
        }
        for item in 0..count {
            starts[item + 1] += starts[item];
        }
        let mut users = vec![0; starts[count]];
        for user in (0..count).rev() {
            needs(user).for_each(|needed| {
                starts[needed] -= 1;
                users[starts[needed]] = user;
            });
        }
        Self { starts, users, unresolved }
    }

    /// The items that wait for nothing.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        (0..self.unresolved.len()).filter(|&item| self.unresolved[item] == 0)
    }

    /// Marks an item as done, and passes on each user that now waits for nothing.
    pub fn resolve(&mut self, item: usize, mut is_ready: impl FnMut(usize)) {
        for &user in &self.users[self.starts[item]..self.starts[item + 1]] {
            self.unresolved[user] -= 1;
            if self.unresolved[user] == 0 {
                is_ready(user);
            }
        }
    }
}
