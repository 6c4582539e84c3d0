//! Judges the stops of an optimised build against those of the unoptimised one.
//!
//! The optimised build may skip stops, but each that it makes must be one of the reference's, in the same
//! order, and each value that it shows there must be the reference's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::trace::{Frame, Stop};

/// A match that skips more stops than this counts only if the next stop does not match earlier.
const SHORT_SKIP: usize = 4;

/// What the comparison found.
#[derive(Default)]
pub struct Report {
    /// How many stops were matched with the reference's.
    pub stops: usize,
    /// The lines with a stop that the reference does not make, such as a closing brace.
    pub unmatched: BTreeSet<String>,
    /// For each variable at each line, whether it was shown every time.
    pub sites: BTreeMap<String, bool>,
    /// Each variable at each line that was ever shown wrongly, with the first such value.
    pub wrong: BTreeMap<String, String>,
}

impl Report {
    /// The percentage of the sites at which the variable was always shown.
    pub fn shown(&self) -> f64 {
        100.0 * self.sites.values().filter(|&&shown| shown).count() as f64 / self.sites.len().max(1) as f64
    }

    fn judge(&mut self, shown: &Stop, truth: &Stop) {
        self.stops += 1;
        for (shown, truth) in shown.frames.iter().zip(&truth.frames) {
            for (name, value) in &truth.values {
                let site = format!("{}:{} {name}", truth.function, truth.line);
                let seen = shown.values.get(name);
                if let Some(seen) = seen.filter(|&seen| seen != value) {
                    self.wrong.entry(site.clone()).or_insert_with(|| format!("{seen}, should be {value}"));
                }
                *self.sites.entry(site).or_insert(true) &= seen == Some(value);
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wrong.iter().try_for_each(|(site, values)| writeln!(f, "wrong: {site} = {values}"))?;
        write!(
            f,
            "stops {}, values {:.1}% of {}, wrong {}",
            self.stops,
            self.shown(),
            self.sites.len(),
            self.wrong.len()
        )
    }
}

pub(super) fn compare(reference: &[Stop], subject: &[Stop]) -> Report {
    let windows: BTreeMap<_, _> = reference
        .iter()
        .enumerate()
        .filter_map(|(index, stop)| Some((stop.window.as_ref()?, index)))
        .collect();
    let mut report = Report::default();
    for shown in subject.chunk_by(|before, next| !before.precedes_gap && next.window.is_none()) {
        let Some(&start) = shown[0].window.as_ref().and_then(|function| windows.get(function)) else {
            continue;
        };
        let truth = reference[start..].split_inclusive(|stop| stop.precedes_gap).next().unwrap_or_default();
        // The first call that is left may be a later one.
        if is_same_place(&shown[0].frames[1..], &truth[0].frames[1..]) {
            compare_window(truth, shown, &mut report);
        }
    }
    report
}

fn compare_window(truth: &[Stop], shown: &[Stop], report: &mut Report) {
    let is_cut_short = truth[truth.len() - 1].precedes_gap;
    let (mut cursor, mut before_skip) = (0, None);
    for (index, stop) in shown.iter().enumerate() {
        let places = |from| (from..truth.len()).filter(|&at| is_same_place(&stop.frames, &truth[at].frames));
        let matches = |&at: &usize| is_same_stop(stop, &truth[at]);
        let earlier =
            before_skip.take().and_then(|from| places(from).take_while(|&at| at < cursor).find(matches));
        let found = earlier.or_else(|| places(cursor).find(matches));
        if found.is_none_or(|at| at > cursor + 1) && index > 0 && resumes(stop, &truth[cursor..]) {
            continue;
        }
        if let Some(at) = found.or_else(|| places(cursor + 1).next()) {
            // The stop that really matches may lie past the end of what was recorded, as after a removed loop.
            let has_place =
                |next: &Stop| truth[at..].iter().any(|other| is_same_place(&next.frames, &other.frames));
            let goes_on = at + SHORT_SKIP < truth.len() && shown.get(index + 1).is_none_or(has_place);
            if found.is_none() && is_cut_short && !goes_on {
                return;
            }
            report.judge(stop, &truth[at]);
            before_skip = (at > cursor + SHORT_SKIP).then_some(cursor);
            cursor = at;
            continue;
        }
        // gdb may stop at the opening brace, where the reference has skipped the prologue.
        if index == 0 {
            continue;
        }
        // Either the reference makes no such stop, or this build has run past the end of what was recorded.
        let mut near = truth[cursor..].iter().take(2 * SHORT_SKIP);
        if is_cut_short
            && !shown.get(index + 1).is_some_and(|next| near.any(|other| is_same_stop(next, other)))
        {
            return;
        }
        report.unmatched.insert(format!("{}:{}", stop.frames[0].function, stop.frames[0].line));
    }
}

fn is_same_stop(shown: &Stop, truth: &Stop) -> bool {
    shown.frames.iter().zip(&truth.frames).all(|(shown, truth)| shown.is_at(truth) && agrees(shown, &[truth]))
}

/// Whether a stop is in the middle of a line that has called something, with each variable as it is during
/// one of the line's calls or after the line. gdb stops there when it comes to another piece of inlined code.
fn resumes(stop: &Stop, truth: &[Stop]) -> bool {
    let depth_in = |other: &Stop| {
        (0..other.frames.len()).find(|&depth| is_same_place(&stop.frames, &other.frames[depth..]))
    };
    if depth_in(&truth[0]).is_none() {
        return false;
    }
    let during = truth.iter().map_while(|other| Some(&other.frames[depth_in(other)?]));
    let mut states: Vec<&Frame> = during.collect();
    let is_own = |frame: &&Frame| frame.function == stop.frames[0].function;
    let after = truth.get(states.len()).map(|other| other.frames.iter().find(is_own));
    // Without the state after the line, nothing can be called wrong.
    let Some(Some(after)) = after else { return true };
    states.retain(|frame| !frame.values.is_empty());
    states.push(after);
    agrees(&stop.frames[0], &states)
}

fn is_same_place(a: &[Frame], b: &[Frame]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.is_at(b))
}

/// Whether each value that a frame shows is right for one of some true states.
fn agrees(shown: &Frame, states: &[&Frame]) -> bool {
    let is_right =
        |name, value| states.iter().any(|state| state.values.get(name).is_none_or(|truth| truth == value));
    shown.values.iter().all(|(name, value)| is_right(name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(stops: &[(u32, Option<&str>)]) -> Vec<Stop> {
        let stop = |&(line, value): &(u32, Option<&str>)| {
            let values = value.map(|value| ("x".into(), value.into())).into_iter().collect();
            Stop { frames: vec![Frame { function: "main".into(), line, values }], ..Stop::default() }
        };
        let mut stops: Vec<Stop> = stops.iter().map(stop).collect();
        stops[0].window = Some("main".into());
        stops
    }

    #[test]
    fn skipped_stops_and_hidden_values_pass_but_a_stale_value_fails() {
        let reference =
            trace(&[(1, Some("0")), (2, Some("1.5")), (3, Some("1.5")), (4, Some("2")), (5, Some("2"))]);
        let sparse = compare(&reference, &trace(&[(1, Some("0")), (3, None), (5, Some("2"))]));
        assert_eq!(sparse.to_string(), "stops 3, values 66.7% of 3, wrong 0");
        let stale = compare(&reference, &trace(&[(1, Some("0")), (4, Some("1.5"))]));
        assert_eq!(Vec::from_iter(stale.wrong), [("main:4 x".into(), "1.5, should be 2".into())]);
    }
}
