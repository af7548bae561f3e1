//! The model container: a safetensors file with a JSON description in its metadata.

use std::collections::{BTreeMap, HashMap};

use ndarray::ArrayD;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::Locate;
use crate::{Problem, Result};

/// The only metadata key, because safetensors writes several in a random order.
const KEY: &str = "arbora";
const FORMAT: u64 = 1;
const _: () = assert!(cfg!(target_endian = "little"));

#[derive(Debug, Clone, PartialEq)]
pub struct ModelFile<D> {
    pub description: D,
    pub arrays: BTreeMap<String, ArrayD<f32>>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<D> {
    format: u64,
    model: D,
}

impl<D: Serialize + DeserializeOwned> ModelFile<D> {
    /// The same model gives the same bytes, provided that `D` serialises in a fixed order.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let envelope = Envelope { format: FORMAT, model: &self.description };
        let json = serde_json::to_string(&envelope).map_err(unencodable)?;
        let mut stored = Vec::new();
        for (name, array) in &self.arrays {
            check_finite(name, array)?;
            stored.push((name, array.as_standard_layout()));
        }
        let views = stored
            .iter()
            .map(|(name, array)| {
                let bytes = bytemuck::cast_slice(array.as_slice().unwrap_or_default());
                TensorView::new(Dtype::F32, array.shape().to_vec(), bytes).map(|view| (*name, view))
            })
            .collect::<Result<Vec<_>, _>>()
            .map_err(unencodable)?;
        let metadata = HashMap::from([(KEY.to_owned(), json)]);
        Ok(safetensors::serialize(views, Some(metadata)).map_err(unencodable)?)
    }

    /// `name` is for errors.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        let description = decode_description(bytes).in_file(name)?;
        Ok(Self { description, arrays: decode_arrays(bytes).in_file(name)? })
    }
}

/// A header length under 4 GiB, then the brace that opens the header.
pub(crate) fn starts_as_safetensors(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

fn decode_description<D: DeserializeOwned>(bytes: &[u8]) -> Result<D, Problem> {
    if !starts_as_safetensors(bytes) {
        return Err(Problem::ForeignModel);
    }
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|cause| unreadable(format!("it is truncated or damaged ({cause})")))?;
    let json =
        header.metadata().as_ref().and_then(|entries| entries.get(KEY)).ok_or(Problem::ForeignModel)?;
    // The format comes first, since a newer description may not parse.
    let Envelope { format, model: IgnoredAny } = serde_json::from_str(json).map_err(unreadable)?;
    if format > FORMAT {
        return Err(Problem::NewerModel { found: format, supported: FORMAT });
    }
    Ok(serde_json::from_str::<Envelope<D>>(json).map_err(unreadable)?.model)
}

fn decode_arrays(bytes: &[u8]) -> Result<BTreeMap<String, ArrayD<f32>>, Problem> {
    let mut arrays = BTreeMap::new();
    for (name, tensor) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
        if tensor.dtype() != Dtype::F32 {
            return Err(unreadable(format!("the weights {name:?} are not 32-bit floats")));
        }
        let weights = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        let array = ArrayD::from_shape_vec(tensor.shape(), weights).map_err(unreadable)?;
        check_finite(name, &array)?;
        arrays.insert(name.to_owned(), array);
    }
    Ok(arrays)
}

fn check_finite(name: &str, array: &ArrayD<f32>) -> Result<(), Problem> {
    let finite = array.fold(true, |all, weight| all & weight.is_finite());
    if finite { Ok(()) } else { Err(Problem::NonFiniteWeights(name.to_owned())) }
}

fn unreadable(cause: impl ToString) -> Problem {
    Problem::malformed("model", cause)
}

fn unencodable(cause: impl ToString) -> Problem {
    Problem::unencodable("model", cause)
}
