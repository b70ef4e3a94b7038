//! Counts the verdicts, and keeps examples of what went amiss.

use std::collections::BTreeMap;
use std::fmt;

use crate::judge::{Judgement, Verdict};

const VERDICTS: [Verdict; 5] = [Verdict::Right, Verdict::Refused, Verdict::Hung, Verdict::Wrong, Verdict::Panicked];
/// For each family and verdict, this many models are shown whole.
const FILES_SHOWN: usize = 2;
/// And this many by their seed and reason.
const REASONS_SHOWN: usize = 12;
const GIST_WORDS: usize = 14;

#[derive(Default)]
pub struct Report {
    families: BTreeMap<&'static str, Tally>,
    /// For each cause, the seeds.
    refusals: BTreeMap<String, Vec<u64>>,
}

#[derive(Default)]
struct Tally {
    counts: [usize; VERDICTS.len()],
    /// For each verdict, those of the lowest seeds.
    examples: [BTreeMap<u64, Judgement>; VERDICTS.len()],
    /// The most that a right model used of the error allowed, which shows how tight the claims are, and its seed.
    closest_call: (f64, u64),
}

impl Report {
    pub fn add(&mut self, family: &'static str, seed: u64, judgement: Judgement) {
        let tally = self.families.entry(family).or_default();
        tally.counts[judgement.verdict as usize] += 1;
        match judgement.verdict {
            Verdict::Right => {
                if (judgement.strain, seed) > tally.closest_call {
                    tally.closest_call = (judgement.strain, seed);
                }
                return;
            }
            Verdict::Refused => self.refusals.entry(gist(&judgement.reason)).or_default().push(seed),
            _ => {}
        }
        let examples = &mut tally.examples[judgement.verdict as usize];
        examples.insert(seed, judgement);
        if examples.len() > REASONS_SHOWN {
            examples.pop_last();
        }
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.families.values().map(|tally| tally.counts[verdict as usize]).sum()
    }

    pub fn faults(&self) -> usize {
        self.count(Verdict::Hung) + self.count(Verdict::Wrong) + self.count(Verdict::Panicked)
    }

    pub fn refused_share(&self) -> f64 {
        self.count(Verdict::Refused) as f64 / VERDICTS.map(|verdict| self.count(verdict)).iter().sum::<usize>() as f64
    }
}

/// The start of a message, without its names and numbers.
fn gist(message: &str) -> String {
    let unnamed = message.split('`').step_by(2).collect::<Vec<_>>().join("_");
    let words = unnamed.split_whitespace().map(|word| if word.contains(char::is_numeric) { "#" } else { word });
    words.take(GIST_WORDS).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (family, tally) in &self.families {
            for (place, (seed, judgement)) in tally.examples.iter().flat_map(|examples| examples.iter().enumerate()) {
                let Judgement { verdict, reason, reproduction, .. } = judgement;
                let shown = if place < FILES_SHOWN { usize::MAX } else { 1 };
                let [reason, file] = [reason, reproduction].map(|text| text.lines().take(shown).collect::<Vec<_>>());
                writeln!(f, "{verdict:?}: {family}, seed {seed}: {} {}\n", reason.join("\n"), file.join("\n"))?;
            }
        }
        let row = |cells: [String; VERDICTS.len()]| cells.map(|cell| format!("{cell:>9}")).concat();
        writeln!(f, "{:16}{}   closest call", "family", row(VERDICTS.map(|verdict| format!("{verdict:?}"))))?;
        for (family, Tally { counts, closest_call: (strain, seed), .. }) in &self.families {
            writeln!(f, "{family:16}{}{strain:15.3} at seed {seed}", row(counts.map(|count| count.to_string())))?;
        }
        writeln!(f, "{:16}{}\n", "all", row(VERDICTS.map(|verdict| self.count(verdict).to_string())))?;
        self.refusals.iter().try_for_each(|(cause, seeds)| {
            writeln!(f, "{:6} refused, first at seed {}: {cause}", seeds.len(), seeds.iter().min().unwrap())
        })
    }
}
