from tests.engines.peers.fixtures import *  # noqa: F403
