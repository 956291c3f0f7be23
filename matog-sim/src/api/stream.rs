//! Streams and events.

use std::ffi::c_uint;

use super::call::{Out, Status, in_context, put};
use crate::context::{Context, Event, new_handle};
use crate::error::{Code, Result};

const STREAM_NON_BLOCKING: c_uint = 1;
const EVENT_DISABLE_TIMING: c_uint = 2;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<usize>, flags: c_uint) -> Status {
    in_context("cuStreamCreate", |context| {
        let handle = new_handle();
        context.streams.create(handle, flags & STREAM_NON_BLOCKING == 0);
        put(stream, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: usize) -> Status {
    in_context("cuStreamDestroy", |context| context.streams.destroy(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: usize) -> Status {
    in_context("cuStreamSynchronize", |context| {
        let end = context.mark(stream, None)?;
        context.wait(&end)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: usize, event: usize, _flags: c_uint) -> Status {
    in_context("cuStreamWaitEvent", |context| {
        let end = context.events.get(event)?.end.clone();
        context.mark(stream, end).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<usize>, flags: c_uint) -> Status {
    in_context("cuEventCreate", |context| {
        let is_timed = flags & EVENT_DISABLE_TIMING == 0;
        put(event, context.events.add(Event { end: None, is_timed, is_polled: false }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: usize) -> Status {
    in_context("cuEventDestroy", |context| context.events.remove(event).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: usize, stream: usize) -> Status {
    in_context("cuEventRecord", |context| {
        let end = context.mark(stream, None)?;
        let event = context.events.get(event)?;
        event.end = Some(end);
        event.is_polled = false;
        Ok(())
    })
}

/// The first question runs nothing. Asking again counts as waiting, or a program that polls would never end.
#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: usize) -> Status {
    in_context("cuEventQuery", |context| {
        let event = context.events.get(event)?;
        let Some(end) = event.end.clone() else { return Ok(()) };
        if end.get().is_none() && !event.is_polled {
            event.is_polled = true;
            return Err(Code::NOT_READY.into());
        }
        context.wait(&end)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: usize) -> Status {
    in_context("cuEventSynchronize", |context| match context.events.get(event)?.end.clone() {
        Some(end) => context.wait(&end),
        None => Ok(()),
    })
}

fn time(context: &mut Context, event: usize) -> Result<u64> {
    match context.events.get(event)? {
        Event { end: Some(end), is_timed: true, .. } => Ok(*end.get().ok_or(Code::NOT_READY)?),
        _ => Err(Code::INVALID_HANDLE.because("the event was not recorded, or was made without timing")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: usize, end: usize) -> Status {
    in_context("cuEventElapsedTime", |context| {
        let cost = time(context, end)? as f64 - time(context, start)? as f64;
        put(milliseconds, (cost / 1e6) as f32)
    })
}
