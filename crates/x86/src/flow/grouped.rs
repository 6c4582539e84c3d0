//! Many short lists in one allocation.

/// A list of items for each index below some count.
pub struct Grouped<T> {
    /// Where each group starts in `items`, and then where the last one ends.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Grouped<T> {
    fn default() -> Self {
        Grouped { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Grouped<T> {
    /// Sorts items into `count` groups, keeping their order within each.
    pub fn new(count: usize, entries: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 2];
        entries.clone().for_each(|(group, _)| starts[group + 2] += 1);
        for group in 2..starts.len() {
            starts[group] += starts[group - 1];
        }
        let first = entries.clone().next();
        let mut items = first.map_or(Vec::new(), |(_, item)| vec![item; starts[count + 1] as usize]);
        entries.for_each(|(group, item)| {
            items[starts[group + 1] as usize] = item;
            starts[group + 1] += 1;
        });
        starts.pop();
        Grouped { starts, items }
    }

    #[inline]
    pub fn get(&self, group: usize) -> &[T] {
        &self.items[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    /// Adds an item to the group that is not yet closed.
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    /// Ends the group that `push` was adding to.
    pub fn close_group(&mut self) {
        self.starts.push(self.items.len() as u32);
    }

    pub fn sort_groups(&mut self)
    where
        T: Ord,
    {
        for bounds in self.starts.windows(2).filter(|bounds| bounds[1] - bounds[0] > 1) {
            self.items[bounds[0] as usize..bounds[1] as usize].sort_unstable();
        }
    }
}
