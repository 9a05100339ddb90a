"""Asks for the key or a password, and tells the routes who the caller is."""

import base64
from urllib.parse import parse_qsl, quote

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tokendial.core.errors import Busy, TokendialError
from tokendial.servers.demo import Demo
from tokendial.servers.errors import Refusal, error_response, refuse, status_of
from tokendial.servers.middleware.accounts import KEY_HOLDER, SESSION_SECONDS, Accounts
from tokendial.servers.middleware.proxies import client_of
from tokendial.servers.middleware.signin_form import render_form
from tokendial.servers.scope import OWNER, USER, route_of

MAX_FORM = 16 * 1024


class SignIn:
    """`POST /login` takes the same form as Gradio's, so `gradio_client` signs in unchanged."""

    def __init__(self, app: ASGIApp, accounts: Accounts, cookie: str, demo: Demo) -> None:
        self.app = app
        self.accounts = accounts
        self.cookie = cookie
        self.demo = demo

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        client = client_of(scope["client"][0] if scope.get("client") else "")
        route = route_of(scope) if scope["type"] == "http" else None
        name = KEY_HOLDER
        if (self.accounts.has_key or self.accounts.has_users) and route != "/health":
            if route in ("/login", "/logout"):
                response = await self._session_route(Request(scope, receive), client)
                await response(scope, receive, send)
                return
            try:
                name = self._identify(HTTPConnection(scope), client)
            except TokendialError as error:
                if route is not None and _is_browsing(request := Request(scope)):
                    back = quote(scope["path"]) + f"?{request.url.query}".rstrip("?")
                    await self._form(request, back)(scope, receive, send)
                else:
                    await refuse(error, scope, receive, send)
                return
        scope[USER], scope[OWNER] = name, f"user:{name}" if name else client
        await self.app(scope, receive, send)

    def _identify(self, connection: HTTPConnection, client: str) -> str:
        name = self.accounts.session(connection.cookies.get(self.cookie, ""))
        if name is not None and _cookie_counts(connection):
            return name
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.accounts.is_key(secret):
            return KEY_HOLDER
        if self.accounts.is_key(connection.headers.get("x-api-key", "")):
            return KEY_HOLDER
        in_query = connection.scope["type"] == "websocket"  # where a browser cannot set headers
        if in_query and self.accounts.is_key(connection.query_params.get("api_key", "")):
            return KEY_HOLDER
        if scheme.lower() == "basic":
            name = self.accounts.verify(*_basic(secret), client)
            if name is not None:
                return name
        ways = []
        if self.accounts.has_key:
            ways.append(
                "its key, as 'Authorization: Bearer KEY', 'x-api-key: KEY' "
                "or a WebSocket's '?api_key=KEY'"
            )
        if self.accounts.has_users:
            ways.append("a user's name and password, as HTTP Basic")
        raise Refusal(401, "invalid_api_key", f"This app needs {', or '.join(ways)}.")

    async def _session_route(self, request: Request, client: str) -> Response:
        home = request.scope.get("root_path", "") + "/"
        if route_of(request.scope) == "/logout":
            self.accounts.close_session(request.cookies.get(self.cookie, ""))
            return self._with_cookie(RedirectResponse(home, 303), request, "")
        if request.method != "POST":
            return self._form(request, home)
        back = home
        try:
            form = await _read_form(request)
            if _is_local_path(form.get("back", "")):
                back = form["back"]
            name = self.accounts.verify(form.get("username", ""), form.get("password", ""), client)
            if name is None:
                what = "name or password" if self.accounts.has_users else "key"
                raise Refusal(401, "invalid_api_key", f"That {what} is not right.")
        except TokendialError as error:
            return (
                self._form(request, back, error)
                if _is_browsing(request)
                else error_response(error, request.scope)
            )
        done = (
            RedirectResponse(back, 303) if _is_browsing(request) else JSONResponse({"user": name})
        )
        return self._with_cookie(done, request, self.accounts.open_session(name))

    def _form(self, request: Request, back: str, error: TokendialError | None = None) -> Response:
        page = render_form(
            self.demo,
            self.accounts,
            languages=request.headers.get("accept-language", ""),
            root=request.scope.get("root_path", ""),
            back=back,
            error=str(error or ""),
        )
        headers = {"Cache-Control": "no-store", "WWW-Authenticate": "Bearer"}
        if isinstance(error, Busy):
            headers["Retry-After"] = str(error.retry_after)
        return HTMLResponse(page, status_of(error) if error else 401, headers)

    def _with_cookie(self, response: Response, request: Request, token: str) -> Response:
        # A Space is framed by another site, where browsers keep only partitioned cookies.
        secure = request.scope["scheme"] == "https"
        reach = "SameSite=None; Secure; Partitioned" if secure else "SameSite=Lax"
        age = SESSION_SECONDS if token else 0
        cookie = f"{self.cookie}={token}; Max-Age={age}; Path=/; HttpOnly; {reach}"
        response.headers.append("Set-Cookie", cookie)
        return response


def _cookie_counts(connection: HTTPConnection) -> bool:
    """An allowed origin may call the app, but not in the name of whoever is signed in to it."""
    origin = connection.headers.get("origin")
    return origin is None or origin.partition("://")[2] == connection.headers.get("host")


def _is_browsing(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _is_local_path(path: str) -> bool:
    return path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()


def _basic(encoded: str) -> tuple[str, str]:
    try:
        name, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return "", ""
    return name, password


async def _read_form(request: Request) -> dict[str, str]:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM:
                raise Refusal(413, "too_large", f"A sign-in is at most {MAX_FORM:,} bytes.")
    except ClientDisconnect:
        raise Refusal(400, "invalid_request", "The sign-in was cut off.") from None
    return dict(parse_qsl(body.decode(errors="replace")))
