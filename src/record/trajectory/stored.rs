//! Version 2 of the stored trajectory. Version 1 is the same without `outputs`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::{Piece, Trajectory};
use crate::record::formulas::{Formulas, Readout};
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
    formulas: usize,
    constants: Vec<f64>,
}

impl Serialize for Trajectory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut outputs = Outputs { names: self.output_names().to_vec(), ..Outputs::default() };
        let address = |piece: &Piece| piece.readout.as_ref().map(Arc::as_ptr);
        for pieces in self.pieces.chunk_by(|a, b| address(a) == address(b)) {
            let Some(Readout { formulas, constants }) = pieces[0].readout.as_deref() else { continue };
            let known = &mut outputs.formulas;
            let place = known.iter().position(|it| Arc::ptr_eq(it, formulas)).unwrap_or(known.len());
            known.extend((place == known.len()).then(|| Arc::clone(formulas)));
            outputs.stretches.push(Stretch { pieces: pieces.len(), formulas: place, constants: constants.clone() });
        }
        StoredTrajectory { log: Cow::Borrowed(&self.log), pieces: Cow::Borrowed(&self.pieces), outputs }
            .serialize(serializer)
    }
}

impl TryFrom<StoredTrajectory<'_>> for Trajectory {
    type Error = &'static str;

    fn try_from(StoredTrajectory { log, pieces, outputs }: StoredTrajectory<'_>) -> Result<Self, Self::Error> {
        const MISMATCH: &str = "the outputs of the trajectory do not match its pieces";
        let (mut log, mut pieces) = (log.into_owned(), pieces.into_owned());
        let states = log.state_names().len();
        let fits = |piece: &Piece| piece.terms > 0 && Some(piece.coefficients.len()) == piece.terms.checked_mul(states);
        if !pieces.iter().all(fits) {
            return Err("a piece of the trajectory does not match its states");
        }
        let mut rest = &mut pieces[..];
        for Stretch { pieces, formulas, constants } in outputs.stretches {
            let formulas =
                outputs.formulas.get(formulas).filter(|it| it.fit(outputs.names.len(), states + 1 + constants.len()));
            let readout = Arc::new(Readout { formulas: Arc::clone(formulas.ok_or(MISMATCH)?), constants });
            let stretch = rest.split_off_mut(..pieces).ok_or(MISMATCH)?;
            stretch.iter_mut().for_each(|piece| piece.readout = Some(Arc::clone(&readout)));
        }
        if !rest.is_empty() && !outputs.names.is_empty() {
            return Err(MISMATCH);
        }
        Arc::make_mut(&mut log.firings.names).outputs = outputs.names;
        Ok(Self { log, pieces, functions: None })
    }
}
