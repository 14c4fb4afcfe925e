//! A Hugging Face hub on the loopback interface. Like the real one, it redirects small files within the
//! host, and weights to a storage host.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use ring::digest;

pub const WEIGHTS: &str = "model.safetensors";

pub struct MockHub {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

/// Every repository under `nvidia/`, `openai/`, `acme/` and `rhasspy/` has the same files.
#[derive(Default)]
pub struct State {
    pub commit: String,
    pub files: BTreeMap<String, Vec<u8>>,
    pub requests: Vec<Request>,
    /// The connection drops before this byte of the weights.
    pub cut_at: Option<usize>,
    pub ignores_ranges: bool,
    pub corrupts_weights: bool,
    storage: String,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub offset: usize,
    pub authorization: Option<String>,
    pub to_storage: bool,
}

impl MockHub {
    pub fn start() -> Self {
        let files = [
            ("config.json", br#"{"model_type": "parakeet_tdt"}"#.to_vec()),
            ("tokenizer.json", br#"{"model": {}}"#.to_vec()),
            ("processor_config.json", b"{}".to_vec()),
            ("model.nemo", b"the same weights for another toolkit".to_vec()),
            (WEIGHTS, (0..600_000).map(|index| (index % 251) as u8).collect()),
        ];
        let files = files.into_iter().map(|(name, bytes)| (name.to_owned(), bytes)).collect();
        let state = Arc::new(Mutex::new(State { commit: "a".repeat(40), files, ..State::default() }));
        let hub = Self { endpoint: listen(&state, false), state };
        hub.state().storage = listen(&hub.state, true);
        hub
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The offset of each request for the bytes of weights.
    pub fn weight_requests(&self) -> Vec<usize> {
        self.state()
            .requests
            .iter()
            .filter(|request| request.to_storage)
            .map(|request| request.offset)
            .collect()
    }
}

pub fn hash(name: &str, bytes: &[u8]) -> String {
    let hash = if name.ends_with(".safetensors") {
        digest::digest(&digest::SHA256, bytes)
    } else {
        let object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
        digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &object)
    };
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn listen(state: &Arc<Mutex<State>>, is_storage: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let state = Arc::clone(state);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = read_request(&stream, is_storage);
            let response = state.lock().unwrap().answer(request);
            stream.write_all(&response).ok();
        }
    });
    address
}

fn read_request(stream: &TcpStream, to_storage: bool) -> Request {
    let lines: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name));
    let start: Vec<_> = lines[0].split(' ').collect();
    Request {
        method: start[0].into(),
        path: start[1].into(),
        offset: header("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap()),
        authorization: header("authorization: ").map(String::from),
        to_storage,
    }
}

impl State {
    fn answer(&mut self, request: Request) -> Vec<u8> {
        self.requests.push(request.clone());
        let name = request.path.rsplit('/').next().unwrap();
        if !["/nvidia/", "/openai/", "/acme/", "/rhasspy/", "/contents/"]
            .iter()
            .any(|owner| request.path.starts_with(owner))
        {
            return head(401, 0, "");
        }
        let Some(bytes) = self.files.get(name) else { return head(404, 0, "") };
        let etag = hash(name, bytes);

        if !request.path.starts_with("/contents/") {
            let location = if name.ends_with(".safetensors") {
                format!("x-linked-size: {}\r\nlocation: {}/contents/{name}", bytes.len(), self.storage)
            } else {
                format!("location: /contents/{name}")
            };
            return head(
                302,
                0,
                &format!("x-repo-commit: {}\r\nx-linked-etag: \"{etag}\"\r\n{location}\r\n", self.commit),
            );
        }

        let offset = if self.ignores_ranges { 0 } else { request.offset };
        let mut response = head(if offset > 0 { 206 } else { 200 }, bytes.len() - offset, "");
        if request.method == "GET" {
            let end = self.cut_at.filter(|_| request.to_storage).unwrap_or(bytes.len());
            let flip = u8::from(self.corrupts_weights && request.to_storage);
            response.extend(bytes[offset..end].iter().map(|byte| byte ^ flip));
        }
        response
    }
}

fn head(status: u16, length: usize, headers: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status} Mock\r\ncontent-length: {length}\r\nconnection: close\r\n{headers}\r\n")
        .into_bytes()
}
