"""The real programs that the remote engines are tested against, all on loopback."""
