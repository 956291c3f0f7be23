//! The bytes that a launch moves in an array under any layout, from the elements that some of its threads use.

use serde::{Deserialize, Serialize};

use super::mapping::{MAX_RANK, Mapping};
use crate::Result;

/// The threads whose accesses a GPU serves together.
pub(crate) const WARP: u32 = 32;

/// The bytes that move together: a GPU's sector, and a CPU's cache line.
const SECTOR: usize = 32;
const LINE: usize = 64;

/// An array below this size stays in the cache of any device.
pub(crate) const CACHED_BYTES: usize = 4 << 20;

/// The most bytes that one instruction of a thread moves, and that one of a CPU's vectorised loop does.
const THREAD_VECTOR: usize = 16;
const LOOP_VECTOR: f64 = 32.0;

/// A CPU does not vectorise the loop over threads that each use more elements than this, since those have loops.
const MOST_VECTORISED_TURNS: u32 = 32;

/// A CPU prefetches for about this many streams. With more, its memory is slower by the factor.
const PREFETCHED_STREAMS: usize = 24;
const UNPREFETCHED_FACTOR: f64 = 1.5;

/// What else takes as long as moving a byte: a byte that a GPU's caches serve, and a CPU's load or store.
const REQUESTED_WEIGHT: f64 = 0.25;
const INSTRUCTION_WEIGHT: f64 = 3.0;

/// One thread's use of one element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[usize; 4]", into = "[usize; 4]")]
pub struct ElementUse {
    /// Neighbouring threads have neighbouring numbers.
    pub thread: u32,
    /// How many elements the thread has used before.
    pub turn: u32,
    /// In row-major order.
    pub position: usize,
    /// An index into [`Accesses::leaf_sets`].
    pub leaves: usize,
}

impl From<[usize; 4]> for ElementUse {
    fn from([thread, turn, position, leaves]: [usize; 4]) -> Self {
        Self { thread: thread as u32, turn: turn as u32, position, leaves }
    }
}

impl From<ElementUse> for [usize; 4] {
    fn from(used: ElementUse) -> Self {
        [used.thread as usize, used.turn as usize, used.position, used.leaves]
    }
}

impl ElementUse {
    /// Uses that agree in this are taken to come from the same instructions of one warp.
    pub(crate) fn request(&self) -> (u32, u32) {
        (self.thread / WARP, self.turn)
    }
}

/// The leaves that a thread loads from an element, and those that it stores.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub struct LeafSet {
    pub loaded: Vec<usize>,
    pub stored: Vec<usize>,
}

/// How some of a launch's threads use one array.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Accesses {
    /// By their warps, then by their turns, and then by their threads.
    pub uses: Vec<ElementUse>,
    /// What the uses refer to.
    pub leaf_sets: Vec<LeafSet>,
    /// The whole launch has this many times as many uses.
    pub scale: f64,
}

/// How the elements of neighbouring threads relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// They use the same elements.
    Same,
    /// Each uses the next element.
    Own,
    /// Each uses the next of several elements, and so also its neighbours'.
    Stencil,
    /// Their elements are evenly spaced.
    Stride,
    /// Their elements lie anywhere.
    Scattered,
}

/// What a whole launch costs the memory. Loads and stores count separately.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The bytes of the leaves that it uses.
    pub useful: f64,
    /// The bytes of the sectors or cache lines that hold those.
    pub moved: f64,
    /// The bytes of the sectors that a GPU's warps ask for, with every repeat. A CPU has none.
    pub requested: f64,
    /// The bytes that would take as long to move as all of its accesses take.
    pub cost: f64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            useful: sum.useful + part.useful,
            moved: sum.moved + part.moved,
            requested: sum.requested + part.requested,
            cost: sum.cost + part.cost,
        })
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

/// Leaves of one element that a thread moves with one instruction.
struct Piece {
    is_store: bool,
    first_leaf: usize,
}

