// Drives mdhive with the official TypeScript client, and prints what it saw.
// Arguments: REVISION URL TOKEN, or REVISION COMMAND ARGUMENT...
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, server, ...rest] = process.argv.slice(2);
const transport = server.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
  : new StdioClientTransport({ command: server, args: rest });
const options =
  revision < "2026-07-28" ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: "auto" } };

const client = new Client({ name: "mdhive-tests", version: "1" }, options);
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
