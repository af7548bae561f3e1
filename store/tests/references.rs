//! Reading by reference, from a folder and from a web server on loopback.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arbora_store::{Error, Reference, Roots};

const CONTENT: &str = "0123456789";

/// Serves ranges of [`CONTENT`] at any path, but redirects `…/to/PATH` to `/PATH`. Returns its URL.
fn serve(version: Arc<AtomicU32>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let lines = BufReader::new(&caller).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let range = request.iter().find_map(|line| line.strip_prefix("range: bytes=")).unwrap();
            let [first, last] =
                <[&str; 2]>::from(range.split_once('-').unwrap()).map(|at| at.parse().unwrap());
            let reply = match request[0].split(' ').nth(1).unwrap().split_once("/to/") {
                Some((_, path)) => format!("302 Found\r\nLocation: /{path}\r\nContent-Length: 0\r\n"),
                None => format!(
                    "206 Partial\r\nContent-Range: bytes {range}/10\r\nContent-Length: {}\r\nETag: \"{}\"\r\n",
                    last + 1 - first,
                    version.load(Relaxed)
                ),
            };
            let part: std::ops::RangeInclusive<usize> = first..=last;
            write!(caller, "HTTP/1.1 {reply}Connection: close\r\n\r\n{}", &CONTENT[part]).ok();
        }
    });
    url
}

#[tokio::test]
async fn a_web_file_is_read_through_redirects_that_stay_under_the_root_until_it_changes() {
    let version = Arc::new(AtomicU32::new(1));
    let server = serve(version.clone());
    let roots = Roots::new(&[format!("{server}/open")]).unwrap();
    let [file] = &roots.list(&format!("{server}/open/to/open/map.tif")).await.unwrap()[..] else {
        unreachable!()
    };
    let opened = roots.open(file).unwrap();
    assert_eq!((file.bytes, opened.read(3..7).await.unwrap()), (10, "3456".into()));

    version.store(2, Relaxed);
    assert!(matches!(opened.read(3..7).await, Err(Error::Changed(_))));
    for path in ["closed/map.tif", "open/to/closed/map.tif"] {
        let error = roots.list(&format!("{server}/{path}?signature=secret")).await.unwrap_err();
        assert!(matches!(error, Error::NotAllowed(_)) && !error.to_string().contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_folder_is_listed_and_its_files_are_read_until_they_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::create_dir(path("b")).unwrap();
    ["b/deep one.tif", "a.tif", ".hidden"]
        .iter()
        .for_each(|name| std::fs::write(path(name), CONTENT).unwrap());
    let roots = Roots::new(&[folder.path().display().to_string()]).unwrap();

    let files = roots.list(&format!("file://{}", folder.path().display())).await.unwrap();
    assert_eq!(files, ["a.tif", "b/deep one.tif"].map(|name| Reference::to_file(&path(name)).unwrap()));
    let opened = roots.open(&files[1]).unwrap();
    assert_eq!(opened.read(8..10).await.unwrap(), "89");
    std::fs::write(path("b/deep one.tif"), "shorter").unwrap();
    assert!(matches!(opened.read(0..1).await, Err(Error::Changed(_))));
    assert!(matches!(Roots::default().open(&files[0]), Err(Error::NotAllowed(_))));
}
