//! Pretrained weights, from a file and from a hub on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use arbora_formats::ModelFile;
use arbora_learn::{Description, Seed};
use ndarray::ArrayD;
use rand::RngExt;

use super::{number, workshop};

/// For the small VGG recipe, under torchvision's names and in PyTorch's layout.
fn weights() -> ModelFile<()> {
    let mut rng = Seed(3).rng();
    let layers: [(&str, &[usize]); 4] = [
        ("features.0", &[6, 3, 3, 3]),
        ("features.3", &[6, 6, 3, 3]),
        ("classifier.0", &[16, 6 * 7 * 7]),
        ("classifier.3", &[16, 16]),
    ];
    let parts = layers
        .into_iter()
        .flat_map(|(name, shape)| [(format!("{name}.weight"), shape), (format!("{name}.bias"), &shape[..1])]);
    let arrays = parts
        .map(|(name, shape)| (name, ArrayD::from_shape_simple_fn(shape, || rng.random_range(-0.2..0.2))));
    ModelFile { description: (), arrays: arrays.collect() }
}

/// Answers a HEAD and a GET as the hub does, and then goes away. Returns its address.
fn hub(file: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(2) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert!(request[0].contains(" /someone/small-vgg/resolve/"), "{request:?}");
            let (commit, bytes) = ("a".repeat(40), file.len());
            write!(stream, "HTTP/1.1 200 OK\r\nx-repo-commit: {commit}\r\ncontent-length: {bytes}\r\nconnection: close\r\n\r\n").unwrap();
            stream.write_all(if request[0].starts_with("GET") { &file } else { &[] }).unwrap();
        }
    });
    format!("http://{address}")
}

#[test]
fn weights_are_downloaded_once_and_are_where_training_starts() {
    let (scratch, given) = (workshop(), weights());
    let endpoint = hub(weights().encode().unwrap());
    let own_hub = format!(
        "HF_ENDPOINT={endpoint} HF_HOME=hf HF_HUB_CACHE= HF_HUB_OFFLINE= HF_TOKEN= NO_PROXY=127.0.0.1"
    );
    let train = format!("{own_hub} train train --model vgg-ft.toml --weights someone/small-vgg --out model");
    assert!(scratch.text(&train).1.contains("downloading"));
    assert!(number(&scratch.json("predict model test")["accuracy"]) > 0.85);

    assert!(
        !scratch.text(&format!("{train} --epochs 1 --set mlp.training.rate=1e-9")).1.contains("downloading")
    );
    let kept = ModelFile::<Description>::decode("", &scratch.read("model")).unwrap().arrays;
    let gaps =
        &kept["layer2.filters"] - &given.arrays["features.3.weight"].view().permuted_axes(vec![0, 2, 3, 1]);
    assert!(gaps.iter().all(|gap| gap.abs() < 1e-6));
}

#[test]
fn both_uses_of_the_tuned_network_come_from_a_file() {
    let scratch = workshop();
    scratch.write("small.safetensors", weights().encode().unwrap());
    let report =
        scratch.json("cv train --test test --model vgg-ft.toml,vgg-fe.toml --weights small.safetensors");
    for (result, head) in report["results"].as_array().unwrap().iter().zip(["mlp", "svm"]) {
        assert!(result["head"] == head && number(&result["accuracy"]["mean"]) > 0.85, "{result}");
    }
    let train = "train train --model vgg-ft.toml --out model --weights";
    scratch.assert_fails(
        &format!("{train} small.safetensors --set layers.2.filters=5"),
        2,
        &["features.3", "layer 2"],
    );
    scratch.assert_fails(&format!("{train} flim.toml"), 2, &["not a whole safetensors file"]);
    scratch.assert_fails(
        &format!("{train} absent.safetensors"),
        2,
        &["absent.safetensors", "neither a file"],
    );
}
