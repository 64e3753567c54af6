//! Timing queries: many small ones at once, or a large one again and again.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::Result;
use crate::answer::{Answer, JSON};
use crate::client::Http;
use crate::contest::Outcome;
use crate::options::Options;
use crate::server::Server;
use crate::writers::{Length, Writers};

const READERS: u16 = 16;
/// The replies to this many queries at the start of a measurement make up its answer.
const CHECKED: usize = 100;

pub struct Query {
    pub name: &'static str,
    pub accept: &'static str,
    /// With ORDER BY, the order must be total.
    pub text: &'static str,
}

pub const fn query(name: &'static str, text: &'static str) -> Query {
    Query { name, accept: JSON, text }
}

impl Query {
    pub const fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Sends it on many connections, with the constants that `fill` puts in. Every server gets the same series.
    pub async fn throughput(
        &self,
        options: &Options,
        server: &Server,
        fill: impl Fn(&str, &mut Rng) -> String,
    ) -> Result<Outcome> {
        let (mut random, time) = (Rng::with_seed(1), options.seconds / 8);
        let texts: Vec<_> = (0..options.scaled(20_000).max(CHECKED)).map(|_| fill(self.text, &mut random)).collect();
        let mut readers = Writers::connect(server, READERS).await?;
        let from_the_end = async |http: &mut Http, _: &mut Vec<u8>, number: usize| {
            http.query(&texts[texts.len() - 1 - number % texts.len()], self.accept).await.map(drop)
        };
        readers.run_with(Length::Time(time / 5), from_the_end).await?;

        let replies = RefCell::new(Vec::new());
        let ask = async |http: &mut Http, _: &mut Vec<u8>, number: usize| {
            let body = http.query(&texts[number % texts.len()], self.accept).await?;
            replies.borrow_mut().extend((number < CHECKED).then(|| (number, body.to_vec())));
            Ok(())
        };
        let run = readers.run_with(Length::Both(time, CHECKED), ask).await?;
        let mut answer = Answer::default();
        for (number, body) in replies.take() {
            answer.include(number, self.answer(&body)?);
        }
        Ok(Outcome::of_run(&run, "queries", answer))
    }

    /// Sends `text`, one request at a time. The answer is left in the connection, as its last reply.
    pub async fn repeat(&self, options: &Options, http: &mut Http, text: &str) -> Result<Timings> {
        Timings::of(options.seconds / 5, async |_| http.query(text, self.accept).await.map(drop)).await
    }

    pub fn answer(&self, body: &[u8]) -> Result<Answer> {
        Answer::of(body, self.accept, self.text.contains("ORDER BY"))
    }
}

/// The times of one request after another. There is at least one.
pub struct Timings(Vec<Duration>);

impl Timings {
    /// `request` gets the number of the request.
    pub async fn of(length: Duration, mut request: impl AsyncFnMut(usize) -> Result) -> Result<Self> {
        let (mut times, started) = (Vec::new(), Instant::now());
        while times.is_empty() || started.elapsed() < length {
            let asked = Instant::now();
            request(times.len()).await?;
            times.push(asked.elapsed());
        }
        Ok(Self(times))
    }

    /// With the median time.
    pub fn outcome(mut self, answer: Answer) -> Outcome {
        let detail = format!("median of {}, the first {:.1?}", self.0.len(), self.0[0]);
        self.0.sort_unstable();
        Outcome { time: self.0[(self.0.len() - 1) / 2], answer, detail }
    }
}
