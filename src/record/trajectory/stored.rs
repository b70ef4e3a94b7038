//! Version 2 of the stored trajectory. Version 1 is the same without `outputs` and `tangents`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::{Piece, TangentPiece, Trajectory};
use crate::record::formulas::{Formulas, Readout, Stage};
use crate::record::log::EventLog;
use crate::store::Stored;

impl Stored for Trajectory {
    const FORMAT: &'static str = "carom trajectory";
    const VERSION: u32 = 2;
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTrajectory<'a> {
    log: Cow<'a, EventLog>,
    pieces: Cow<'a, [Piece]>,
    #[serde(default)]
    outputs: Outputs,
    #[serde(default)]
    tangents: Cow<'a, [TangentPiece]>,
}

#[derive(Default, Serialize, Deserialize)]
struct Outputs {
    names: Vec<String>,
    formulas: Vec<Arc<Formulas>>,
    /// In order. Together they cover all pieces, if there are any outputs.
    stretches: Vec<Stretch>,
}

#[derive(Serialize, Deserialize)]
struct Stretch {
    pieces: usize,
    /// The place of each stage's formulas, and its constants.
    stages: Vec<(usize, Vec<f64>)>,
}

impl Serialize for Trajectory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut outputs = Outputs { names: self.output_names().to_vec(), ..Outputs::default() };
        let address = |piece: &Piece| piece.readout.as_ref().map(Arc::as_ptr);
        for pieces in self.pieces.chunk_by(|a, b| address(a) == address(b)) {
            let Some(Readout(stages)) = pieces[0].readout.as_deref() else { continue };
            let stage = |Stage { formulas, constants }: &Stage| {
                let known = &mut outputs.formulas;
                let place = known.iter().position(|it| Arc::ptr_eq(it, formulas)).unwrap_or(known.len());
                known.extend((place == known.len()).then(|| Arc::clone(formulas)));
                (place, constants.clone())
            };
            outputs.stretches.push(Stretch { pieces: pieces.len(), stages: stages.iter().map(stage).collect() });
        }
        let (pieces, tangents) = (Cow::from(&self.pieces), Cow::from(&self.tangents));
        StoredTrajectory { log: Cow::Borrowed(&self.log), pieces, outputs, tangents }.serialize(serializer)
    }
}

impl TryFrom<StoredTrajectory<'_>> for Trajectory {
    type Error = &'static str;

    fn try_from(
        StoredTrajectory { log, pieces, outputs, tangents }: StoredTrajectory<'_>,
    ) -> Result<Self, Self::Error> {
        const MISMATCH: &str = "the outputs of the trajectory do not match its pieces";
        let (mut log, mut pieces) = (log.into_owned(), pieces.into_owned());
        let states = log.state_names().len();
        let fits = |piece: &Piece, count: usize| {
            piece.terms > 0 && Some(piece.coefficients.len()) == piece.terms.checked_mul(count)
        };
        let tangent_fits = |TangentPiece { columns, piece }: &TangentPiece| {
            fits(piece, states * columns.len()) && columns.iter().all(|&column| column < log.inputs.len())
        };
        if !(pieces.iter().all(|piece| fits(piece, states)) && tangents.iter().all(tangent_fits)) {
            return Err("a piece of the trajectory does not match its states");
        }
        let mut rest = &mut pieces[..];
        for Stretch { pieces, stages } in outputs.stretches {
            let stage = |(place, constants): (usize, _)| {
                Some(Stage { formulas: Arc::clone(outputs.formulas.get(place)?), constants })
            };
            let readout = stages.into_iter().map(stage).collect::<Option<_>>().map(Readout);
            let readout = Arc::new(readout.filter(|it| it.count(states) == Some(outputs.names.len())).ok_or(MISMATCH)?);
            let stretch = rest.split_off_mut(..pieces).ok_or(MISMATCH)?;
            stretch.iter_mut().for_each(|piece| piece.readout = Some(Arc::clone(&readout)));
        }
        if !rest.is_empty() && !outputs.names.is_empty() {
            return Err(MISMATCH);
        }
        Arc::make_mut(&mut log.firings.names).outputs = outputs.names;
        Ok(Self { log, pieces, tangents: tangents.into_owned(), functions: None, failure: None })
    }
}
