//! What a kernel's text lacks. None of it is an error, but each may be why the kernel does not compile.

use super::outline::{Category, Space, is_launch};
use super::preprocess::Place;
use super::reach::Reach;

#[derive(Default)]
pub(crate) struct Omissions {
    /// The headers that were not found, each with the place of its `#include`.
    pub headers: Vec<(String, Place)>,
    pub host_code: Vec<HostCode>,
    /// Where it launches another kernel.
    pub launch: Option<Place>,
}

/// Something that the kernel names, but that was left out as host code.
pub(crate) struct HostCode {
    pub name: String,
    /// Why it is host code, as a clause.
    pub reason: String,
}

impl Omissions {
    pub(super) fn new(reach: &Reach) -> Self {
        let reading = reach.reading;
        let outline = &reading.outline;
        let mut host_code = Vec::new();
        for &index in &reach.omitted {
            let item = &outline.items[index];
            let (Some(&name), Some(evidence)) = (item.names.first(), outline.host_evidence[index]) else {
                continue;
            };
            let place = reading.place(evidence);
            let reason = if item.space == Space::Host {
                format!("it is `__host__` in {place}")
            } else if item.tokens.start == evidence || reading.text(evidence) == "__host__" {
                format!("it needs the host code in {place}")
            } else {
                format!("it needs `{}` in {place}", reading.text(evidence))
            };
            host_code.push(HostCode { name: reading.text(name).to_owned(), reason });
        }
        let mut launch = None;
        for item in
            reach.reached().filter(|item| matches!(item.category, Category::Kernel | Category::Function))
        {
            let tokens = reading.view(item.tokens.clone());
            let found = (0..tokens.len()).find(|&at| is_launch(&tokens, at));
            launch = launch.or(found.map(|at| reading.place(tokens[at].start).clone()));
        }
        Self { headers: reading.preprocessed.missing.clone(), host_code, launch }
    }
}
