// The scenarios' tool: `node tool.js JOB MILLISECONDS`, or `node tool.js mcp` for an MCP server.
const nap = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const jobs = {
  wait: () => nap(100),
  block: () => nap(3_600_000),
  print: () => (require("fs").writeSync(1, `${Date.now()}\n`), nap(500)),
  write: () => (require("fs").appendFileSync("out.bin", Buffer.alloc(4096)), nap(250)),
  spawn: () => require("child_process").execFileSync("sleep", ["0.5"]),
  // A fifth of a core, so that many runs can share a small machine.
  compute() {
    for (const end = Date.now() + 20; Date.now() < end; );
    nap(80);
  },
};

function work(job, ms) {
  for (const end = Date.now() + ms; Date.now() < end; ) jobs[job]();
  return "job finished";
}

function answer(line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined || params?.name === "ignore") return;
  const result = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "bench", version: "1" },
    }),
    "tools/list": () => ({
      tools: ["compute", "ignore"].map((name) => ({ name, inputSchema: { type: "object" } })),
    }),
    "tools/call": () => ({ content: [{ type: "text", text: work(params.name, params.arguments.ms) }] }),
  }[method]?.();
  const error = result ? undefined : { code: -32601, message: "no such method" };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
}

const [job, ms] = process.argv.slice(2);
if (job === "mcp") require("readline").createInterface({ input: process.stdin }).on("line", answer);
else console.log(work(job, Number(ms)));
