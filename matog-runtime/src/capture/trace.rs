//! The order of a run's events, with repeats folded, loops within loops too.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::layout::Layout;

/// The longest loop body that is folded, in already folded items.
const LONGEST_BODY: usize = 64;

/// The most items that a trace holds. It ends early beyond that.
const MAX_ITEMS: usize = 1 << 20;

/// Something that happened to arrays. An array's number is reused once it is dropped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum Event {
    /// An array was made, as one of the capture's declarations says.
    Creation { array: u32, declaration: u32 },
    /// About this many elements went to or came from the host.
    Transfer { array: u32, upload: bool, elements: u64 },
    /// One of the capture's sites was launched.
    Launch { site: u32, arrays: Vec<u32> },
    /// The array that has just been made is a copy of another, and has its layout.
    Clone { array: u32, source: u32 },
    /// An array was lent to another library, which needs this layout.
    Loan { array: u32, layout: Layout },
}

/// A node's index, and how many times it repeats.
type Item = (u32, u64);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Node {
    Event(Event),
    /// Its items are earlier nodes.
    Body(Vec<Item>),
}

/// A folded list of events.
#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    nodes: Vec<Node>,
    items: Vec<Item>,
    #[serde(skip)]
    known: HashMap<Node, u32>,
    #[serde(skip)]
    stored: usize,
}

impl Trace {
    fn intern(&mut self, node: Node) -> u32 {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.stored += if let Node::Body(items) = node { items.len() } else { 1 };
            self.nodes.push(node.clone());
            self.nodes.len() as u32 - 1
        })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.items.len() + self.stored >= MAX_ITEMS
    }

    /// Appends an event, unless the trace is full.
    pub fn push(&mut self, event: Event) {
        if !self.is_full() {
            let node = self.intern(Node::Event(event));
            self.items.push((node, 1));
            while self.fold() {}
        }
    }

    /// Folds the last items into the ones before them, if they repeat those.
    fn fold(&mut self) -> bool {
        let len = self.items.len();
        for body in 1..len.min(LONGEST_BODY + 1) {
            let (earlier, last) = self.items.split_at(len - body);
            let (node, _) = earlier[earlier.len() - 1];
            let again = match (last, &self.nodes[node as usize]) {
                (&[(same, count)], _) if same == node => count,
                (_, Node::Body(items)) if items == last => 1,
                _ if earlier.ends_with(last) => {
                    let node = self.intern(Node::Body(last.to_vec()));
                    self.items.splice(len - 2 * body.., [(node, 2)]);
                    return true;
                }
                _ => continue,
            };
            self.items.truncate(len - body);
            self.items[len - body - 1].1 += again;
            return true;
        }
        false
    }

    /// The distinct events.
    pub fn distinct(&self) -> impl Iterator<Item = &Event> {
        self.nodes.iter().filter_map(|node| if let Node::Event(event) = node { Some(event) } else { None })
    }

    /// Whether every item is an earlier node that happens at least once, so that unfolding ends.
    pub(super) fn is_sound(&self) -> bool {
        let before = |items: &[Item], end: usize| {
            items.iter().all(|&(node, count)| (node as usize) < end && count > 0)
        };
        let sound = |(i, node): (usize, &Node)| !matches!(node, Node::Body(items) if items.is_empty() || !before(items, i));
        before(&self.items, self.nodes.len()) && self.nodes.iter().enumerate().all(sound)
    }

    /// The events in order. If there are more than `most`, the longest loops are shortened first, and
    /// then the end is cut.
    pub fn events(&self, most: usize) -> Vec<&Event> {
        let length = |repeats: u64| {
            let sum = |items: &[Item], lengths: &[u64]| {
                let parts = items
                    .iter()
                    .map(|&(node, count)| lengths[node as usize].saturating_mul(count.min(repeats)));
                parts.fold(0, u64::saturating_add)
            };
            let mut lengths = Vec::new();
            for node in &self.nodes {
                lengths.push(if let Node::Body(items) = node { sum(items, &lengths) } else { 1 });
            }
            sum(&self.items, &lengths)
        };
        let mut caps = (10..64).rev().map(|bits| 1 << bits);
        let repeats = caps.find(|&repeats| length(repeats) <= most as u64).unwrap_or(1 << 10);
        let capped = |&(node, count): &Item| (node, count.min(repeats));
        let mut events = Vec::new();
        let mut stack = Vec::from_iter(self.items.iter().rev().map(capped));
        while let Some((node, count)) = stack.pop().filter(|_| events.len() < most) {
            stack.extend((count > 1).then_some((node, count - 1)));
            match &self.nodes[node as usize] {
                Node::Event(event) => events.push(event),
                Node::Body(items) => stack.extend(items.iter().rev().map(capped)),
            }
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(sites: &[u32]) -> Trace {
        let mut trace = Trace::default();
        sites.iter().for_each(|&site| trace.push(Event::Launch { site, arrays: vec![] }));
        trace
    }

    fn sites(trace: &Trace, most: usize) -> Vec<u32> {
        let site =
            |event: &Event| if let Event::Launch { site, .. } = event { *site } else { unreachable!() };
        trace.events(most).into_iter().map(site).collect()
    }

    #[test]
    fn unfolding_gives_back_what_was_folded() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut list = Vec::new();
            for _ in 0..rng.usize(..12) {
                list.push(rng.u32(..3));
                let body = list[rng.usize(..list.len())..].to_vec();
                list.extend(body.repeat(rng.usize(..if list.len() < 500 { 4 } else { 1 })));
            }
            let trace = folded(&list);
            assert!(trace.is_sound());
            assert_eq!(sites(&trace, usize::MAX), list);
        }
    }

    #[test]
    fn nested_loops_take_constant_space() {
        let step = [[0, 1].repeat(20), vec![2; 7], vec![3]].concat();
        let trace = folded(&step.repeat(5000));
        assert!(trace.items.len() + trace.stored < 40, "{} + {}", trace.items.len(), trace.stored);
    }

    #[test]
    fn a_long_trace_keeps_its_last_phase() {
        let shortened = sites(&folded(&[vec![0; 100_000], vec![1; 50]].concat()), 5000);
        assert_eq!(shortened, [vec![0; 4096], vec![1; 50]].concat());
    }
}
