"""`tokendial space`: from the user's settings to a running Hugging Face Space."""

import getpass
import re
import sys
from pathlib import Path

from tokendial.commands import SUBCOMMANDS
from tokendial.commands.progress import terminal_progress
from tokendial.commands.space import config, folder, models
from tokendial.commands.space.hub import Hub
from tokendial.commands.space.target import HARDWARE, Target
from tokendial.core.errors import SettingsError
from tokendial.settings import Parser, parse_with_settings

ASK = "-"
REPO_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,80}", re.ASCII)


def main(argv: list[str]) -> None:
    arguments, settings = parse_with_settings(_parser(), argv)
    space: str | None = arguments.push
    if space is not None and not REPO_NAME.fullmatch(space):
        raise SettingsError(f"--push takes OWNER/NAME, not {space!r:.100}.")
    target = Target.choose(arguments.kind, arguments.hardware)
    folder.require_free(arguments.folder)
    config.require_portable(settings, pushing=bool(space))
    read_token = _read_token(arguments.read_token)
    hub = Hub(read_token)
    if space:
        hub.require_sign_in()
        hub.require_ours(space, "space")

    offered = models.plan(settings, target, hub, space)
    uploads = [model for model in offered if model.upload]
    for model in uploads:
        hub.require_ours(model.repository, "model")
    private_weights = bool(uploads) and _keep_private(uploads, arguments.upload_weights, read_token)
    files = folder.contents(settings, target, offered)
    folder.write(arguments.folder, files)
    print(f"Built a {target.label} Space in {arguments.folder}")

    secrets = config.secrets(settings) | ({"HF_TOKEN": read_token} if read_token else {})
    if not space:
        if secrets:
            print(f"Before you upload it, add these secrets to the Space: {', '.join(secrets)}")
        return
    with terminal_progress() as report:
        for model in uploads:
            hub.upload_model(model.repository, model.upload, private=private_weights, report=report)
        commit = hub.push(space, target, files, secrets, private=arguments.private, report=report)
        address = None if arguments.no_wait else hub.wait(space, commit, report)
    print(f"{'Running' if address else 'Pushed'}: {hub.page(space)}")
    if address:
        print(f"OpenAI API: {address}/v1")


def _parser() -> Parser:
    parser = Parser("tokendial space", SUBCOMMANDS["space"] + ".")
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="A new folder, or one that this command made.")
    add("--for", dest="kind", choices=["cpu", "zerogpu", "docker"], default="cpu", help="[cpu]")
    add("--hardware", choices=HARDWARE, help="A CPU or Docker Space's. cpu-upgrade is paid for.")
    add("--push", metavar="OWNER/NAME", help="Upload it to this Space, and wait until it answers.")
    add("--private", action="store_true", help="Make a new Space private.")
    add("--no-wait", action="store_true", help="Return as soon as it is uploaded.")
    add(
        "--upload-weights",
        choices=["public", "private"],
        help="Put models that are only on this machine on the hub. Private needs --read-token.",
    )
    add(
        "--read-token",
        nargs="?",
        const=ASK,
        metavar="TOKEN",
        help="What the Space reads private or gated models with. Left out, TOKEN is asked for.",
    )
    return parser


def _read_token(given: str | None) -> str | None:
    if given == ASK:
        given = getpass.getpass("Read token: ") if sys.stdin.isatty() else sys.stdin.readline()
    if given is not None and not re.fullmatch(r"[!-~]+", given.strip()):
        raise SettingsError("--read-token needs a token: one word, such as hf_...")
    return given and given.strip()


def _keep_private(
    uploads: list[models.SpaceModel], answer: str | None, read_token: str | None
) -> bool:
    """Weights leave this machine only when their owner says so."""
    paths = ", ".join(model.original for model in uploads)
    if answer is None and sys.stdin.isatty():
        repositories = ", ".join(model.repository for model in uploads)
        question = f"The Space cannot reach {paths}. Upload to {repositories}? [public/private/no] "
        answer = input(question).strip().lower()
    if answer not in ("public", "private"):
        raise SettingsError(
            f"The Space cannot reach {paths}. Add --upload-weights public or private."
        )
    if answer == "private" and not read_token:
        raise SettingsError("The Space needs a token to read private weights. Add --read-token.")
    return answer == "private"
