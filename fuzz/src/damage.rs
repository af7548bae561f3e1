//! Damage that gets past a file's syntax, as changes to single bytes seldom do.

use std::collections::BTreeMap;

use arbora_formats::ModelFile;
use ndarray::ArrayD;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use serde_json::Value;

const EDGES: [&str; 14] = [
    "0",
    "1",
    "2",
    "3",
    "31",
    "64",
    "4096",
    "65536",
    "2147483648",
    "4294967295",
    "9223372036854775808",
    "18446744073709551615",
    "-1",
    "1e38",
];
const MOST_WEIGHTS: usize = 1 << 12;

/// Changes a number, and often its equals too, since sizes must agree with each other to be believed.
pub fn renumbered(file: &[u8], rng: &mut impl Rng) -> Vec<u8> {
    let mut words: Vec<_> =
        file.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()).collect();
    // Punctuation follows the numbers of a text, but few of the digits that weights hold by chance.
    let is_number = |&at: &usize| {
        words[at][0].is_ascii_digit()
            && words[at + 1][0].is_ascii()
            && !words[at + 1][0].is_ascii_alphabetic()
    };
    let numbers: Vec<_> = (0..words.len().saturating_sub(1)).filter(is_number).collect();
    let Some(&chosen) = numbers.choose(rng) else { return file.to_vec() };
    let old = words[chosen];
    let near = String::from_utf8_lossy(old).parse::<u32>().map_or(0, i64::from);
    let new = match rng.random_range(0..6) {
        0 => (near - 1).to_string(),
        1 => (near + 1).to_string(),
        2 => (2 * near).to_string(),
        _ => EDGES[rng.random_range(0..EDGES.len())].to_owned(),
    };
    let share = [0.0, 0.5, 1.0][rng.random_range(0..3)];
    for at in numbers {
        if at == chosen || (words[at] == old && rng.random_bool(share)) {
            words[at] = new.as_bytes();
        }
    }
    words.concat()
}

/// Makes a model's lengths and offsets fit the shapes that its header now claims. Other files stay as they are.
pub fn repacked(file: Vec<u8>) -> Vec<u8> {
    claimed_model(&file).and_then(|model| model.encode().ok()).unwrap_or(file)
}

fn claimed_model(file: &[u8]) -> Option<ModelFile<Value>> {
    let rest = file.get(size_of::<u64>()..)?;
    let mut json = serde_json::Deserializer::from_slice(rest).into_iter::<BTreeMap<String, Value>>();
    let mut header = json.next()?.ok()?;
    let envelope: Value = serde_json::from_str(header.remove("__metadata__")?["arbora"].as_str()?).ok()?;
    let (_, weights) = rest[json.byte_offset()..].trim_ascii_start().as_rchunks();
    let array = |(name, entry): (String, Value)| {
        let shape: Vec<usize> = serde_json::from_value(entry["shape"].clone()).ok()?;
        let count = shape.iter().try_fold(1, |count: usize, &side| count.checked_mul(side))?;
        let first =
            (entry["data_offsets"][0].as_u64()? as usize / size_of::<f32>()).checked_rem(weights.len())?;
        let values = weights.iter().cycle().skip(first).map(|&bytes| f32::from_le_bytes(bytes));
        let values = values.map(|value| if value.is_finite() { value } else { 0.0 });
        Some((name, ArrayD::from_shape_vec(shape, values.take(count.min(MOST_WEIGHTS)).collect()).ok()?))
    };
    let arrays = header.into_iter().map(array).collect::<Option<_>>()?;
    Some(ModelFile { description: envelope["model"].clone(), arrays })
}