impl LeafSet {
    /// Each leaf, and whether it is stored.
    fn all(&self) -> impl Iterator<Item = (bool, usize)> {
        let loaded = self.loaded.iter().map(|&leaf| (false, leaf));
        loaded.chain(self.stored.iter().map(|&leaf| (true, leaf)))
    }

    /// Neighbours in a record share a vector, which on a GPU must be aligned.
    fn pieces(&self, mapping: &Mapping, is_gpu: bool) -> Vec<Piece> {
        let mut leaves = Vec::from_iter(self.all());
        leaves.sort_by_key(|&(is_store, leaf)| {
            (is_store, mapping.places[leaf].group, mapping.places[leaf].offset)
        });
        let share_vector = |&(is_store, leaf): &(bool, usize), &(is_next_store, next): &(bool, usize)| {
            let [place, next] = [leaf, next].map(|leaf| mapping.places[leaf]);
            let group = &mapping.groups[place.group];
            let vector =
                if is_gpu { THREAD_VECTOR.min(1 << group.stride.trailing_zeros()) } else { THREAD_VECTOR };
            (is_store, place.group, group.width) == (is_next_store, next.group, 1)
                && place.offset + mapping.schema.leaves[leaf].scalar.size() == next.offset
                && !next.offset.is_multiple_of(vector)
        };
        leaves.chunk_by(share_vector).map(|run| Piece { is_store: run[0].0, first_leaf: run[0].1 }).collect()
    }
}

/// The indices of the element at a row-major position.
fn indices(mut position: usize, extents: &[usize]) -> [usize; MAX_RANK] {
    let mut indices = [0; MAX_RANK];
    for (index, &extent) in indices.iter_mut().zip(extents).rev() {
        *index = position % extent.max(1);
        position /= extent.max(1);
    }
    indices
}

impl Accesses {
    fn requests(&self) -> impl Iterator<Item = &[ElementUse]> {
        self.uses.chunk_by(|a, b| a.request() == b.request())
    }

    /// Whether its indices are in bounds for an element of this many leaves.
    pub fn is_sound(&self, leaves: usize) -> bool {
        self.uses.iter().all(|used| used.leaves < self.leaf_sets.len())
            && self.leaf_sets.iter().flat_map(LeafSet::all).all(|(_, leaf)| leaf < leaves)
    }

    /// The pattern of most of the uses, if there are any.
    pub fn pattern(&self) -> Option<Pattern> {
        let mut steps = Vec::new();
        let mut own_requests = Vec::new();
        for request in self.requests() {
            for pair in request.windows(2) {
                let threads = i64::from(pair[1].thread - pair[0].thread).max(1);
                steps.push((pair[1].position as i64 - pair[0].position as i64) / threads);
            }
            if request.windows(2).any(|pair| pair[0].position.abs_diff(pair[1].position) == 1) {
                own_requests.push(request[0].request().0);
            }
        }
        steps.sort_unstable();
        let commonest = steps.chunk_by(|a, b| a == b).max_by_key(|equal| equal.len())?;
        let has_several = own_requests.len() > 2 * distinct(own_requests.clone()).len();
        Some(match commonest[0].abs() {
            _ if 2 * commonest.len() < steps.len() => Pattern::Scattered,
            0 => Pattern::Same,
            1 if has_several => Pattern::Stencil,
            1 => Pattern::Own,
            _ => Pattern::Stride,
        })
    }

    /// The sectors that a GPU's warps ask for, where `offset` says where a leaf of a use is.
    fn requested_sectors(
        &self,
        pieces: &[Vec<Piece>],
        offset: impl Fn(&ElementUse, usize) -> usize,
    ) -> usize {
        let mut sectors = 0;
        for request in self.requests() {
            let mut asked = Vec::new();
            for used in request {
                for &Piece { is_store, first_leaf } in &pieces[used.leaves] {
                    asked.push((is_store, first_leaf, offset(used, first_leaf) / SECTOR));
                }
            }
            sectors += distinct(asked).len();
        }
        sectors
    }

