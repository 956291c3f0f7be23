//! Generates the statements in which an entry calls its kernel. The types are those of `threads.h`.

use super::entry::Generator;
use super::text::emit;
use crate::Result;
use crate::variant::{BlockOrder, Build, Elements};

/// What the kernel's index variables are, as thread `matog_k` of those that the real one stands for.
const INDICES: &str = "matog_t.thread(matog_k), matog_t.block(matog_k), matog_t.size, matog_t.grid";

impl Generator<'_> {
    /// The statements that one real thread runs.
    pub(super) fn calls(&self, callee: &str, arguments: &str) -> Result<String> {
        let Build { elements, order, .. } = *self.build;
        if !self.build.is_relabelled() {
            return Ok(format!("{callee}({arguments})"));
        }
        let Elements { count, are_adjacent, width, .. } = elements;
        let order = match order {
            BlockOrder::Alternating if self.build.is_gpu => "alternating",
            BlockOrder::Tiled if self.build.is_gpu => "tiled",
            _ => "forward",
        };
        let call = format!("{callee}({INDICES}, {arguments});");
        let each = format!("for (unsigned matog_k = 0; matog_k < {count}; ++matog_k)");
        let mut out = String::new();
        emit!(
            out,
            "\n    const matog::Threads<{count}, {are_adjacent}, {width}, matog::Order::{order}> matog_t(matog_blocks);"
        );
        if count > 1 {
            // With no branch between them, the calls' loads and stores can merge.
            let limits = self.limits();
            let are_numbered = self.has_own_elements() && self.has_plain_pointers();
            let mut tests = Vec::new();
            if are_numbered {
                // Of two equal values the compiler keeps the earlier, so these come first.
                tests.extend((0..count).map(|k| format!("matog_t.is_numbered({k})")));
            }
            tests.push("matog_t.are_whole()".to_owned());
            tests.extend(limits.iter().map(|limit| format!("matog_t.are_below({limit})")));
            emit!(out, "    if ({}) {{", tests.join(" && "));
            self.tile_addresses(&mut out)?;
            emit!(out, "        MATOG_UNROLL {each} {{");
            if self.has_own_elements() {
                emit!(out, "            matog_own = matog_t.own(matog_k, {are_numbered});");
            }
            for limit in limits {
                emit!(out, "            matog_t.assume_below(matog_k, {limit});");
            }
            emit!(out, "            {call}\n        }}\n    }} else");
        }
        emit!(out, "    {{ MATOG_UNROLL_BY(1) {each} if (matog_t.exists(matog_k)) {call} }}");
        Ok(out)
    }

    /// Works out the address of each own tile that is written. NVRTC would otherwise do so again behind each call's bounds
    /// check, and then not see that the calls' elements differ.
    fn tile_addresses(&self, out: &mut String) -> Result<()> {
        for (id, array) in self.call.arrays[..self.call.passed()].iter().enumerate() {
            if !array.writable || array.extents.len() > 1 || self.build.arrays[id].adjacent == 1 {
                continue;
            }
            let mapping = self.mapping(id)?;
            for (index, column) in mapping.schema.columns.iter().enumerate() {
                if mapping.groups[mapping.places[column.leaves[0]].group].width > 1 {
                    let place = format!("matog_m{id}.place(matog::Column<{index}>(), {{matog_t.run, 0}}, 0)");
                    emit!(out, "        matog::compute_early({place}.record);");
                }
            }
        }
        Ok(())
    }

    /// Whether the accessors of some array are told which element is the thread's own.
    pub(super) fn has_own_elements(&self) -> bool {
        self.build.arrays[..self.call.passed()].iter().any(|access| access.adjacent > 1)
    }

    fn has_plain_pointers(&self) -> bool {
        (0..self.call.passed()).any(|array| {
            let is_passed_so =
                |position: usize| self.program.takes_pointers(position, &self.call.operands[position]);
            self.call.positions(array).any(is_passed_so)
        })
    }

    /// The values that the kernel probably checks its index against.
    fn limits(&self) -> Vec<String> {
        let Elements { scalar_limits, array_limits, .. } = self.build.elements;
        let has = |set: u64, number: usize| number < 64 && set >> number & 1 == 1;
        let mut limits = Vec::new();
        for (number, name) in self.scalars.iter().enumerate() {
            if has(scalar_limits, number) {
                limits.push(name.clone());
            }
        }
        for (id, array) in self.call.arrays.iter().enumerate() {
            if has(array_limits, id) {
                limits.push(format!("matog_m{id}.extent[{}]", array.extents.len() - 1));
            }
        }
        limits
    }
}
