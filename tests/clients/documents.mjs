// Serves a folder's files over HTTPS on loopback, with the certificate that is in it.
// Arguments: PORT FOLDER
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [port, folder] = process.argv.slice(2);
const read = (name) => readFileSync(`${folder}/${name}`);
createServer({ cert: read("cert.pem"), key: read("key.pem") }, (request, response) => {
  console.error(`asked for ${request.url}`);
  if (request.url === "/moved.json") response.writeHead(302, { location: "/good.json" }).end();
  else if (request.url !== "/silent.json") response.end(read(request.url));
}).listen(port, "127.0.0.1", () => console.error(`documents listening on 127.0.0.1:${port}`));
