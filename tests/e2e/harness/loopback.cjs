// Preloaded into servers that would listen on every interface, to keep them on loopback.
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  const callbacks = rest.filter((item) => typeof item === "function");
  const options = typeof port === "object" ? port : { port: Number(port) };
  return listen.call(this, { ...options, host: "127.0.0.1" }, ...callbacks);
};
