// Preloaded into servers that would listen on every interface, to keep them on loopback.
// Giving listen() a host would make it asynchronous, and the conformance mocks read their port at once.
const { prototype } = require("node:net").Server;

const bind = prototype._listen2;
if (!bind) throw new Error("this version of Node cannot be kept on loopback");
prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
