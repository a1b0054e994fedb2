// A host that makes the plan's `calls`, each with a tool's name and arguments. It accepts whatever it is asked,
// and prints what it saw as JSON.
import { openClient, openTransport, plan, scope, v1 } from "./client.js";

const client = openClient({ capabilities: { elicitation: {} } });
const seen = { results: [], questions: [], progress: 0 };
const elicit = v1 ? (await import(`${scope}/sdk/types.js`)).ElicitRequestSchema : "elicitation/create";
client.setRequestHandler(elicit, (request) => {
  seen.questions.push(request.params.message);
  return { action: "accept", content: {} };
});

await client.connect(await openTransport());
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
const options = { onprogress: () => seen.progress++ };
for (const call of plan.calls) {
  seen.results.push(await (v1 ? client.callTool(call, undefined, options) : client.callTool(call, options)));
}
const link = seen.results.flatMap((result) => result.content).find((block) => block.type === "resource_link");
seen.linked = (await client.readResource({ uri: link.uri })).contents[0].uri === link.uri;
seen.prompts = (await client.listPrompts()).prompts.map((prompt) => prompt.name);
await client.close();
console.log(JSON.stringify(seen));
