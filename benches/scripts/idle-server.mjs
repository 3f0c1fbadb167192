// The baseline for memory: an HTTP server that nobody calls.
import { createServer } from "node:http";

const server = createServer((request, response) => response.end());
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));
