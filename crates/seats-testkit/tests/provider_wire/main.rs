//! The fake provider as a raw HTTP client sees it.

mod chat;
mod gemini;

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use seats_testkit::{FakeProvider, ProviderError, ProviderRequest, Response, Wire};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

const OPENAI: &str = "/v1/responses";
const ANTHROPIC: &str = "/v1/messages?beta=true";
const END_OF_STREAM: &str = "\r\n0\r\n\r\n";
const TICK: Duration = Duration::from_millis(20);

async fn connect(url: &str) -> std::io::Result<TcpStream> {
    TcpStream::connect(url.trim_start_matches("http://")).await
}

async fn send(provider: &FakeProvider, request: &str) -> TcpStream {
    let mut socket = connect(provider.url()).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

fn post(path: &str, headers: &str, body: Value) -> String {
    let body = body.to_string();
    format!("POST {path} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

fn streaming(path: &str) -> String {
    post(path, "", json!({"model": "m", "stream": true}))
}

async fn exchange(provider: &FakeProvider, request: &str) -> String {
    let mut answer = String::new();
    send(provider, request).await.read_to_string(&mut answer).await.unwrap();
    answer
}

async fn answer(response: Response, request: &str) -> String {
    exchange(&FakeProvider::sequence([response]).await.unwrap(), request).await
}

async fn as_scripts_see(request: &str) -> ProviderRequest {
    let provider = FakeProvider::sequence([Response::new()]).await.unwrap();
    exchange(&provider, request).await;
    provider.requests().remove(0)
}

fn events(answer: &str) -> Vec<Value> {
    let data = answer.lines().filter_map(|line| line.strip_prefix("data: "));
    let data = data.filter(|data| *data != "[DONE]");
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

fn json_body(answer: &str) -> Value {
    serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[tokio::test]
async fn a_sequence_repeats_its_last_response() {
    let responses = [Response::reply("first"), Response::reply("again")];
    let provider = FakeProvider::sequence(responses).await.unwrap();
    for (path, text) in [(OPENAI, "first"), (ANTHROPIC, "again"), (OPENAI, "again")] {
        let answer = exchange(&provider, &streaming(path)).await;
        assert!(answer.contains(text) && answer.ends_with(END_OF_STREAM), "{answer}");
    }
    let seen = Vec::from_iter(provider.requests().iter().map(|r| (r.number(), r.wire())));
    assert_eq!(seen, [(0, Wire::OpenAi), (1, Wire::Anthropic), (2, Wire::OpenAi)]);

    let error = FakeProvider::sequence([]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn pacing_pauses_and_pings_stay_inside_one_message() {
    let response = Response::reply("a b ").pause(TICK).pings(TICK, 2).text("c").paced(TICK);
    let started = Instant::now();
    let events = events(&answer(response, &streaming(OPENAI)).await);
    assert!(started.elapsed() >= 5 * TICK);

    let deltas = Vec::from_iter(events.iter().filter_map(|event| event["delta"].as_str()));
    assert_eq!(deltas, ["a ", "b ", "c"]);
    assert_eq!(events.iter().filter(|event| event["type"] == "keepalive").count(), 2);
    assert_eq!(events.last().unwrap()["response"]["output"][0]["content"][0]["text"], "a b c");
}

#[tokio::test]
async fn a_cut_leaves_the_message_and_the_stream_unfinished() {
    for (path, last) in [(OPENAI, "response.output_text.delta"), (ANTHROPIC, "content_block_delta")]
    {
        let answer = answer(Response::reply("half").then_cut(), &streaming(path)).await;
        assert_eq!(events(&answer).last().unwrap()["type"], last);
        assert!(!answer.ends_with(END_OF_STREAM));
    }
}

#[tokio::test]
async fn stalls_last_until_the_provider_is_dropped() {
    for (response, sent) in [
        (Response::hang(), None),
        (Response::reply("half").then_hang(), Some("half")),
        (Response::new().then_ping_forever(TICK), Some("event: ping")),
    ] {
        let provider = FakeProvider::sequence([response]).await.unwrap();
        let mut socket = send(&provider, &streaming(ANTHROPIC)).await;
        assert_eq!(provider.wait_for_requests(1).await.len(), 1);

        let mut bytes = Vec::new();
        assert!(timeout(10 * TICK, socket.read_to_end(&mut bytes)).await.is_err());
        let url = provider.url().to_owned();
        drop(provider);
        socket.read_to_end(&mut bytes).await.unwrap();

        let answer = String::from_utf8(bytes).unwrap();
        assert!(sent.map_or(answer.is_empty(), |text| answer.contains(text)), "{answer}");
        assert!(connect(&url).await.is_err());
    }
}

#[tokio::test]
async fn a_request_for_no_stream_gets_one_body() {
    let request = post(ANTHROPIC, "", json!({"model": "m"}));
    let response = Response::reply("a b").paced(TICK).shell("ls").usage(7, 3);
    let message = json_body(&answer(response, &request).await);
    assert_eq!(message["content"][0], json!({"type": "text", "text": "a b"}));
    assert_eq!(message["content"][1]["input"], json!({"command": "ls"}));
    assert_eq!(message["stop_reason"], "tool_use");
    assert_eq!(message["usage"]["input_tokens"], 7);
    assert_eq!(message["usage"]["output_tokens"], 3);

    let failed = Response::reply("half").then_error(ProviderError::Overloaded);
    assert!(answer(failed, &request).await.starts_with("HTTP/1.1 529"));
}

#[tokio::test]
async fn a_retry_delay_goes_where_the_client_looks_for_it() {
    let delay = Duration::from_millis(1500);
    let rejected = Response::error(ProviderError::RateLimited).retry_after(delay);
    assert!(answer(rejected, &streaming(ANTHROPIC)).await.contains("retry-after: 2\r\n"));

    let failed = Response::new().then_error(ProviderError::RateLimited).retry_after(delay);
    assert!(answer(failed, &streaming(OPENAI)).await.contains("try again in 1.5s"));
}

#[tokio::test]
async fn side_requests_and_nonsense_never_reach_the_script() {
    let provider = FakeProvider::sequence([Response::hang()]).await.unwrap();
    let title = "x-codex-turn-metadata: {\"thread_source\": \"thread_title\"}\r\n";
    for (request, status) in [
        (post(OPENAI, title, json!({"stream": true})), 200),
        (post(ANTHROPIC, "", json!({"system": [{"text": "Name this."}], "tools": []})), 200),
        (post("/v1/messages/count_tokens", "", json!({})), 200),
        ("GET /v1/models?limit=9 HTTP/1.1\r\n\r\n".to_owned(), 200),
        ("HEAD / HTTP/1.1\r\n\r\n".to_owned(), 200),
        ("GET /elsewhere HTTP/1.1\r\n\r\n".to_owned(), 404),
        ("POST /v1/responses HTTP/1.1\r\ncontent-length: 1\r\n\r\n{".to_owned(), 400),
        ("POST /v1/responses HTTP/1.1\r\ncontent-length: many\r\n\r\n".to_owned(), 400),
        ("not http\r\n\r\n".to_owned(), 400),
    ] {
        let answer = exchange(&provider, &request).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{request}\n{answer}");
    }
    assert!(provider.requests().is_empty());
}

#[tokio::test]
async fn a_conversation_reads_the_same_on_both_wires() {
    let said = |text| json!({"role": "user", "content": [{"type": "text", "text": text}]});
    let output = |text| json!({"type": "function_call_output", "output": text});
    let result = |text| {
        let part = json!({"type": "tool_result", "content": [{"text": text}]});
        json!({"role": "user", "content": [part]})
    };
    let openai = json!({"model": "m", "input": [
        {"role": "developer", "content": "instructions"},
        said("<environment_context>noise</environment_context>"),
        said("first"), output("old"), said("say \"hi\""), output("new"),
    ]});
    let anthropic = json!({"model": "m", "system": "instructions", "messages": [
        {"role": "user", "content": "<system-reminder>noise</system-reminder>\nfirst"},
        result("old"), said("say \"hi\""), result("new"),
        said("<system-reminder>noise</system-reminder>\n"),
    ]});
    for (path, body) in [(OPENAI, openai), (ANTHROPIC, anthropic)] {
        let request = as_scripts_see(&post(path, "", body.clone())).await;
        assert_eq!((request.model(), request.body()), ("m", &body));
        assert_eq!(request.user_texts(), ["first", "say \"hi\""]);
        assert_eq!(request.prompt(), "say \"hi\"");
        assert_eq!(request.tool_results(), ["new"]);
        assert!(["old", "noise", "\"hi\""].iter().all(|text| request.mentions(text)));
        assert!(!request.mentions("instructions") && !request.mentions("user"));
    }
}

#[tokio::test]
async fn a_running_session_is_read_from_the_status_and_not_from_the_output() {
    for (output, session) in [
        ("Wall time: 10 seconds\nProcess running with session ID 42\nOutput:\n", Some(42)),
        ("Process exited with code 0\nOutput:\nProcess running with session ID 42\n", None),
    ] {
        let body = json!({"input": [{"type": "function_call_output", "output": output}]});
        assert_eq!(as_scripts_see(&post(OPENAI, "", body)).await.running_session(), session);
    }
}

#[tokio::test]
async fn the_unreachable_url_refuses_connections() {
    let url = FakeProvider::unreachable_url().unwrap();
    assert_eq!(connect(&url).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[tokio::test]
async fn headers_go_out_with_streams_and_errors() {
    let body = json!({"error": {"code": "teapot"}});
    for (response, status) in [
        (Response::reply("hi"), 200),
        (Response::error(ProviderError::Internal), 500),
        (Response::http_error(418, body.clone()), 418),
    ] {
        let answer = answer(response.header("x-left", 3), &streaming(OPENAI)).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
        assert!(answer.contains("\r\nx-left: 3\r\n"), "{answer}");
        assert!(status != 418 || json_body(&answer) == body, "{answer}");
    }
}

#[tokio::test]
async fn a_raw_item_is_sent_as_it_is_and_uses_up_an_index() {
    let search = json!({"type": "response.output_item.done", "item": {"type": "web_search_call"}});
    let response = Response::new().event(search.clone()).text("Found.");
    let events = events(&answer(response, &streaming(OPENAI)).await);
    assert_eq!(events[1], search);
    assert_eq!(events[2]["output_index"], 1);
}

#[tokio::test]
async fn the_options_of_a_request_read_the_same_for_codex_and_claude() {
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AA=="});
    let openai = json!({
        "instructions": "Be brief.",
        "reasoning": {"effort": "low"},
        "input": [{"role": "developer", "content": "Sign."}, {"role": "user", "content": [image]}],
    });
    let image = json!({"type": "image", "source": {"media_type": "image/png", "data": "AA=="}});
    let anthropic = json!({
        "system": [{"text": "Be brief.", "cache_control": {}}, {"text": "Sign."}],
        "output_config": {"effort": "low"},
        "messages": [{"role": "user", "content": [image]}],
    });
    for (path, body) in [(OPENAI, openai), (ANTHROPIC, anthropic)] {
        let request = as_scripts_see(&post(path, "", body)).await;
        assert_eq!(request.system_text(), "Be brief.\nSign.");
        assert_eq!((request.effort(), request.image_types()), (Some("low"), vec!["image/png"]));
    }
}
