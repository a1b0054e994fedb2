// Preloaded into the servers while they are listed, so that none of them reaches or opens a socket.
const net = require("node:net");

const refuse = () => {
  throw new Error("the suite's servers are listed offline");
};
net.Socket.prototype.connect = refuse;
net.Server.prototype.listen = refuse;
