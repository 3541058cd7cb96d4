use super::*;

const CHAT: &str = "/v1/chat/completions";

fn offering(stream: bool, tools: &[&str]) -> String {
    let tool = |name| json!({"type": "function", "function": {"name": name}});
    post(CHAT, "", json!({"stream": stream, "tools": Vec::from_iter(tools.iter().map(tool))}))
}

#[tokio::test]
async fn tools_have_the_names_that_the_request_offers() {
    let calls = Response::new().shell("ls").write_file("a", "b").ask("Which?", ["A", "B"]);
    let calls = calls.mcp_tool("guide", "bird", json!({}));
    let opencode = ["bash", "write", "question", "guide_bird"];
    let qwen = ["run_shell_command", "write_file", "ask_user_question", "mcp__guide__bird"];
    for tools in [opencode, qwen] {
        let whole = json_body(&answer(calls.clone(), &offering(false, &tools)).await);
        let choice = &whole["choices"][0];
        let made = choice["message"]["tool_calls"].as_array().unwrap();
        assert_eq!(Vec::from_iter(made.iter().map(|call| call["function"]["name"].clone())), tools);
        assert_eq!(choice["finish_reason"], "tool_calls");
    }
}

#[tokio::test]
async fn qwen_is_given_an_absolute_path() {
    let context = "<system-reminder>\nI'm currently working in the directory: /work\nMore.";
    let request = post(CHAT, "", json!({"messages": [{"role": "user", "content": context}]}));
    let answer = answer(Response::new().write_file("a.txt", "b"), &request).await;
    assert!(answer.contains("/work/a.txt"), "{answer}");
}

#[tokio::test]
async fn paced_arguments_add_up_to_each_call() {
    let calls = Response::new().shell("echo a b").shell("ls").paced_arguments(TICK);
    let stream = answer(calls.usage(7, 2), &offering(true, &["bash"])).await;
    let chunks = events(&stream);
    let pieces = chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]["tool_calls"][0]);
    let arguments = |index: usize| {
        let own = pieces.clone().filter(|piece| piece["index"] == index);
        Vec::from_iter(own.filter_map(|piece| piece["function"]["arguments"].as_str()))
    };
    assert_eq!(arguments(0), ["", r#"{"command":"echo "#, "a ", r#"b"}"#]);
    assert_eq!(arguments(1), ["", r#"{"command":"ls"}"#]);
    assert_eq!(chunks.last().unwrap()["usage"]["total_tokens"], 9);
}

#[tokio::test]
async fn each_ending_has_its_form() {
    let said = Response::reply("Hi.");
    for (response, sign, is_done) in [
        (said.clone().pings(TICK, 1), "\r\n: keep-alive\n\n", true),
        (said.clone().then_max_tokens(), r#""finish_reason":"length""#, true),
        (said.clone().then_refuse(), r#""finish_reason":"content_filter""#, true),
        (Response::refusal_part(), r#"{"refusal":"#, true),
        (said.clone().then_error(ProviderError::Internal), r#"data: {"error":"#, false),
        (said.then_cut(), "Hi.", false),
        (Response::error(ProviderError::Quota), r#""code":"insufficient_quota""#, false),
    ] {
        let answer = answer(response, &streaming(CHAT)).await;
        assert!(answer.contains(sign), "{answer}");
        assert_eq!(answer.contains("data: [DONE]\n\n"), is_done, "{answer}");
    }
}

#[tokio::test]
async fn a_request_is_read_without_its_system_prompt() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/gif;base64,AA=="}});
    let messages = json!([
        {"role": "system", "content": "Be brief. <env>"},
        {"role": "user", "content": [{"type": "text", "text": "Go."}, image]},
        {"role": "assistant", "content": "Going."},
        {"role": "tool", "tool_call_id": "call_1", "content": "a"},
    ]);
    let request = as_scripts_see(&post(CHAT, "", json!({"messages": messages}))).await;
    assert_eq!((request.wire(), request.prompt()), (Wire::ChatCompletions, "Go."));
    assert_eq!(request.image_types(), ["image/gif"]);
    assert_eq!(request.tool_results(), ["a"]);
    assert!(request.mentions("Going.") && !request.mentions("Be brief."));
}

#[tokio::test]
async fn side_questions_do_not_reach_the_script_and_a_compaction_does() {
    let told = |text| post(CHAT, "", json!({"messages": [{"role": "system", "content": text}]}));
    let provider = FakeProvider::sequence([Response::new()]).await.unwrap();
    assert!(exchange(&provider, &told("You are a title generator.")).await.contains("Fake title"));
    let question = exchange(&provider, &offering(false, &["respond_in_schema"])).await;
    assert!(question.contains(r#""name":"respond_in_schema""#), "{question}");
    exchange(&provider, &told("You are a context summarization agent.")).await;
    assert_eq!(Vec::from_iter(provider.requests().iter().map(|it| it.is_compaction())), [true]);
}
