"""`tokendial build`, and the same for an app that is asked to install what it lacks."""

import contextlib
import sys
from collections.abc import Iterator

from tokendial.commands import SUBCOMMANDS
from tokendial.commands.progress import terminal_progress
from tokendial.core.errors import EngineUnavailable
from tokendial.engines import registry
from tokendial.engines.llamacpp import build
from tokendial.engines.llamacpp.installer import Installer
from tokendial.engines.progress import silent
from tokendial.settings import Parser, Settings


def main(argv: list[str]) -> None:
    parser = Parser("tokendial build", SUBCOMMANDS["build"] + ".")
    parser.add_argument("--cpu", action="store_true", help="Leave an NVIDIA GPU unused.")
    parser.add_argument("--force", action="store_true", help="Replace one that is installed.")
    arguments = parser.parse(argv)
    installer = Installer(silent, cpu=arguments.cpu)
    if arguments.force:
        installer.forget()
    if arguments.force or not installer.works():
        _wait_for(installer)
    print("llama.cpp is installed.")


@contextlib.contextmanager
def llama_cpp_for(settings: Settings) -> Iterator[None]:
    """Around a running app. It waits for a compiler only if its default model has to."""
    with contextlib.ExitStack() as stack:
        specs = [registry.split_spec(spec) for spec in settings.model]
        offered = any(named in (None, "llama.cpp") for named, _ in specs)
        if offered and not build.reads_pictures():
            named, source = specs[0]
            needed = (named or settings.engine or registry.engines_for(source)[-1]) == "llama.cpp"
            if needed and build.obstacle():
                _wait_for(Installer(silent))
            else:
                with terminal_progress() as report:
                    stack.enter_context(build.building(report))
                if not build.reads_pictures():
                    print("llama.cpp is building in the background.", file=sys.stderr)
        yield


def _wait_for(installer: Installer) -> None:
    with terminal_progress() as installer.report:
        try:
            installer.install()
        except EngineUnavailable as error:
            raise EngineUnavailable(f"{error} Its whole output is in {installer.log}") from None
