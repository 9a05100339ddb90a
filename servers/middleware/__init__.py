"""What stands in front of every route on every port. All of it is pure ASGI, and none of it
touches a response's body, so a streamed token pays nothing for it."""

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from tokendial.servers import ignored
from tokendial.servers.demo import Demo
from tokendial.servers.exposure import Exposure
from tokendial.servers.middleware.accounts import Accounts
from tokendial.servers.middleware.limits import Connections, Limits
from tokendial.servers.middleware.locality import Locality
from tokendial.servers.middleware.origins import Origins
from tokendial.servers.middleware.paths import Paths
from tokendial.servers.middleware.proxies import Proxies
from tokendial.servers.middleware.signin import SignIn
from tokendial.servers.options import ServerOptions


class MiddlewareStack:
    """One for the whole app, so that sign-ins and counts hold across its ports."""

    def __init__(self, options: ServerOptions, exposure: Exposure, demo: Demo) -> None:
        self.connections = Connections(options, shared=exposure.shared)
        self.layers = [
            Middleware(Paths),
            Middleware(Locality, exposure),
            Middleware(Proxies, exposure.proxies),
            Middleware(Origins, options.allowed_origins, exposure),
            # Whatever origin gets this far is allowed. Its scripts may read refusals too.
            Middleware(
                CORSMiddleware,
                allow_origin_regex=".*",
                allow_methods=["GET", "POST", "DELETE"],
                allow_headers=["*"],
                allow_private_network=True,
                expose_headers=["Retry-After", ignored.HEADER],
            ),
            Middleware(SignIn, Accounts(options), f"tokendial_session_{options.port}", demo),
            Middleware(Limits, options, self.connections),
        ]
        """Outermost first."""
