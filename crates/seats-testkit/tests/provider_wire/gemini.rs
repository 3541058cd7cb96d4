use super::*;

const STREAM: &str = "/v1beta/models/flash:streamGenerateContent?alt=sse";
const GENERATE: &str = "/v1beta/models/flash:generateContent";

fn offering(path: &str, tools: &[&str]) -> String {
    let tools = Vec::from_iter(tools.iter().map(|name| json!({"name": name})));
    post(path, "", json!({"tools": [{"functionDeclarations": tools}]}))
}

#[tokio::test]
async fn a_stream_has_the_parts_of_the_whole_response_and_ends_with_the_usage() {
    let response = Response::new().reasoning("Hm.").pings(TICK, 1).text("Hi.");
    let response = response.host_tool("bird", json!({"n": 1})).ask("Which?", ["A", "B"]);
    let tools = ["mcp_host_bird", "ask_user"];
    let stream = answer(response.clone(), &offering(STREAM, &tools)).await;
    assert!(!stream.contains("event:") && !stream.contains("\n:"), "{stream}");
    let mut chunks = events(&stream);
    let last = chunks.pop().unwrap();
    let whole = json_body(&answer(response, &offering(GENERATE, &tools)).await);

    let parts = |chunk: &Value| chunk["candidates"][0]["content"]["parts"].as_array().cloned();
    for parts in [chunks.iter().filter_map(parts).flatten().collect(), parts(&whole).unwrap()] {
        assert_eq!(parts[..2], [json!({"text": "Hm.", "thought": true}), json!({"text": "Hi."})]);
        let [bird, question] = [2, 3].map(|index| &parts[index]["functionCall"]);
        assert_eq!((&bird["name"], &bird["args"]), (&json!("mcp_host_bird"), &json!({"n": 1})));
        assert_eq!(question["name"], "ask_user");
        assert_ne!(bird["id"], question["id"]);
    }
    for end in [last, whole] {
        assert_eq!(end["candidates"][0]["finishReason"], "STOP");
        assert_eq!(end["usageMetadata"]["totalTokenCount"], 110);
    }
}

#[tokio::test]
async fn each_ending_has_its_form() {
    let (said, request) = (Response::reply("Hi."), offering(STREAM, &[]));
    for (response, sign, is_complete) in [
        (said.clone().then_max_tokens(), r#""finishReason":"MAX_TOKENS""#, true),
        (said.clone().then_refuse(), r#""finishReason":"SAFETY""#, true),
        (Response::refusal_part(), r#""finishReason":"SAFETY""#, true),
        (said.clone().then_error(ProviderError::Internal), "\r\n{\"error\":", true),
        (said.then_cut(), "Hi.", false),
    ] {
        let answer = answer(response, &request).await;
        assert!(answer.contains(sign) && !answer.contains("STOP"), "{answer}");
        assert_eq!(answer.ends_with(END_OF_STREAM), is_complete, "{answer}");
    }
}

#[tokio::test]
async fn an_error_has_its_delay_in_the_body() {
    let busy = Response::error(ProviderError::RateLimited).retry_after(Duration::from_millis(1500));
    let answer = answer(busy, &offering(STREAM, &[])).await;
    assert!(answer.starts_with("HTTP/1.1 429"), "{answer}");
    let error = &json_body(&answer)["error"];
    assert_eq!((&error["code"], &error["status"]), (&json!(429), &json!("RESOURCE_EXHAUSTED")));
    assert_eq!(error["details"][0]["retryDelay"], "1.5s");
}

#[tokio::test]
async fn a_request_is_read_without_what_the_cli_adds() {
    let result = |response| json!({"functionResponse": {"name": "tool", "response": response}});
    let results = [json!({"output": "a"}), json!({"error": "b"})].map(result);
    let body = json!({
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}},
        "contents": [
            {"role": "user", "parts": [{"text": "<session_context>"}, {"text": "Go.\n"}]},
            {"role": "model", "parts": [{"text": "Going."}]},
            {"role": "user", "parts": results},
        ],
    });
    let request = as_scripts_see(&post(STREAM, "", body)).await;
    assert_eq!((request.wire(), request.model()), (Wire::Gemini, "flash"));
    assert_eq!((request.user_texts(), request.effort()), (vec!["Go.\n"], Some("LOW")));
    assert_eq!(request.tool_results(), ["a", "b"]);
    assert_eq!(request.system_text(), "Be brief.");
    assert!(request.mentions("Going.") && !request.mentions("Be brief."));
}

#[tokio::test]
async fn side_questions_get_answers_that_fit_and_only_a_compaction_reaches_the_script() {
    let provider = FakeProvider::sequence([Response::hang()]).await.unwrap();
    let fields = json!({"score": {"type": "INTEGER"}, "next": {"enum": ["user", "model"]}});
    let schema = json!({"type": "OBJECT", "properties": fields});
    let routing = post(GENERATE, "", json!({"generationConfig": {"responseJsonSchema": schema}}));
    let routed = json_body(&exchange(&provider, &routing).await);
    let text = routed["candidates"][0]["content"]["parts"][0]["text"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(text).unwrap(), json!({"score": 1, "next": "user"}));
    let count = post("/v1beta/models/flash:countTokens", "", json!({}));
    assert_eq!(json_body(&exchange(&provider, &count).await)["totalTokens"], 100);
    assert!(provider.requests().is_empty());

    let body = json!({"systemInstruction": {"parts": [{"text": "Write a <state_snapshot>."}]}});
    assert!(as_scripts_see(&post(GENERATE, "", body)).await.is_compaction());
}
