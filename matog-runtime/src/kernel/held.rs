//! Holds arrays in C's layout for a kernel that takes them through plain pointers, textures or surfaces.

use std::sync::Arc;

use super::launch::Launch;
use crate::Result;
use crate::adapt::Reason;
use crate::layout::{Layout, Mapping};

/// The limits that the held arrays have outside the launch, by their indices among its distinct arrays.
#[derive(Default)]
pub(super) struct OwnLimits(Vec<(usize, Vec<Layout>)>);

impl OwnLimits {
    /// Converts the held arrays, and limits them to that layout. The policy and the capture then see the launch as one
    /// on pinned arrays, so a plan counts the conversions that it takes.
    pub fn hold(&mut self, launch: &mut Launch) -> Result<()> {
        for held in &launch.variants.held {
            let mapping = held.mapping(launch.call);
            let limit = vec![mapping.layout.clone()];
            self.0.push((held.array, std::mem::replace(&mut launch.states[held.array].allowed, limit)));
            convert(launch, held.array, mapping.clone())?;
        }
        // If the program has fixed every array's layout, an array returns to it only when a kernel can take it so.
        for index in 0..launch.arrays.len() {
            return_to_limit(launch, index)?;
        }
        Ok(())
    }

    /// Gives the arrays their limits back. One that is pinned in another layout returns to it.
    pub fn restore(self, launch: &mut Launch) {
        for (index, limit) in self.0 {
            launch.states[index].allowed = limit;
            launch.arrays[index].report_layout(&mut launch.states[index]);
            if launch.context.tuning.fixed_layout.is_none()
                && let Err(error) = return_to_limit(launch, index)
            {
                tracing::warn!(kernel = launch.kernel_name(), %error, "an array stays in C's layout");
            }
        }
    }
}

fn return_to_limit(launch: &mut Launch, index: usize) -> Result<()> {
    let state = &launch.states[index];
    if state.allows(state.layout()) {
        return Ok(());
    }
    convert(launch, index, launch.arrays[index].mapping(&state.allowed[0])?)
}

fn convert(launch: &mut Launch, index: usize, to: Arc<Mapping>) -> Result<()> {
    let array = launch.arrays[index];
    let kernel = launch.kernel_name();
    let state = &mut launch.states[index];
    if *state.layout() != to.layout {
        let change = format!("`{}` from {} to {}", array.name, state.layout(), to.layout);
        array.convert_locked(state, to, launch.queue, None)?;
        launch.context.tuning.tuner.lock().log_decision(Some(kernel), &change, Reason::Pointer, 0.0, 0.0);
    }
    array.report_layout(state);
    Ok(())
}
