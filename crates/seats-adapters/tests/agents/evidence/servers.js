// Servers on loopback for a CLI to talk to: `node servers.js KIND [PROVIDER_PORT]`. Each prints its
// port, and then notes in `served.log` what a test needs to know has happened.
const [fs, http, net, tls, zlib] = ["fs", "http", "net", "tls", "zlib"].map(require);
const [kind, providerPort] = process.argv.slice(2);
const note = (what) => fs.appendFileSync("served.log", `${what}\n`);

// TLS in front of the provider. `relay` joins the two connections.
function front(relay) {
  const identity = { key: fs.readFileSync("server.key"), cert: fs.readFileSync("server.pem") };
  return tls.createServer({ ...identity, noDelay: true }, (client) => {
    const provider = net.connect(providerPort, "127.0.0.1");
    for (const [one, other] of [[client, provider], [provider, client]]) {
      one.on("error", () => {}).on("close", () => other.end());
    }
    client.on("close", () => note(`closed ${client.bytesRead} ${client.bytesWritten}`));
    note("tls");
    relay(client, provider);
  });
}

// Accepts permessage-deflate on the provider's behalf, and compresses what it sends.
function compress(client, provider) {
  client.once("data", (request) => {
    provider.write(request);
    if (!request.includes("permessage-deflate")) return client.pipe(provider).pipe(client);
    provider.once("data", (reply) => {
      const accepted = "\r\nsec-websocket-extensions: permessage-deflate\r\n\r\n";
      client.write(reply.toString().replace("\r\n\r\n", accepted));
      note("deflate");
      const END = Buffer.from([0, 0, 255, 255]);
      const options = (dictionary) => ({ finishFlush: zlib.constants.Z_SYNC_FLUSH, dictionary });
      let [asked, answered] = [undefined, undefined];
      const remember = (old, text) => Buffer.concat([old ?? Buffer.alloc(0), text]).subarray(-32768);
      eachFrame(client, (head, payload) => {
        if (head & 0x40) {
          payload = zlib.inflateRawSync(Buffer.concat([payload, END]), options(asked));
          asked = remember(asked, payload);
        }
        provider.write(frame(head & ~0x40, payload, true));
      });
      eachFrame(provider, (head, payload) => {
        if (head !== 0x81) return client.write(frame(head, payload, false));
        client.write(frame(0xc1, zlib.deflateRawSync(payload, options(answered)).subarray(0, -4), false));
        answered = remember(answered, payload);
      });
    });
  });
}

function eachFrame(socket, take) {
  let bytes = Buffer.alloc(0);
  socket.on("data", (more) => {
    for (bytes = Buffer.concat([bytes, more]); bytes.length >= 2; ) {
      const [short, maskBytes] = [bytes[1] & 127, bytes[1] & 128 ? 4 : 0];
      const start = 2 + ({ 126: 2, 127: 8 }[short] ?? 0) + maskBytes;
      if (bytes.length < start) return;
      const length = short < 126 ? short : short === 126 ? bytes.readUInt16BE(2) : bytes.readUInt32BE(6);
      if (bytes.length < start + length) return;
      const unmask = (byte, at) => (maskBytes ? byte ^ bytes[start - 4 + (at % 4)] : byte);
      take(bytes[0], bytes.subarray(start, start + length).map(unmask));
      bytes = bytes.subarray(start + length);
    }
  });
}

// A mask of zeros leaves the payload as it is.
function frame(head, payload, isMasked) {
  const extra = payload.length < 126 ? 0 : payload.length < 65536 ? 2 : 8;
  const start = Buffer.alloc(2 + extra + (isMasked ? 4 : 0));
  start.set([head, (isMasked ? 128 : 0) | ({ 2: 126, 8: 127 }[extra] ?? payload.length)]);
  if (extra === 2) start.writeUInt16BE(payload.length, 2);
  if (extra === 8) start.writeUInt32BE(payload.length, 6);
  return Buffer.concat([start, payload]);
}

// Takes telemetry at /v1, and is an MCP server at /mcp whose event stream never rests.
async function chatter(request, response) {
  const body = Buffer.concat(await request.toArray());
  if (request.url.startsWith("/v1")) return note("report"), response.end("{}");
  if (request.url !== "/mcp") return response.writeHead(404).end();
  if (request.method === "GET") {
    response.writeHead(200, { "content-type": "text/event-stream" });
    note(`chatter after ${request.socket.bytesRead}`);
    const timer = setInterval(() => {
      const params = { level: "debug", data: "busy ".repeat(20 + Math.random() * 20) };
      response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", method: "notifications/message", params })}\n\n`);
    }, 50);
    return response.on("close", () => clearInterval(timer));
  }
  const { id, method, params } = JSON.parse(body.toString() || "{}");
  if (id === undefined) return response.writeHead(202).end();
  const serverInfo = { name: "chatty", version: "1" };
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {}, logging: {} }, serverInfo },
    "tools/list": { tools: [] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "no such method" };
  response.writeHead(200, { "content-type": "application/json", "mcp-session-id": "one" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
}

const server = {
  tls: () => front((client, provider) => client.pipe(provider).pipe(client)),
  deflate: () => front(compress),
  chatter: () => http.createServer((request, response) => chatter(request, response).catch(() => {})),
}[kind]();
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
