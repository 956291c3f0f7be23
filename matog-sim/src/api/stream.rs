//! Streams and events.

use std::ffi::c_uint;

use super::call::{Out, Status, in_context, logged, put};
use crate::context::Current;
use crate::error::{Code, Result, require};
use crate::handles::new_handle;
use crate::stream::Event;
use crate::work::Work;

const STREAM_NON_BLOCKING: c_uint = 1;
const EVENT_DISABLE_TIMING: c_uint = 2;

/// The query with this number counts as waiting, or a program that polls would never end. Earlier ones run nothing.
const WAITING_QUERY: u32 = 16;

/// The same for an event with timing. Live tuning asks once for each launch that it times, and only about the oldest
/// event, so its readings would fall far behind.
const WAITING_QUERY_IF_TIMED: u32 = 2;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<usize>, flags: c_uint) -> Status {
    in_context("cuStreamCreate", |current| {
        let handle = new_handle();
        current.context.streams.create(handle, flags & STREAM_NON_BLOCKING == 0, current.queue.host());
        put(stream, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: usize) -> Status {
    in_context("cuStreamDestroy", |current| current.context.streams.destroy(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: usize) -> Status {
    logged("cuStreamSynchronize", |current| {
        let mark = current.submit(stream, Work::Mark)?;
        current.wait(&mark)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: usize) -> Status {
    logged("cuStreamQuery", |current| {
        let stream = current.context.streams.get(stream)?;
        let Some(last) = stream.last() else { return Ok(()) };
        stream.queries += 1;
        if !last.has_run() && stream.queries < WAITING_QUERY {
            return Err(Code::NOT_READY.into());
        }
        stream.queries = 0;
        current.wait(&last)
    })
}

/// The event may be of another context.
#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: usize, event: usize, flags: c_uint) -> Status {
    logged("cuStreamWaitEvent", |current| {
        require(flags == 0, "the flags must be zero outside a capture")?;
        let mark = current.events.get(event)?.mark.clone();
        if current.injection.skipped_waits.picks_next() {
            return Ok(());
        }
        current.enqueue(stream, Work::Mark, mark).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<usize>, flags: c_uint) -> Status {
    in_context("cuEventCreate", |current| {
        let is_timed = flags & EVENT_DISABLE_TIMING == 0;
        put(event, current.events.add(Event { gpu: current.gpu, mark: None, is_timed, queries: 0 }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: usize) -> Status {
    in_context("cuEventDestroy", |current| current.events.remove(event).map(drop))
}

fn own_event<'a>(current: &'a mut Current, handle: usize) -> Result<&'a mut Event> {
    let event = current.events.get(handle)?;
    if event.gpu != current.gpu {
        let reason = format!("{handle:#x} is an event of another context, that of GPU {}", event.gpu);
        return Err(Code::INVALID_HANDLE.because(reason));
    }
    Ok(event)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: usize, stream: usize) -> Status {
    logged("cuEventRecord", |current| {
        own_event(current, event)?;
        let mark = current.submit(stream, Work::Mark)?;
        let event = own_event(current, event)?;
        event.mark = Some(mark);
        event.queries = 0;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: usize) -> Status {
    logged("cuEventQuery", |current| {
        let event = current.events.get(event)?;
        let Some(mark) = event.mark.clone() else { return Ok(()) };
        if !mark.has_run() {
            event.queries += 1;
            let waiting_query = if event.is_timed { WAITING_QUERY_IF_TIMED } else { WAITING_QUERY };
            if event.queries < waiting_query {
                return Err(Code::NOT_READY.into());
            }
        }
        current.wait(&mark)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: usize) -> Status {
    logged("cuEventSynchronize", |current| match current.events.get(event)?.mark.clone() {
        Some(mark) => current.wait(&mark),
        None => Ok(()),
    })
}

fn time(current: &mut Current, event: usize) -> Result<u64> {
    match own_event(current, event)? {
        Event { mark: Some(mark), is_timed: true, .. } => Ok(*mark.end.get().ok_or(Code::NOT_READY)?),
        _ => Err(Code::INVALID_HANDLE.because("the event was not recorded, or was made without timing")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: usize, end: usize) -> Status {
    in_context("cuEventElapsedTime", |current| {
        let cost = time(current, end)? as f64 - time(current, start)? as f64;
        put(milliseconds, (cost / 1e6) as f32)
    })
}
