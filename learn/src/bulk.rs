//! An array in a message, as its shape and its values' bytes, which travel far faster than numbers one by one.

use bytemuck::Pod;
use ndarray::{Array, Dimension};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

pub fn serialize<A: Pod, D: Dimension, S: Serializer>(
    array: &Array<A, D>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let in_order = array.as_standard_layout();
    (array.shape(), Bytes::new(bytemuck::cast_slice(in_order.as_slice().unwrap_or_default())))
        .serialize(serializer)
}

pub fn deserialize<'de, A: Pod, D: Dimension, M: Deserializer<'de>>(
    message: M,
) -> Result<Array<A, D>, M::Error> {
    let (shape, bytes): (Vec<usize>, &Bytes) = Deserialize::deserialize(message)?;
    let values = bytes.chunks_exact(size_of::<A>()).map(bytemuck::pod_read_unaligned).collect();
    Array::from_shape_vec(shape, values).and_then(Array::into_dimensionality).map_err(M::Error::custom)
}
