//! Typed references to bulk data, which travels by content hash rather than inside specs.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use arbora_learn::Tensor;
use arbora_proto::Blobs;
use arbora_store::Digest;
use bytes::Bytes;
use ndarray::{Array, ArrayView2, Dimension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec::{decode, encode};
use crate::{Result, Site};

/// An encoded `T` in the store.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Blob<T> {
    digest: Digest,
    #[serde(skip)]
    content: PhantomData<fn() -> T>,
}

impl<T> Clone for Blob<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Blob<T> {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Blob<T> {
    pub async fn upload(blobs: &Blobs, value: &T) -> Result<Self> {
        EncodedBlob::new(value)?.upload(blobs).await
    }

    pub async fn download(self, blobs: &Blobs) -> Result<T> {
        decode(&blobs.get(self.digest).await?)
    }

    pub(crate) fn write(site: &Site, value: &T) -> Result<Self> {
        Ok(Self { digest: site.context.put(encode(value)?)?, content: PhantomData })
    }

    pub(crate) fn read(self, site: &Site) -> Result<T> {
        decode(&site.context.blob(self.digest)?)
    }

    /// Like [`Self::read`], but once for all of the job's tasks on this worker.
    pub(crate) fn keep(self, site: &Site) -> Result<Arc<T>> {
        site.cached(self.digest, || {
            let bytes = site.context.blob(self.digest)?;
            Ok((decode(&bytes)?, bytes.len()))
        })
    }
}

/// A `T` that is ready for the store. Encoding it apart keeps large copies off the thread that carries messages.
pub struct EncodedBlob<T> {
    bytes: Bytes,
    content: PhantomData<fn() -> T>,
}

impl<T: Serialize> EncodedBlob<T> {
    pub fn new(value: &T) -> Result<Self> {
        Ok(Self { bytes: encode(value)?, content: PhantomData })
    }

    pub async fn upload(self, blobs: &Blobs) -> Result<Blob<T>> {
        Ok(Blob { digest: blobs.put(self.bytes).await?, content: PhantomData })
    }
}

/// An array of `f32` in the store, as raw little-endian values in row order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Values {
    digest: Digest,
    pub shape: Vec<usize>,
}

const _: () = assert!(cfg!(target_endian = "little"));

/// Lets `Bytes` own floats, so that they are never copied.
struct Floats(Vec<f32>);

impl AsRef<[u8]> for Floats {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect()
}

impl Values {
    /// Uploads the array in shards of `shard_rows` rows.
    pub async fn upload_rows<D: Dimension>(
        blobs: &Blobs,
        array: Array<f32, D>,
        shard_rows: usize,
    ) -> Result<Vec<Self>> {
        let (shape, rows) = (array.shape().to_vec(), array.shape()[0]);
        let row_bytes = size_of::<f32>() * shape[1..].iter().product::<usize>();
        let bytes = Bytes::from_owner(Floats(array.into_flat().into_raw_vec_and_offset().0));
        let upload = async |first: usize| {
            let count = shard_rows.min(rows - first);
            let digest = blobs.put(bytes.slice(first * row_bytes..(first + count) * row_bytes)).await?;
            Ok(Self { digest, shape: [&[count], &shape[1..]].concat() })
        };
        in_order((0..rows).step_by(shard_rows).map(upload)).await
    }

    pub async fn upload<D: Dimension>(blobs: &Blobs, array: Array<f32, D>) -> Result<Self> {
        let shard = Self::upload_rows(blobs, array, usize::MAX).await?.pop();
        shard.ok_or_else(|| crate::Error::input("there are no rows"))
    }

    pub async fn download<D: Dimension>(&self, blobs: &Blobs) -> Result<Array<f32, D>> {
        self.array(&blobs.get(self.digest).await?)
    }

    fn array<D: Dimension>(&self, bytes: &[u8]) -> Result<Array<f32, D>> {
        Ok(Array::from_shape_vec(self.shape.clone(), floats(bytes))?.into_dimensionality()?)
    }

    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(0)
    }

    pub(crate) fn write(site: &Site, tensor: &Tensor) -> Result<Self> {
        let bytes = Bytes::from_owner(Floats(arbora_learn::download(tensor)?));
        Ok(Self { digest: site.context.put(bytes)?, shape: tensor.dims().to_vec() })
    }

    pub(crate) fn read<D: Dimension>(&self, site: &Site) -> Result<Array<f32, D>> {
        self.array(&site.context.blob(self.digest)?)
    }

    pub(crate) fn keep<D: Dimension + 'static>(&self, site: &Site) -> Result<Arc<Array<f32, D>>> {
        site.cached(crate::codec::digest(self)?, || {
            self.read(site).map(|array: Array<f32, D>| {
                let bytes = array.len() * size_of::<f32>();
                (array, bytes)
            })
        })
    }

    /// The array as a matrix on the device, with a row for each index of its first axis.
    pub(crate) fn read_matrix(&self, site: &Site) -> Result<Tensor> {
        let bytes = site.context.blob(self.digest)?;
        let values = bytemuck::try_cast_slice(&bytes).map_or_else(|_| floats(&bytes).into(), Cow::Borrowed);
        let column_count = self.shape.iter().skip(1).fold(1, |count: usize, &dim| count.saturating_mul(dim));
        let matrix = ArrayView2::from_shape((self.rows(), column_count), &values)?;
        Ok(arbora_learn::to_tensor(site.kernels, &matrix)?)
    }

    /// The rows of `shards`, one after another, as a matrix on the device.
    pub(crate) fn read_stacked(shards: &[Self], site: &Site) -> Result<Tensor> {
        let matrices = shards.iter().map(|shard| shard.read_matrix(site)).collect::<Result<Vec<_>>>()?;
        Ok(Tensor::cat(&matrices, 0)?)
    }
}

/// Runs transfers a few at a time, which hides their latency and bounds their memory.
pub async fn in_order<T>(
    transfers: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    use futures::{StreamExt, TryStreamExt};
    // Reading and hashing files takes a core each.
    let concurrency = std::thread::available_parallelism().map_or(1, usize::from).clamp(8, 32);
    futures::stream::iter(transfers).buffered(concurrency).try_collect().await
}