    /// The loads and stores of a CPU, which moves the leaves of several threads at once where they follow each other.
    fn instructions(&self, pieces: &[Vec<Piece>], mapping: &Mapping, has_barriers: bool) -> f64 {
        let may_vectorise = !has_barriers && self.uses.iter().all(|used| used.turn < MOST_VECTORISED_TURNS);
        let follows = |pair: &&[ElementUse]| {
            pair[0].leaves == pair[1].leaves && pair[0].position + 1 == pair[1].position
        };
        let mut instructions = 0.0;
        for request in self.requests() {
            let is_vectorised =
                may_vectorise && 8 * request.windows(2).filter(follows).count() > 7 * request.len();
            for &Piece { first_leaf, .. } in request.iter().flat_map(|used| &pieces[used.leaves]) {
                let group = &mapping.groups[mapping.places[first_leaf].group];
                let is_column = group.width > 1 || group.leaves.len() == 1;
                let bytes = mapping.schema.leaves[first_leaf].scalar.size() as f64;
                instructions += if is_vectorised && is_column { bytes / LOOP_VECTOR } else { 1.0 };
            }
        }
        instructions
    }

    /// The traffic in an array of these extents. `has_barriers` says that a CPU runs the threads one by one.
    pub fn traffic(
        &self,
        mapping: &Mapping,
        extents: &[usize],
        is_gpu: bool,
        has_barriers: bool,
    ) -> Result<Traffic> {
        let geometry = mapping.geometry(extents)?;
        let size = |leaf: usize| mapping.schema.leaves[leaf].scalar.size();
        let offset = |used: &ElementUse, leaf| {
            mapping.offset(&geometry, &indices(used.position, extents)[..extents.len()], leaf)
        };
        let unit = if is_gpu { SECTOR } else { LINE };
        let mut values = Vec::new();
        let mut units = Vec::new();
        for used in &self.uses {
            for (is_store, leaf) in self.leaf_sets[used.leaves].all() {
                values.push((is_store, leaf, used.position));
                units.push((is_store, offset(used, leaf) / unit));
            }
        }
        let values = distinct(values);
        let useful: usize = values.iter().map(|&(_, leaf, _)| size(leaf)).sum();

        // Threads that were not seen use the same elements again, and unless those are scattered, soon after.
        let used_leaves =
            distinct(Vec::from_iter(values.iter().map(|&(is_store, leaf, _)| (is_store, leaf))));
        let element_bytes: usize = used_leaves.iter().map(|&(_, leaf)| size(leaf)).sum();
        let whole = element_bytes as f64 * extents.iter().product::<usize>() as f64;
        let is_reused = self.pattern() != Some(Pattern::Scattered) || geometry.bytes < CACHED_BYTES;
        let scale = if is_reused { self.scale.min(whole / useful.max(1) as f64) } else { self.scale };
        let moved = (distinct(units).len() * unit) as f64 * scale;

        let pieces = Vec::from_iter(self.leaf_sets.iter().map(|set| set.pieces(mapping, is_gpu)));
        let mut traffic = Traffic { useful: useful as f64 * scale, moved, requested: 0.0, cost: moved };
        if is_gpu {
            traffic.requested = (self.requested_sectors(&pieces, offset) * SECTOR) as f64 * self.scale;
            traffic.cost += REQUESTED_WEIGHT * traffic.requested;
        } else {
            let streams = distinct(Vec::from_iter(used_leaves.iter().map(|&(_, leaf)| mapping.stream(leaf))));
            if streams.len() > PREFETCHED_STREAMS {
                traffic.cost *= UNPREFETCHED_FACTOR;
            }
            traffic.cost +=
                INSTRUCTION_WEIGHT * self.instructions(&pieces, mapping, has_barriers) * self.scale;
        }
        Ok(traffic)
    }
}

