//! Host arrays: how they become tensors, and how a model keeps them by name.

use std::borrow::Cow;
use std::collections::BTreeMap;

use arbora_kernels::{Kernels, download};
use candle_core::Tensor;
use ndarray::{Array, Array2, ArrayD, ArrayRef, ArrayView, Dimension};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

pub fn to_tensor<D: Dimension>(kernels: &Kernels, array: &ArrayRef<f32, D>) -> Result<Tensor> {
    let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), Cow::Borrowed);
    Ok(kernels.upload(values, array.shape())?)
}

pub fn to_array(tensor: &Tensor) -> Result<ArrayD<f32>> {
    Ok(ArrayD::from_shape_vec(tensor.dims(), download(tensor)?)?)
}

pub fn to_matrix(tensor: &Tensor) -> Result<Array2<f32>> {
    Ok(to_array(tensor)?.into_dimensionality()?)
}

/// All that a model has learned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrays(pub BTreeMap<String, ArrayD<f32>>);

#[derive(Serialize)]
struct Sent<'a>(#[serde(with = "crate::bulk")] &'a ArrayD<f32>);

#[derive(Deserialize)]
struct Received(#[serde(with = "crate::bulk")] ArrayD<f32>);

impl Serialize for Arrays {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, array)| (name, Sent(array))))
    }
}

impl<'de> Deserialize<'de> for Arrays {
    fn deserialize<D: Deserializer<'de>>(message: D) -> Result<Self, D::Error> {
        Ok(Self(
            BTreeMap::deserialize(message)?
                .into_iter()
                .map(|(name, Received(array))| (name, array))
                .collect(),
        ))
    }
}

impl Arrays {
    pub(crate) fn put<D: Dimension>(&mut self, name: &str, array: Array<f32, D>) {
        self.0.insert(name.to_owned(), array.into_dyn());
    }

    pub(crate) fn take<D: Dimension>(&mut self, name: &str) -> Result<Array<f32, D>> {
        let array = self.0.remove(name).and_then(|array| array.into_dimensionality().ok());
        array.ok_or_else(|| Error::Malformed(name.to_owned()))
    }

    /// The named array, which must have this shape. `None` stands for any length but zero.
    pub(crate) fn get<D: Dimension>(
        &self,
        name: &str,
        shape: &[Option<usize>],
    ) -> Result<ArrayView<'_, f32, D>> {
        let fits = |(&len, wanted): (&usize, &Option<usize>)| wanted.map_or(len > 0, |wanted| wanted == len);
        (self.0.get(name))
            .filter(|array| array.shape().iter().zip(shape).all(fits))
            .and_then(|array| array.view().into_dimensionality().ok())
            .ok_or_else(|| Error::Malformed(name.to_owned()))
    }
}
