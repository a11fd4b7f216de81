//! A directed graph over dense indexes, and the linear-time algorithms that the engine runs on one.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// For each step, the steps that it waits for.
#[derive(Debug, Default)]
pub(crate) struct Dag {
    /// Step `n` waits for `targets[starts[n]..starts[n + 1]]`.
    starts: Vec<usize>,
    targets: Vec<usize>,
}

impl Dag {
    /// From `(step, what it waits for)` pairs.
    pub(crate) fn new(steps: usize, edges: &(impl Iterator<Item = (usize, usize)> + Clone)) -> Self {
        let mut starts = vec![0; steps + 1];
        edges.clone().for_each(|(from, _)| starts[from + 1] += 1);
        (0..steps).for_each(|step| starts[step + 1] += starts[step]);
        let (mut next, mut targets) = (starts.clone(), vec![0; starts[steps]]);
        for (from, to) in edges.clone() {
            targets[next[from]] = to;
            next[from] += 1;
        }
        Self { starts, targets }
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub(crate) fn waits_for(&self, step: usize) -> &[usize] {
        &self.targets[self.starts[step]..self.starts[step + 1]]
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.len()).flat_map(|from| self.waits_for(from).iter().map(move |&to| (from, to)))
    }

    pub(crate) fn reversed(&self) -> Self {
        Self::new(self.len(), &self.edges().map(|(from, to)| (to, from)))
    }

    /// Each step after those that it waits for. Steps on or after a cycle are left out.
    pub(crate) fn order(&self) -> Vec<usize> {
        let waiters = self.reversed();
        let mut waiting: Vec<_> = (0..self.len()).map(|step| self.waits_for(step).len()).collect();
        let mut order: Vec<_> = (0..self.len()).filter(|&step| waiting[step] == 0).collect();
        let mut next = 0;
        while let Some(&step) = order.get(next) {
            next += 1;
            for &waiter in waiters.waits_for(step) {
                waiting[waiter] -= 1;
                order.extend((waiting[waiter] == 0).then_some(waiter));
            }
        }
        order
    }

    /// For each step, the most steps that count on any chain of those that wait for it.
    pub(crate) fn heights(&self, counts: impl Fn(usize) -> bool) -> Vec<u32> {
        let mut heights = vec![0; self.len()];
        for step in self.order().into_iter().rev() {
            let height = heights[step] + u32::from(counts(step));
            for &first in self.waits_for(step) {
                heights[first] = height.max(heights[first]);
            }
        }
        heights
    }

    /// Marks the roots and all that they wait for, directly or not.
    pub(crate) fn reach(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        let mut stack: Vec<_> = roots.into_iter().collect();
        while let Some(step) = stack.pop() {
            if !std::mem::replace(&mut reached[step], true) {
                stack.extend(self.waits_for(step));
            }
        }
        reached
    }

    /// A number for each step, shared by exactly those that lie on a cycle together (Kosaraju's algorithm).
    pub(crate) fn components(&self) -> Vec<usize> {
        let waiters = self.reversed();
        let mut components = vec![usize::MAX; self.len()];
        for root in self.finishing_order().into_iter().rev() {
            let mut stack = vec![root];
            while let Some(step) = stack.pop() {
                if components[step] == usize::MAX {
                    components[step] = root;
                    stack.extend(waiters.waits_for(step));
                }
            }
        }
        components
    }

    fn finishing_order(&self) -> Vec<usize> {
        let (mut seen, mut finished, mut stack) = (vec![false; self.len()], Vec::new(), Vec::new());
        for root in 0..self.len() {
            if !std::mem::replace(&mut seen[root], true) {
                stack.push((root, self.waits_for(root).iter()));
            }
            while let Some((step, rest)) = stack.last_mut() {
                if let Some(&next) = rest.find(|&&next| !seen[next]) {
                    seen[next] = true;
                    stack.push((next, self.waits_for(next).iter()));
                } else {
                    finished.push(*step);
                    stack.pop();
                }
            }
        }
        finished
    }

    /// One short loop from each knot of cycles. Each step of a loop waits for the next, and the last for the first.
    pub(crate) fn cycles(&self) -> Vec<Vec<usize>> {
        /// Trying every start would be quadratic, and a knot this large has a short loop through some of its first.
        const STARTS_TRIED: usize = 32;
        let components = self.components();
        let mut knots: std::collections::BTreeMap<usize, Vec<usize>> = std::collections::BTreeMap::new();
        components.iter().enumerate().for_each(|(step, &component)| knots.entry(component).or_default().push(step));
        let shortest = |knot: &Vec<usize>| {
            knot.iter()
                .take(STARTS_TRIED)
                .filter_map(|&start| self.loop_through(start, &components))
                .min_by_key(Vec::len)
        };
        knots.values().filter_map(shortest).collect()
    }

    fn loop_through(&self, start: usize, components: &[usize]) -> Option<Vec<usize>> {
        let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
        while let Some(step) = queue.pop_front() {
            for &next in self.waits_for(step).iter().filter(|&&next| components[next] == components[start]) {
                if next == start {
                    let mut steps: Vec<_> =
                        std::iter::successors(Some(step), |it| came_from.get(it).copied()).collect();
                    steps.reverse();
                    return Some(steps);
                }
                came_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    step
                });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dag(steps: usize, edges: &[(usize, usize)]) -> Dag {
        Dag::new(steps, &edges.iter().copied())
    }

    #[test]
    fn order_puts_dependencies_first_and_leaves_cycles_out() {
        assert_eq!(dag(3, &[(0, 1), (1, 2)]).order(), [2, 1, 0]);
        assert_eq!(dag(4, &[(0, 1), (1, 0), (2, 0), (1, 3)]).order(), [3]);
    }

    #[test]
    fn a_height_is_the_longest_chain_of_waiters() {
        assert_eq!(dag(4, &[(1, 0), (2, 1), (3, 0)]).heights(|_| true), [2, 1, 0, 0]);
    }

    #[test]
    fn each_knot_gives_its_shortest_loop() {
        let mut cycles = dag(6, &[(0, 1), (1, 2), (2, 3), (3, 0), (2, 1), (4, 4), (5, 0)]).cycles();
        cycles.sort();
        assert_eq!(cycles, [vec![1, 2], vec![4]]);
    }

    #[test]
    fn a_long_chain_needs_no_recursion() {
        let edges: Vec<_> = (0..200_000).map(|step| (step, (step + 1) % 200_000)).collect();
        assert_eq!(dag(200_000, &edges).cycles()[0].len(), 200_000);
    }
}
