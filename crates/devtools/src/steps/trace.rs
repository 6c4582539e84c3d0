//! What gdb showed while it stepped through one build of a program.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::process::CommandRun;

pub(super) struct Frame {
    pub function: String,
    pub line: u32,
    /// Each scalar part of each variable, by a name such as `point@12.x`, with the line of its declaration.
    pub values: BTreeMap<String, String>,
}

impl Frame {
    pub fn is_at(&self, other: &Frame) -> bool {
        self.line == other.line && self.function == other.function
    }
}

#[derive(Default)]
pub(super) struct Stop {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The function whose first call this is, if it opens a window.
    pub window: Option<String>,
    /// Whether the program ran on unobserved after it.
    pub precedes_gap: bool,
}

/// Steps through `executable`, from `main` and from the first call of each of `functions`.
pub(super) fn record(executable: &Path, functions: &[String], steps: u32, trace: &Path) -> Result<()> {
    let script = executable.with_extension("py");
    fs::write(&script, include_str!("record.py"))?;
    let mut gdb = Command::new("gdb");
    gdb.args(["-q", "-nx", "-batch", "-x"]).arg(&script).arg(executable);
    gdb.env("STEPS", steps.to_string()).env("FUNCTIONS", functions.join(" ")).env("TRACE", trace);
    gdb.run().map(drop)
}

pub(super) fn read(trace: &Path) -> Result<Vec<Stop>> {
    let (mut stops, mut window) = (Vec::<Stop>::new(), None);
    for line in fs::read_to_string(trace)?.lines() {
        match (&line.split(' ').collect::<Vec<_>>()[..], stops.last_mut()) {
            (["window", function], _) => window = Some((*function).to_owned()),
            (["stop"], _) => stops.push(Stop { window: window.take(), ..Stop::default() }),
            (["gap"], Some(stop)) => stop.precedes_gap = true,
            (["frame", function, line], Some(stop)) => {
                stop.frames.push(Frame {
                    function: (*function).into(),
                    line: line.parse()?,
                    values: BTreeMap::new(),
                });
            }
            (["value", name, value], Some(stop)) => {
                let frame = stop.frames.last_mut().context("a value comes after its frame")?;
                frame.values.insert((*name).into(), (*value).into());
            }
            _ => bail!("cannot read {line:?} in {}", trace.display()),
        }
    }
    ensure!(!stops.is_empty(), "gdb never stopped");
    Ok(stops)
}

/// Drops the values on which two runs differ: those that are uninitialised or depend on addresses.
pub(super) fn common(mut first: Vec<Stop>, second: &[Stop]) -> Result<Vec<Stop>> {
    for (stop, other) in first.iter_mut().zip(second) {
        for (frame, other) in stop.frames.iter_mut().zip(&other.frames) {
            ensure!(frame.is_at(other), "the reference runs part at {}:{}", frame.function, frame.line);
            frame.values.retain(|name, value| other.values.get(name) == Some(value));
        }
    }
    Ok(first)
}
