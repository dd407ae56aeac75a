//! A server on loopback that answers as a test tells it to, and remembers what it was asked.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Server};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// `Null` if it is not JSON.
    pub body: Value,
    /// How many requests came before it.
    pub number: usize,
    headers: Vec<(String, String)>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(field, _)| field.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

pub struct Response {
    status: u16,
    body: String,
    headers: Vec<Header>,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), headers: Vec::new() }
    }

    /// A chat completion in OpenAI's format, with a choice for each text.
    pub fn chat(texts: &[&str]) -> Self {
        let choice = |text| json!({ "message": { "content": text }, "finish_reason": "stop" });
        let choices: Vec<Value> = texts.iter().map(choice).collect();
        let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10 * texts.len() });
        Self::new(200, json!({ "choices": choices, "usage": usage }))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(Header::from_bytes(name, value).unwrap());
        self
    }
}

pub struct Mock {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// Each request is answered on a thread of its own.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let mock = Self { server: Arc::clone(&server), requests: Arc::default() };
        let (requests, answer) = (Arc::clone(&mock.requests), Arc::new(answer));
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let body = serde_json::from_reader(incoming.as_reader()).unwrap_or_default();
                let headers = incoming.headers().iter();
                let headers =
                    headers.map(|header| (header.field.to_string(), header.value.to_string()));
                let mut requests = requests.lock().unwrap();
                let (path, number) = (incoming.url().to_owned(), requests.len());
                let method = incoming.method().to_string();
                let request = Request { method, path, body, number, headers: headers.collect() };
                requests.push(request.clone());
                let answer = Arc::clone(&answer);
                std::thread::spawn(move || {
                    let Response { status, body, headers } = answer(&request);
                    let response = tiny_http::Response::from_string(body).with_status_code(status);
                    // A client that has timed out no longer listens.
                    incoming
                        .respond(
                            headers.into_iter().fold(response, |to, header| to.with_header(header)),
                        )
                        .ok();
                });
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
