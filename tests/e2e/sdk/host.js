// A host made of an official TypeScript client. Its argument is JSON: `client` ("v1", "v2-legacy" or
// "v2-modern"), `url` or `argv`, and `calls`, each with a tool's name and arguments. It accepts whatever it is
// asked, and prints what it saw as JSON.
const plan = JSON.parse(process.argv[2]);
const v1 = plan.client === "v1";
const scope = "@modelcontextprotocol";
const { Client } = await import(v1 ? `${scope}/sdk/client/index.js` : `${scope}/client`);

async function openTransport() {
  if (plan.url) {
    const module = await import(v1 ? `${scope}/sdk/client/streamableHttp.js` : `${scope}/client`);
    return new module.StreamableHTTPClientTransport(new URL(plan.url));
  }
  const module = await import(v1 ? `${scope}/sdk/client/stdio.js` : `${scope}/client/stdio`);
  return new module.StdioClientTransport({ command: plan.argv[0], args: plan.argv.slice(1), env: process.env });
}

const era = plan.client === "v2-modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, ...era });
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
