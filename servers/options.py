"""The settings that servers read. The app's flags and `tokendial.toml` extend these."""

from ipaddress import ip_network
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
)

Port = Annotated[int, Field(ge=0, le=65535)]


def _port_or_off(value: object) -> object:
    text = str(value).strip().lower()
    if text in ("off", "false"):
        return "off"
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
        raise ValueError("a port is a number up to 65535, or off")
    return int(text)


SidePort = Annotated[Port | Literal["off"], BeforeValidator(_port_or_off)]


class ServerOptions(BaseModel):
    """Where the app listens, who may use it, and how much they may send."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. 0.0.0.0 opens the app to your network."""
    port: Port = 7860
    """The port of the page and of every HTTP and WebSocket route. 0 takes a free one."""
    api_port: SidePort = 8888
    """A port for the API without the page, or off."""
    ws_port: SidePort = 8766
    """The port of the plain WebSocket chat, or off."""
    duplex_port: SidePort = 8765
    """The port of the duplex WebSocket chat, or off."""
    tcp_port: SidePort = "off"
    """The port of the TCP persona chat, or off. Its clients expect 5050."""
    share: bool = False
    """Also give the page a temporary public address, through Gradio's tunnel."""

    api_key: SecretStr | None = None
    """A key that the page and every route but /health ask for."""
    users: list[SecretStr] = []
    """Someone who may sign in, as NAME:PASSWORD. Repeatable."""
    allowed_origins: list[str] = []
    """Another site that may call the app or stand for it, such as https://example.com, or * for
    any. Repeatable."""
    trusted_proxies: list[str] = []
    """The address or network of a reverse proxy whose X-Forwarded headers are true. Repeatable."""

    max_body: ByteSize = Field(default=ByteSize(16 * 2**20), ge=1024)
    """The largest HTTP request body."""
    max_frame: ByteSize = Field(default=ByteSize(2**20), ge=1024)
    """The largest WebSocket or TCP message."""
    max_choices: int = Field(default=16, ge=1)
    """The most replies that one HTTP request may ask for: n times its prompts."""
    max_connections: int | None = Field(default=None, ge=1)
    """WebSocket and TCP connections that one client may hold: 512, or 32 on a shared app."""
    stall_timeout: float = Field(default=60, gt=0, le=86400)
    """Seconds after which a client that has stopped reading is disconnected."""

    tcp_persona: str = ""
    """A description of the character who answers on the TCP port."""
    tcp_persona_name: str = ""
    """That character's name."""
    tcp_format: Literal["alpaca", "model"] = "alpaca"
    """The TCP chat's prompt format: alpaca, or the model's own."""
    tcp_header_width: int = Field(default=2_000_000_000, ge=1)
    """Bytes in a TCP message's padded header. Set it if a message may start with a space."""
    tcp_instruction_words: int | None = Field(default=None, ge=1)
    """Keep only this many words of each past TCP message, such as 100."""
    tcp_response_words: int | None = Field(default=None, ge=1)
    """Keep only this many words of each past TCP reply, such as 200."""

    @field_validator("api_key")
    @classmethod
    def _key_fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            # An empty key is usually an unset shell variable, and must not open the app.
            raise ValueError("a key is one or more printable ASCII characters")
        return SecretStr(text)

    @field_validator("users")
    @classmethod
    def _users_have_passwords(cls, users: list[SecretStr]) -> list[SecretStr]:
        pairs = [user.get_secret_value().partition(":") for user in users]
        if not all(name.strip() and password for name, _, password in pairs):
            raise ValueError("write each user as NAME:PASSWORD")
        if len({name.strip().casefold() for name, _, _ in pairs}) < len(pairs):
            raise ValueError("two users have the same name")
        return users

    @field_validator("allowed_origins")
    @classmethod
    def _origins_as_browsers_send_them(cls, origins: list[str]) -> list[str]:
        return [_origin(origin.strip().lower()) for origin in origins]

    @field_validator("trusted_proxies")
    @classmethod
    def _proxies_are_networks(cls, proxies: list[str]) -> list[str]:
        return [str(ip_network(proxy.strip(), strict=False)) for proxy in proxies]


def _origin(text: str) -> str:
    if text in ("*", "null"):  # a page opened from a file has the origin "null"
        return text
    url = urlsplit(text)
    if not (url.scheme and url.hostname) or url.path.strip("/") or "*" in text:
        raise ValueError(f"an origin looks like https://example.com, not {text!r}")
    usual = (url.scheme, url.port) in (("http", 80), ("https", 443))
    return f"{url.scheme}://{url.netloc.rpartition(':')[0] if usual else url.netloc}"
