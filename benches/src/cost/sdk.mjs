// Runs a turn with a maker's SDK for each line of stdin, and prints its milliseconds.
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";

const [agent, expected, bin, folder] = process.argv.slice(1);
const prompt = "Go on.";

async function claude() {
  const { query } = await import("@anthropic-ai/claude-agent-sdk");
  // The CLI's own system prompt and streamed text, as under seats.
  const options = {
    pathToClaudeCodeExecutable: bin,
    cwd: folder,
    systemPrompt: { type: "preset", preset: "claude_code" },
    includePartialMessages: true,
  };
  const toExit = async (more) => {
    let result;
    for await (const message of query({ prompt, options: { ...options, ...more } })) {
      if (message.type === "result") result = message;
    }
    return result;
  };
  const input = new PassThrough({ objectMode: true });
  let stream, last;
  return {
    first: async () => (await toExit()).result,
    resumed: async () => (last = await toExit({ resume: last?.session_id })).result,
    async warm() {
      input.write({ type: "user", parent_tool_use_id: null, message: { role: "user", content: prompt } });
      stream ??= query({ prompt: input, options });
      for (;;) {
        const { value } = await stream.next();
        if (value.type === "result") return value.result;
      }
    },
    close: () => stream?.close(),
  };
}

async function codex() {
  const { Codex } = await import("@openai/codex-sdk");
  const start = () => new Codex({ codexPathOverride: bin }).startThread({ workingDirectory: folder });
  const thread = start();
  return {
    first: async () => (await start().run(prompt)).finalResponse,
    resumed: async () => (await thread.run(prompt)).finalResponse,
    close() {},
  };
}

const turns = await { claude, codex }[agent]();
for await (const turn of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const reply = await turns[turn]();
  if (reply !== expected) throw new Error(`the reply was ${reply}`);
  console.log(performance.now() - began);
}
turns.close();
