//! Copies bytes between two buffers, which may be on different devices.

use crate::Result;
use crate::backend::{Address, ConcurrentStream};
use crate::services::{ArrayBuffer, Context, QueueId, Uses};

/// A place in a device's memory, and the queue on which to use it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub context: &'a Context,
    pub queue: QueueId,
    pub uses: &'a Uses,
    pub address: Address,
}

impl<'a> Place<'a> {
    pub fn start_of(context: &'a Context, buffer: &'a ArrayBuffer, queue: QueueId) -> Self {
        Self { context, queue, uses: buffer.uses(), address: buffer.address() }
    }
}

/// Bytes to copy, by their offsets from two places.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub to: usize,
    pub from: usize,
    pub bytes: usize,
}

impl Span {
    pub fn first(bytes: usize) -> Self {
        Self { to: 0, from: 0, bytes }
    }

    fn addresses(self, to: Place, from: Place) -> (Address, Address) {
        (to.address + self.to as Address, from.address + self.from as Address)
    }
}

/// # Safety
///
/// Each span lies within the memory of both places, is not empty, and overlaps none that is written.
pub(super) unsafe fn copy_spans(to: Place, from: Place, spans: &[Span]) -> Result<()> {
    if std::ptr::eq(to.context, from.context) {
        return to.context.queues.submit(to.queue, &[to.uses.writing(), from.uses.reading()], |commands| {
            spans.iter().try_for_each(|span| {
                let (to, from) = span.addresses(to, from);
                // SAFETY: the caller's.
                unsafe { commands.copy(to, from, span.bytes) }
            })
        });
    }
    // SAFETY: the caller's. Only one backend has concurrent streams.
    unsafe {
        match (to.context.queues.concurrent(), from.context.queues.concurrent()) {
            (Some(own), Some(peer)) => copy_between_peers((to, own), (from, peer), spans),
            _ => copy_through_host(to, from, spans),
        }
    }
}

/// Each device's queue waits for the other's, and the host waits for neither.
///
/// # Safety
///
/// As for [`copy_spans`]. Each place comes with a stream of its device.
unsafe fn copy_between_peers(
    (to, own): (Place, &dyn ConcurrentStream),
    (from, peer): (Place, &dyn ConcurrentStream),
    spans: &[Span],
) -> Result<()> {
    let written = peer.new_event()?;
    let copied = own.new_event()?;
    let reading = [from.uses.reading()];
    from.context.queues.manage(from.queue, &reading, |stream| stream.record(&*written))?;
    let outcome = to.context.queues.transfer(to.queue, &[to.uses.writing()], |commands| {
        let stream = commands.concurrent_stream()?;
        stream.wait(&*written)?;
        let outcome = spans.iter().try_for_each(|span| {
            let (to, from) = span.addresses(to, from);
            // SAFETY: the caller's. The source's queue waits below, so the source outlives the copy.
            unsafe { stream.copy_from_peer(to, from, span.bytes, peer) }
        });
        stream.record(&*copied).and(outcome)
    });
    from.context.queues.manage(from.queue, &reading, |stream| stream.wait(&*copied)).and(outcome)
}

/// # Safety
///
/// As for [`copy_spans`].
unsafe fn copy_through_host(to: Place, from: Place, spans: &[Span]) -> Result<()> {
    let step = to.context.chunk_bytes;
    let mut host = Vec::new();
    for span in spans {
        let (to_start, from_start) = span.addresses(to, from);
        for done in (0..span.bytes).step_by(step) {
            host.resize(step.min(span.bytes - done), 0);
            from.context.queues.transfer(from.queue, &[from.uses.reading()], |commands| {
                // SAFETY: the bytes lie within the span, and the vector has room for them.
                unsafe {
                    commands.stream()?.download(host.as_mut_ptr(), from_start + done as Address, host.len())
                }
            })?;
            to.context.queues.transfer(to.queue, &[to.uses.writing()], |commands| {
                // SAFETY: the bytes lie within the span.
                unsafe { commands.stream()?.upload(to_start + done as Address, &host) }
            })?;
        }
    }
    Ok(())
}