impl Mapping {
    /// Leaves that agree in this are read in one pass of rising addresses. Those of a tile are not.
    fn stream(&self, leaf: usize) -> (usize, usize) {
        let place = self.places[leaf];
        (place.group, if self.groups[place.group].width > 1 { place.offset } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host_type::HostType;

    /// 64 threads that each load these leaves of `[f32; 8]`, from the element at each of these positions.
    fn loading(leaves: &[usize], positions: &[fn(usize) -> usize]) -> Accesses {
        let mut uses = Vec::new();
        for thread in 0..64 {
            for (turn, position) in (0..).zip(positions) {
                uses.push(ElementUse { thread, turn, position: position(thread as usize), leaves: 0 });
            }
        }
        uses.sort_by_key(|used| (used.request(), used.thread));
        Accesses { uses, leaf_sets: vec![LeafSet { loaded: leaves.to_vec(), stored: vec![] }], scale: 1.0 }
    }

    /// The useful, moved and requested bytes on a GPU.
    fn bytes(accesses: &Accesses, layout: &str, extents: &[usize]) -> [f64; 3] {
        let schema = &HostType::of::<[f32; 8]>().unwrap().schema;
        let mapping = Mapping::new(schema, extents.len(), &layout.parse().unwrap()).unwrap();
        let traffic = accesses.traffic(&mapping, extents, true, false).unwrap();
        [traffic.useful, traffic.moved, traffic.requested]
    }

    const SCATTERED: fn(usize) -> usize = |thread| thread * thread * 8;

    #[test]
    fn columns_suit_a_few_fields_of_the_own_element_and_records_a_gather() {
        let own = loading(&[0, 4], &[|thread| thread]);
        assert_eq!(bytes(&own, "soa", &[1 << 20]), [512.0, 512.0, 512.0]);
        assert_eq!(bytes(&own, "aos", &[1 << 20]), [512.0, 2048.0, 4096.0]);
        let gather = loading(&[0, 1, 2, 3], &[SCATTERED]);
        assert_eq!(bytes(&gather, "soa", &[1 << 20]), [1024.0, 8192.0, 8192.0]);
        assert_eq!(bytes(&gather, "aos", &[1 << 20]), [1024.0, 2048.0, 2048.0]);
    }

    #[test]
    fn a_walk_down_a_column_wants_the_other_order() {
        let down = loading(&[0], &[|thread| 100 * thread]);
        assert_eq!(bytes(&down, "soa", &[64, 100])[1], 2048.0);
        assert_eq!(bytes(&down, "soa order(1,0)", &[64, 100])[1], 256.0);
    }

    #[test]
    fn a_launch_moves_an_element_once_unless_its_uses_are_scattered() {
        let stencil = Accesses { scale: 16.0, ..loading(&[0], &[|t| t, |t| t + 64, |t| t + 128]) };
        assert_eq!(bytes(&stencil, "soa", &[1024]), [4096.0, 4096.0, 3.0 * 4096.0]);
        let gather = Accesses { scale: 65536.0, ..loading(&[0], &[SCATTERED]) };
        assert_eq!(bytes(&gather, "soa", &[1 << 20])[0], (16 << 20) as f64);
    }

    #[test]
    fn the_patterns_are_told_apart() {
        let pattern = |positions: &[fn(usize) -> usize]| loading(&[0], positions).pattern().unwrap();
        assert_eq!(pattern(&[|_| 7, |_| 8]), Pattern::Same);
        assert_eq!(pattern(&[|t| t]), Pattern::Own);
        assert_eq!(pattern(&[|t| t, |t| t + 1, |t| t + 2]), Pattern::Stencil);
        assert_eq!(pattern(&[|t| 2 * t, |t| 2 * t + 1]), Pattern::Stride);
        assert_eq!(pattern(&[|t| t, SCATTERED, |t| t * t * t]), Pattern::Scattered);
        assert_eq!(Accesses::default().pattern(), None);
    }
}
