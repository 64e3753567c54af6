//! One keep-alive HTTP/1.1 connection: one write a request, and no allocation once it is warm.

use std::io::Write;

use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Endpoint, PATIENCE, Transport};
use crate::{Result, ensure};

pub struct Http {
    stream: Box<dyn Transport>,
    common_headers: String,
    request: Vec<u8>,
    input: Vec<u8>,
    body: Vec<u8>,
}

struct Head {
    size: usize,
    status: u16,
    /// `None` for a chunked body.
    content_length: Option<usize>,
}

impl Http {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let mut common_headers = format!("Host: {}\r\n", endpoint.address);
        common_headers.extend(endpoint.authorization().map(|value| format!("Authorization: {value}\r\n")));
        let stream = endpoint.connect().await?;
        Ok(Self { stream, common_headers, request: Vec::new(), input: Vec::new(), body: Vec::new() })
    }

    pub async fn update(&mut self, sparql: &[u8]) -> Result {
        self.post("/update", "application/sparql-update", "*/*", sparql).await.map(drop)
    }

    pub async fn put_query(&mut self, path: &str, sparql: &str) -> Result {
        self.send("PUT", path, "application/sparql-query", "*/*", sparql.as_bytes()).await.map(drop)
    }

    pub async fn get(&mut self, path: &str, accept: &str) -> Result<&[u8]> {
        self.send("GET", path, "text/plain", accept, &[]).await
    }

    pub async fn post(&mut self, path: &str, content_type: &str, accept: &str, body: &[u8]) -> Result<&[u8]> {
        self.send("POST", path, content_type, accept, body).await
    }

    /// Returns the reply's body. A status other than 2xx is an error.
    async fn send(&mut self, method: &str, path: &str, content_type: &str, accept: &str, body: &[u8]) -> Result<&[u8]> {
        self.request.clear();
        write!(
            self.request,
            "{method} {path} HTTP/1.1\r\n{}Content-Type: {content_type}\r\nAccept: {accept}\r\nContent-Length: {}\r\n\r\n",
            self.common_headers,
            body.len()
        )?;
        self.request.extend_from_slice(body);
        let status =
            tokio::time::timeout(PATIENCE, self.exchange()).await.map_err(|_| format!("{path} timed out"))??;
        ensure!(status / 100 == 2, "{path} answered {status}: {}", String::from_utf8_lossy(&self.body));
        Ok(&self.body)
    }

    async fn exchange(&mut self) -> Result<u16> {
        self.stream.write_all(&self.request).await?;
        self.stream.flush().await?;
        self.input.clear();
        self.body.clear();
        let head = loop {
            self.read_to(self.input.len() + 1).await?;
            if let Some(head) = parse_head(&self.input)? {
                break head;
            }
        };
        match head.content_length {
            Some(length) => self.read_body(head.size, length).await?,
            None => self.read_chunks(head.size).await?,
        }
        Ok(head.status)
    }

    async fn read_chunks(&mut self, mut offset: usize) -> Result {
        loop {
            match httparse::parse_chunk_size(&self.input[offset..]).map_err(|error| error.to_string())? {
                Status::Partial => self.read_to(self.input.len() + 1).await?,
                Status::Complete((line, length)) => {
                    self.read_body(offset + line, length as usize).await?;
                    offset += line + length as usize + "\r\n".len();
                    self.read_to(offset).await?;
                    if length == 0 {
                        return Ok(());
                    }
                }
            }
        }
    }

    async fn read_body(&mut self, offset: usize, length: usize) -> Result {
        self.read_to(offset + length).await?;
        self.body.extend_from_slice(&self.input[offset..offset + length]);
        Ok(())
    }

    async fn read_to(&mut self, length: usize) -> Result {
        while self.input.len() < length {
            self.input.reserve(1024);
            let read = self.stream.read_buf(&mut self.input).await?;
            ensure!(read > 0, "the server closed the connection");
        }
        Ok(())
    }
}

fn parse_head(input: &[u8]) -> Result<Option<Head>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut response = httparse::Response::new(&mut headers);
    let Status::Complete(size) = response.parse(input)? else { return Ok(None) };
    let mut content_length = Some(0);
    for header in response.headers {
        if header.name.eq_ignore_ascii_case("content-length") {
            content_length = Some(str::from_utf8(header.value)?.parse()?);
        } else if header.name.eq_ignore_ascii_case("transfer-encoding") {
            content_length = None;
        }
    }
    Ok(Some(Head { size, status: response.code.unwrap_or_default(), content_length }))
}
