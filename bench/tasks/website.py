"""The pages that the browser visits, served on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tasks.office import Office

PAGES = {
    "/status": """<h1>Status</h1><ul id=parts></ul><script>
        for (const [n, name] of ["Storefront", "Card payments", "Label printing", "Newsletter"].entries())
            parts.innerHTML += `<li>${name}: ${n == 2 ? "outage" : "operational"}</li>`;</script>""",
    "/rooms": """<h1>Book a room</h1><form method=post>
        <label>Your name <input name=who></label>
        <label>Room <select name=room><option>Attic<option>Cellar<option>Garden</select></label>
        <label><input type=checkbox name=projector> Projector</label> <button>Book</button></form>""",
    "/roaster": """<h1>The Roastery</h1><a href="/roaster/about">About</a>
        <a href="/roaster/t26">Trade prices</a>""",
    "/roaster/about": "<h1>About</h1>We roast on Tuesdays.",
    "/roaster/t26": """<h1>Trade prices</h1><table><tr><th>Product<th>Each
        <tr><td>Filter beans<td>6.40<tr><td>Espresso beans<td>7.35<tr><td>Decaf beans<td>7.90</table>""",
}


def serve(office: Office) -> str:
    """Returns its address. It lasts as long as the process, and notes each form that is sent."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, page: str | None) -> None:
            self.send_response(200 if page else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f'<!doctype html><link rel=icon href="data:,">{page or "Not found"}'.encode())

        def do_GET(self) -> None:
            self.answer(PAGES.get(self.path.rstrip("/")))

        def do_POST(self) -> None:
            with (office.root / "bookings").open("ab") as bookings:
                bookings.write(self.rfile.read(int(self.headers.get("Content-Length", 0))) + b"\n")
            self.answer("<h1>Booked</h1>")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
