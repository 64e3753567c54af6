//! A web site whose answers can be changed between runs.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::harness::read_head;

#[derive(Clone, Hash)]
pub struct Answer {
    pub status: u16,
    pub headers: String,
    pub body: Vec<u8>,
}

pub fn answer(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Answer {
    Answer { status, headers: headers.into(), body: body.as_ref().into() }
}

pub fn html(body: impl AsRef<[u8]>) -> Answer {
    answer(200, "Content-Type: text/html", body)
}

/// A page with one statement, and these links.
pub fn page(title: &str, links: &[&str]) -> Answer {
    let links: String = links.iter().map(|link| format!("<a href='{link}'>more</a>")).collect();
    html(format!("<title property=dc:title>{title}</title>{links}"))
}

pub fn redirect(status: u16, location: &str) -> Answer {
    answer(status, &format!("Location: {location}"), "")
}

pub struct Visit {
    pub path: String,
    pub head: String,
    pub status: u16,
    pub at: Instant,
}

type Handler = Arc<dyn Fn(&str) -> Option<Answer> + Send + Sync>;

#[derive(Default)]
struct State {
    answers: HashMap<String, Answer>,
    handler: Option<Handler>,
    visits: Vec<Visit>,
}

/// It gives each success an ETag, unless that has a `Last-Modified`, and answers conditional requests.
pub struct Site(String, Arc<Mutex<State>>);

impl Site {
    pub fn new<const N: usize>(answers: [(&str, Answer); N]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self(format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        answers.into_iter().for_each(|(path, answer)| site.set(path, answer));
        let state = Arc::clone(&site.1);
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                if connection.peek(&mut [0]).is_ok_and(|count| count > 0) {
                    let reply = respond(&state, read_head(&mut connection));
                    _ = connection.write_all(&reply);
                }
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    pub fn set(&self, path: &str, answer: Answer) {
        self.1.lock().unwrap().answers.insert(path.into(), answer);
    }

    /// It is asked before the fixed answers.
    pub fn handle(&self, handler: impl Fn(&str) -> Option<Answer> + Send + Sync + 'static) {
        self.1.lock().unwrap().handler = Some(Arc::new(handler));
    }

    /// The requests since the last call.
    pub fn visits(&self) -> Vec<Visit> {
        std::mem::take(&mut self.1.lock().unwrap().visits)
    }

    pub fn paths(&self) -> Vec<String> {
        self.visits().into_iter().map(|visit| visit.path).collect()
    }
}

fn respond(state: &Mutex<State>, head: String) -> Vec<u8> {
    let (path, at) = (head.split(' ').nth(1).unwrap().to_owned(), Instant::now());
    let handler = state.lock().unwrap().handler.clone();
    let found =
        handler.and_then(|handler| handler(&path)).or_else(|| state.lock().unwrap().answers.get(&path).cloned());
    let (mut found, mut hasher) = (found.unwrap_or(answer(404, "X: y", "")), DefaultHasher::new());
    found.hash(&mut hasher);
    let condition = match found.headers.split_once("Last-Modified: ") {
        Some((_, time)) => format!("if-modified-since: {time}"),
        None => {
            found.headers += &format!("\r\nETag: \"{}\"", hasher.finish());
            format!("if-none-match: \"{}\"", hasher.finish())
        }
    };
    if found.status == 200 && head.contains(&condition) {
        (found.status, found.body) = (304, Vec::new());
    }
    let Answer { status, headers, body } = found;
    state.lock().unwrap().visits.push(Visit { path, head, status, at });
    let length =
        if headers.contains("Content-Length") { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    [format!("HTTP/1.1 {status} -\r\nConnection: close\r\n{length}{headers}\r\n\r\n").into_bytes(), body].concat()
}
