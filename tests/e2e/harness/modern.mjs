// A backend on the official v2 SDK, since no reference server speaks the modern revision.
// With PORT set it serves HTTP on loopback, and otherwise stdio.
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (value) => ({ content: [{ type: "text", text: String(value) }] });
const seen = { cancelled: 0, grown: false };
let handler;

function build({ era }) {
  const server = new McpServer({ name: "modern", version: "1" });
  const add = (name, description, shape, run) =>
    server.registerTool(name, { description, inputSchema: z.object(shape), annotations: { readOnlyHint: true } }, run);
  const addLate = () => add("late", "Appears after grow was called", {}, () => say("late"));

  add("era", "Tells the protocol era of this request", {}, () => say(era));
  add("region", "Repeats a region", { region: z.string().meta({ "x-mcp-header": "Region" }) }, (a) => say(a.region));
  add("cancelled", "Tells how many counts were cancelled", {}, () => say(seen.cancelled));
  add("count", "Counts slowly and reports progress", { to: z.number() }, async ({ to }, { mcpReq }) => {
    mcpReq.signal.addEventListener("abort", () => (seen.cancelled += to > 100 ? 1 : 0));
    for (let progress = 1; progress <= to && !mcpReq.signal.aborted; progress++) {
      const params = { progressToken: mcpReq._meta.progressToken, progress, total: to };
      await mcpReq.notify({ method: "notifications/progress", params });
      await sleep(10);
    }
    return say(to);
  });
  add("greet", "Asks for a name and greets it", {}, (_, { mcpReq }) => {
    const requestedSchema = z.object({ name: z.string() });
    const answer = acceptedContent(mcpReq.inputResponses, "who", requestedSchema);
    if (answer) return say(`hello ${answer.name}`);
    return inputRequired({ inputRequests: { who: inputRequired.elicit({ message: "Who?", requestedSchema }) } });
  });
  add("grow", "Adds a tool to this server", {}, () => {
    seen.grown = true;
    addLate();
    handler?.notify.toolsChanged();
    return say("grown");
  });
  if (seen.grown) addLate();
  return server;
}

if (process.env.PORT) {
  handler = createMcpHandler(build);
  createServer(toNodeHandler(handler)).listen(Number(process.env.PORT), "127.0.0.1");
} else {
  serveStdio(build);
}
