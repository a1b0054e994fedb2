"""HTTPS for a FakeHttp, and a proxy that reaches only that one server."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading

REMOTE_NAME = "lake.test"  # only the proxy knows it


def secure(server, folder):
    """Puts a FakeHttp behind a self-signed certificate, and gives that certificate's file."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        + ["-subj", "/CN=test", "-addext", f"subjectAltName=DNS:{REMOTE_NAME},IP:127.0.0.1"]
        + ["-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    accept = server.get_request

    def accept_securely():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    server.get_request = accept_securely
    return str(certificate)


def use_proxy(env, proxy, **more):
    for name in [name for name in env if name.lower().endswith("_proxy")]:
        del env[name]
    env.update(HTTPS_PROXY=f"http://127.0.0.1:{proxy.server_address[1]}", **more)


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.targets.append(self.rfile.readline().split()[1].decode())
        while self.rfile.readline().strip():
            continue
        with socket.create_connection(("127.0.0.1", self.server.port)) as far, contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {self.connection: far, far: self.connection}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    """Leads every CONNECT to `port` on loopback. `targets` has what was asked for. Use it in a `with`."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.port = port
        self.targets = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
