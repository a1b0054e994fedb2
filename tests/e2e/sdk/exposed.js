// A host that uses exposed tools. It lists them, reads the app of `weather__forecast`, makes the plan's `call`,
// and waits to be told of the tool that the plan says is `added`.
import { openClient, openTransport, plan } from "./client.js";

let told;
const changed = new Promise((resolve) => (told = resolve));
const onChanged = (_, tools) => tools?.some((tool) => tool.name === plan.added) && told();
const client = openClient({ listChanged: { tools: { onChanged, debounceMs: 0 } } });
await client.connect(await openTransport());

const seen = { tools: (await client.listTools()).tools };
const forecast = seen.tools.find((tool) => tool.name === "weather__forecast");
seen.page = (await client.readResource({ uri: forecast._meta.ui.resourceUri })).contents[0].text;
seen.result = await client.callTool(plan.call);
await changed;
await client.close();
console.log(JSON.stringify(seen));
