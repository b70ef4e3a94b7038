//! Tracks as files for spreadsheets and geographic information systems.

use std::path::Path;

use serde_json::json;

use super::{AXES, Point, Tracks};
use crate::destination::csv_text;
use crate::error::{Error, Result};
use crate::record::{recorded, times_every};
use crate::store;

struct Sample<'a, const D: usize> {
    id: &'a str,
    time: f64,
    position: Point<D>,
    velocity: Point<D>,
}

impl<const D: usize> Tracks<D> {
    /// Writes CSV with the columns `id`, `t`, the position and the velocity. Each body in turn has a row at the start,
    /// at every `step` from there, and at the end, as far as it was present then.
    pub fn save_csv(&self, path: impl AsRef<Path>, step: f64) -> Result<()> {
        let samples = self.samples(step)?;
        store::write_csv(path.as_ref(), |csv| {
            let columns =
                ["", "v"].into_iter().flat_map(|prefix| AXES[..D].iter().map(move |axis| format!("{prefix}{axis}")));
            csv.write_record(["id", "t"].map(String::from).into_iter().chain(columns))?;
            for Sample { id, time, position, velocity } in samples {
                csv.serialize((csv_text(id), time, position.as_slice(), velocity.as_slice()))?;
            }
            Ok(())
        })
    }

    /// Writes the same samples as [`save_csv`](Self::save_csv) as GeoJSON points, with the properties `id`, `t` and
    /// the components of the velocity.
    ///
    /// Coordinates are written as they are. Readers take them for longitude and latitude unless `crs` names their
    /// reference system, as `"EPSG:32633"` does. A name in another form than that, or its OGC URN or URL, is refused.
    pub fn save_geojson(&self, path: impl AsRef<Path>, step: f64, crs: Option<&str>) -> Result<()> {
        if let Some(name) = crs.filter(|name| !names_a_reference_system(name)) {
            return Err(Error::invalid(format!(
                "readers of GeoJSON would not know the reference system `{name}`; give its code, as in `EPSG:32633`"
            )));
        }
        let samples = self.samples(step)?;
        store::write_atomically(path.as_ref(), |out| {
            write!(out, r#"{{"type":"FeatureCollection","#)?;
            if let Some(name) = crs {
                write!(out, r#""crs":{},"#, json!({ "type": "name", "properties": { "name": name } }))?;
            }
            write!(out, r#""features":["#)?;
            for (index, Sample { id, time, position, velocity }) in samples.enumerate() {
                let mut properties = json!({ "id": id, "t": time });
                AXES.iter().zip(&velocity).for_each(|(axis, &value)| properties[format!("v{axis}")] = value.into());
                let geometry = json!({ "type": "Point", "coordinates": position.as_slice() });
                let separator = if index == 0 { "" } else { "," };
                write!(
                    out,
                    "{separator}\n{{\"type\":\"Feature\",\"properties\":{properties},\"geometry\":{geometry}}}"
                )?;
            }
            writeln!(out, "\n]}}")
        })
    }

    fn samples(&self, step: f64) -> Result<impl Iterator<Item = Sample<'_, D>>> {
        let times = times_every(recorded(self.span())?, step)?;
        Ok(self.ids().enumerate().flat_map(move |(body, id)| {
            times.clone().filter_map(move |time| {
                Some(Sample { id, time, position: self.position(body, time)?, velocity: self.velocity(body, time)? })
            })
        }))
    }
}

/// A reader takes any other name for longitude and latitude, in silence.
fn names_a_reference_system(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let prefixes = ["URN:OGC:DEF:CRS:", "HTTP://WWW.OPENGIS.NET/DEF/CRS/", "HTTPS://WWW.OPENGIS.NET/DEF/CRS/"];
    let (authority, code) = match prefixes.into_iter().find_map(|prefix| name.strip_prefix(prefix)) {
        // The middle part is a version.
        Some(rest) => (rest.split([':', '/']).next(), rest.rsplit([':', '/']).next()),
        None => name.split_once(':').unzip(),
    };
    let is_number = |code: &str| (4..=9).contains(&code.len()) && code.bytes().all(|it| it.is_ascii_digit());
    match (authority, code) {
        // A second number is that of the heights.
        (Some("EPSG" | "ESRI" | "IAU_2015"), Some(code)) => code.splitn(2, '+').all(is_number),
        (Some("OGC"), Some("CRS84" | "CRS84H" | "CRS83" | "CRS27")) => true,
        (Some("IGNF"), Some(code)) => {
            !code.is_empty() && code.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'.')
        }
        _ => ["WGS84", "WGS72", "NAD83", "NAD27"].contains(&&*name),
    }
}
