// Drives mdhive with the official TypeScript client, and prints what it saw.
// Arguments: REVISION URL TOKEN, or REVISION URL to sign in by OAuth, or REVISION COMMAND ARGUMENT...
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, server, ...rest] = process.argv.slice(2);
const options =
  revision < "2026-07-28" ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: "auto" } };
const newClient = () => new Client({ name: "mdhive-tests", version: "1" }, options);

/** Resolves to the address of a server on loopback. */
async function serve(answer) {
  const listening = createServer(answer).listen(0, "127.0.0.1").unref();
  await once(listening, "listening");
  return `http://127.0.0.1:${listening.address().port}`;
}

/** Goes from the bare URL to tokens. The callback sends the browser on to a third origin, as hosted clients do. */
async function signedIn() {
  const kept = {};
  const onward = await serve((_, response) => response.end((kept.arrived = "done")));
  const callback = await serve((request, response) => {
    kept.answer ??= request.method === "GET" && new URL(request.url, callback).searchParams;
    response.writeHead(302, { location: onward }).end();
  });
  const authProvider = {
    redirectUrl: `${callback}/back`,
    clientMetadata: { client_name: "<script>alert(1)</script> Tests", redirect_uris: [`${callback}/back`] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization: (url) => void (kept.url = url.href),
  };
  const first = new StreamableHTTPClientTransport(new URL(server), { authProvider });
  await newClient()
    .connect(first)
    .catch((error) => error instanceof UnauthorizedError || Promise.reject(error));
  await (await import("./browser.mjs")).signIn(kept.url);
  if (!kept.arrived) throw new Error("the callback's own redirect was blocked");
  await first.finishAuth(kept.answer);
  return { authProvider };
}

const withToken = () => ({ requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } });
const transport = server.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(server), rest.length > 0 ? withToken() : await signedIn())
  : new StdioClientTransport({ command: server, args: rest });
const client = newClient();
await client.connect(transport);
const { tools } = await client.listTools();
await client.callTool({ name: "kb_write_page", arguments: { path: "Oslo", content: "Book the ferry" } });
const found = await client.callTool({ name: "kb_search", arguments: { query: "ferries" } });
const missing = await client.callTool({ name: "kb_get_page", arguments: { path: "Bergen" } });
console.log(
  JSON.stringify({
    revision: client.getNegotiatedProtocolVersion(),
    tools: tools.length,
    found: found.structuredContent.results[0].page_path,
    error: missing.isError && missing.structuredContent.error.data.kind,
  }),
);
await client.close();
