//! Strongly connected components, without recursion and without a vector for each component.

const UNSEEN: u32 = u32::MAX;

/// A directed graph over the nodes `0..len`.
pub(crate) struct Digraph {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Digraph {
    pub fn new(len: usize, edges: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; len + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize] += 1);
        (0..len).for_each(|node| starts[node + 1] += starts[node]);
        let mut targets = vec![0; edges.len()];
        for &(from, to) in edges.iter().rev() {
            starts[from as usize] -= 1;
            targets[starts[from as usize] as usize] = to;
        }
        Self { starts, targets }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn successors(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn reversed(&self) -> Self {
        let edges = (0..self.len() as u32).flat_map(|from| self.successors(from).iter().map(move |&to| (to, from)));
        Self::new(self.len(), &edges.collect::<Vec<_>>())
    }

    /// Breadth first from the roots, along the edges that `follow` accepts: the node that each was reached from.
    pub fn search(&self, roots: impl IntoIterator<Item = u32>, follow: impl Fn(u32, u32) -> bool) -> Vec<Option<u32>> {
        let mut parents = vec![None; self.len()];
        let mut queue: std::collections::VecDeque<u32> = roots.into_iter().collect();
        queue.iter().for_each(|&root| parents[root as usize] = Some(root));
        while let Some(node) = queue.pop_front() {
            for &next in self.successors(node) {
                if parents[next as usize].is_none() && follow(node, next) {
                    parents[next as usize] = Some(node);
                    queue.push_back(next);
                }
            }
        }
        parents
    }

    /// Tarjan's algorithm.
    pub fn components(&self) -> Components {
        let mut found = Components { roots: vec![UNSEEN; self.len()], cyclic: vec![false; self.len()] };
        let mut order = vec![UNSEEN; self.len()];
        let mut low = vec![0; self.len()];
        let (mut open, mut path, mut seen) = (Vec::new(), Vec::<(u32, usize)>::new(), 0);
        for start in 0..self.len() as u32 {
            if order[start as usize] == UNSEEN {
                path.push((start, 0));
            }
            while let Some((node, next_edge)) = path.last_mut() {
                let (node, at) = (*node, *node as usize);
                if order[at] == UNSEEN {
                    (order[at], low[at], seen) = (seen, seen, seen + 1);
                    open.push(node);
                }
                if let Some(&next) = self.successors(node).get(*next_edge) {
                    if order[next as usize] == UNSEEN {
                        path.push((next, 0));
                        continue;
                    }
                    *next_edge += 1;
                    if found.roots[next as usize] == UNSEEN {
                        low[at] = low[at].min(low[next as usize]);
                        found.cyclic[at] = true;
                    }
                    continue;
                }
                path.pop();
                while low[at] == order[at] && found.roots[at] == UNSEEN {
                    found.roots[open.pop().unwrap_or(node) as usize] = node;
                }
            }
        }
        found
    }
}

pub(crate) struct Components {
    roots: Vec<u32>,
    cyclic: Vec<bool>,
}

impl Components {
    /// One node of the component, the same for all of them. It is node 0 for the component of node 0.
    pub fn root(&self, node: u32) -> u32 {
        self.roots[node as usize]
    }

    /// An edge is on a cycle exactly when this holds for its ends.
    pub fn together(&self, one: u32, other: u32) -> bool {
        self.root(one) == self.root(other)
    }

    pub fn on_cycle(&self, node: u32) -> bool {
        self.cyclic[node as usize]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Digraph;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn components_agree_with_reachability(edges in prop::collection::vec((0..12u32, 0..12u32), 0..24)) {
            let graph = Digraph::new(12, &edges);
            let components = graph.components();
            let reaches = |from: u32, to: u32| graph.search([from], |_, _| true)[to as usize].is_some();
            for one in 0..12 {
                prop_assert_eq!(components.on_cycle(one), graph.successors(one).iter().any(|&next| reaches(next, one)));
                for other in 0..12 {
                    prop_assert_eq!(components.together(one, other), reaches(one, other) && reaches(other, one));
                }
            }
        }
    }

    #[test]
    fn a_cycle_of_a_million_nodes_needs_no_stack() {
        let edges: Vec<_> = (0..1_000_000).map(|node| (node, (node + 1) % 1_000_000)).collect();
        assert!(Digraph::new(edges.len(), &edges).components().together(0, 999_999));
    }
}
