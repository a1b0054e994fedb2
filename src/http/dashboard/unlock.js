// The locked page: trades the admin token for a private link, so that the token itself is never kept.
import { fetchKey } from "./api.js";
import { byId, field } from "./dom.js";
import { messageOf } from "./format.js";

byId("command").textContent = `switchboard dashboard --link-to ${location.origin}${location.pathname}`;

byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const { key } = await fetchKey(field("token").value);
    location.replace(`?key=${key}`);
  } catch (error) {
    byId("refusal").textContent = `Not opened: ${messageOf(error)}.`;
  }
});
