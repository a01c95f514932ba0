//! The profile in Chrome's Trace Event format, which Perfetto opens. Events go to the file as they come.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::Subject;

/// About half a gigabyte, which is near the most that Perfetto opens in a browser.
const MAX_EVENTS: u64 = 5_000_000;

pub(super) struct Trace {
    path: PathBuf,
    file: BufWriter<File>,
    /// The rank stands in for the process's number, so that traces of several ranks can be shown together.
    rank: u32,
    /// The tracks of each device by their streams' addresses, and those of builds by their threads.
    tracks: HashMap<String, HashMap<usize, Track>>,
    track_count: u32,
    events: u64,
    failure: Option<io::Error>,
}

struct Track {
    number: u32,
    /// When its last slice ended.
    end: Duration,
}

/// A "complete event" of the format. Its times are in microseconds.
#[derive(Serialize)]
struct Slice<'a> {
    name: &'a str,
    cat: &'static str,
    ph: &'static str,
    ts: f64,
    dur: f64,
    pid: u32,
    tid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<serde_json::Value>,
}

impl Trace {
    pub fn create(path: &Path, rank: Option<u32>) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        let process = rank.map_or("okl".into(), |rank| format!("okl, rank {rank}"));
        let rank = rank.unwrap_or_default();
        let naming = json!({"name": "process_name", "ph": "M", "pid": rank, "args": {"name": process}});
        write!(file, "{{\"traceEvents\": [\n{naming}")?;
        Ok(Self { path: path.into(), file, rank, tracks: HashMap::new(), track_count: 0, events: 0, failure: None })
    }

    /// Adds a launch or a copy. `start` counts from the beginning of the profile.
    pub fn command(&mut self, subject: &Subject, stream: usize, bytes: usize, start: Duration, time: Duration) {
        let category = if bytes == 0 { "kernel" } else { "copy" };
        let mut slice = self.slice(&subject.name, category, (&subject.device, "stream", stream), start, time);
        if bytes > 0 {
            slice.args = Some(json!({"bytes": bytes}));
        }
        self.write(&slice);
    }

    /// Adds a build that ran on this thread.
    pub fn build(&mut self, file: &Path, was_cached: bool, start: Duration, time: Duration) {
        // SAFETY: it only reads the thread's own handle.
        let thread = unsafe { libc::pthread_self() } as usize;
        let name = format!("build {}", file.file_name().unwrap_or_default().display());
        let mut slice = self.slice(&name, "build", ("builds", "thread", thread), start, time);
        slice.args = Some(json!({"file": file.to_string_lossy(), "cached": was_cached}));
        self.write(&slice);
    }

    /// Places a slice on a track, which is given as its owner, what the owner's tracks are called, and which one it is.
    fn slice<'a>(
        &mut self,
        name: &'a str,
        category: &'static str,
        (owner, noun, id): (&str, &str, usize),
        start: Duration,
        time: Duration,
    ) -> Slice<'a> {
        if !self.tracks.get(owner).is_some_and(|tracks| tracks.contains_key(&id)) {
            self.add_track(owner, noun, id);
        }
        let track = self.tracks.get_mut(owner).and_then(|tracks| tracks.get_mut(&id)).expect("it has just been added");
        // Rounding can make neighbours overlap, and Perfetto drops slices that do.
        let start = start.max(track.end);
        track.end = start + time + Duration::from_nanos(1);
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        Slice {
            name,
            cat: category,
            ph: "X",
            ts: microseconds(start),
            dur: microseconds(time),
            pid: self.rank,
            tid: track.number,
            args: None,
        }
    }

    fn add_track(&mut self, owner: &str, noun: &str, id: usize) {
        self.track_count += 1;
        let number = self.track_count;
        let tracks = self.tracks.entry(owner.into()).or_default();
        tracks.insert(id, Track { number, end: Duration::ZERO });
        let name = format!("{owner}, {noun} {}", tracks.len());
        self.write(&json!({"name": "thread_name", "ph": "M", "pid": self.rank, "tid": number, "args": {"name": name}}));
    }

    fn write(&mut self, event: &impl Serialize) {
        self.events += 1;
        if self.events <= MAX_EVENTS && self.failure.is_none() {
            let written = self.file.write_all(b",\n").and_then(|()| Ok(serde_json::to_writer(&mut self.file, event)?));
            self.failure = written.err();
        }
    }

    /// Ends the file, and gives what the user should be told.
    pub fn finish(mut self) -> String {
        let ended = self.file.write_all(b"\n]}\n").and_then(|()| self.file.flush());
        let path = self.path.display();
        if let Some(error) = self.failure.or(ended.err()) {
            return format!("warning: OKL_PROFILE: cannot write {path}: {error}\n");
        }
        if self.events > MAX_EVENTS {
            return format!("warning: OKL_PROFILE: {path} has only the first {MAX_EVENTS} of {} events\n", self.events);
        }
        String::new()
    }
}
