//! The checks behind the assertions of every log.

/// A log that was never kept would agree with "this never fires".
pub(crate) const NOT_RECORDED: &str = "no events were recorded: call `record` or `record_events` before the run";

const ROWS_SHOWN: usize = 10;

#[track_caller]
pub(crate) fn assert_times(name: &str, actual: &[f64], expected: &[f64], tolerance: f64) {
    let fault = |index: usize| match (actual.get(index), expected.get(index)) {
        (Some(got), Some(want)) if (got - want).abs() <= tolerance => None,
        (Some(got), Some(want)) => {
            Some(format!("  [{index}] at {got:?}, expected {want:?}: off by {:.1e}", got - want))
        }
        (Some(got), None) => Some(format!("  [{index}] at {got:?}, not expected")),
        (None, want) => Some(format!("  [{index}] missing, expected at {:?}", want?)),
    };
    let faults: Vec<String> = (0..actual.len().max(expected.len())).filter_map(fault).collect();
    assert!(
        faults.is_empty(),
        "`{name}` fired {} times, expected {}; {} differ by more than {tolerance:e}:\n{}",
        actual.len(),
        expected.len(),
        faults.len(),
        faults[..faults.len().min(ROWS_SHOWN)].join("\n"),
    );
}

/// The `actual` firings come with their times.
#[track_caller]
pub(crate) fn assert_order(actual: &[(&str, f64)], expected: &[&str]) {
    assert!(!expected.is_empty(), "an order needs at least one event, or it could not fail");
    let place = actual.iter().zip(expected).take_while(|((got, _), want)| got == *want).count();
    let fault = match (actual.get(place), expected.get(place)) {
        (None, None) => return,
        (Some((got, time)), Some(want)) => format!("is `{got}` at t = {time:?}, expected `{want}`"),
        (Some((got, time)), None) => format!("is `{got}` at t = {time:?}, expected no more"),
        (None, Some(want)) => format!("is missing, expected `{want}`"),
    };
    panic!("firing [{place}] of the events named {fault}");
}
