"""What stands in front of every route on every port. All of it is pure ASGI, and none of it
touches a response's body, so a streamed token pays nothing for it."""

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from tokendial.servers.exposure import Exposure
from tokendial.servers.guard.accounts import Accounts
from tokendial.servers.guard.limits import Connections, Limits
from tokendial.servers.guard.origins import Origins
from tokendial.servers.guard.proxies import Proxies
from tokendial.servers.guard.signin import SignIn
from tokendial.servers.options import ServerOptions


class Guard:
    """One for the whole app, so that sign-ins and counts hold across its ports."""

    def __init__(self, options: ServerOptions, exposure: Exposure) -> None:
        self.connections = Connections(options, shared=exposure.shared)
        self.middleware = [
            Middleware(Proxies, exposure.proxies),
            Middleware(Origins, options.allowed_origins, exposure),
            # Whatever origin gets this far is allowed. Its scripts may read refusals too.
            Middleware(
                CORSMiddleware,
                allow_origin_regex=".*",
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
                allow_private_network=True,
                expose_headers=["Retry-After"],
            ),
            Middleware(SignIn, Accounts(options), f"tokendial_session_{options.port}"),
            Middleware(Limits, options, self.connections),
        ]
        """Outermost first."""
