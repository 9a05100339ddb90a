"""`tokendial` with no command: the app in a terminal, with its addresses and its progress."""

import gc
import logging
import os
import threading
import webbrowser
from contextlib import closing, suppress

from tokendial.commands.progress import terminal_progress
from tokendial.core.errors import SettingsError, TokendialError
from tokendial.engines.progress import Progress
from tokendial.runtime import ADDRESSES, App
from tokendial.servers.exposure import on_space
from tokendial.servers.hosting.ports import allow_many_connections
from tokendial.servers.hosting.signals import sleep_forever, until_signalled
from tokendial.settings import Settings
from tokendial.settings.trust import confirm

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Run the app from a terminal, until Ctrl-C or SIGTERM."""
    allow_many_connections()
    confirm(settings)
    app, announced = App(settings), threading.Event()
    with until_signalled(), closing(app):
        with terminal_progress() as show:
            # A progress bar would overwrite the addresses, so it starts after them.
            app.start(lambda progress: show(progress) if announced.is_set() else None)
            _announce(app)
            announced.set()
            if (listing := app.catalog.listing()).state in ("loading", "building"):
                show(Progress(listing.detail, listing.fraction))
            with suppress(TokendialError):  # the loader has said why
                app.wait_for_model()
        if app.catalog.loaded():
            print(f"Ready: {app.catalog.default}. Ctrl-C stops the app.", flush=True)
        else:
            print("The page is up without it. Choose another model there, or restart with --model.")
        gc.freeze()  # or each full collection walks all of Gradio, and every request waits
        sleep_forever()


def _announce(app: App) -> None:
    for role, url in app.addresses.items():
        print(f"{ADDRESSES[role][1]:29}{url}", flush=True)
    if on_space():
        return
    for address in app.on_network:
        print(f"{'Page, from other machines':29}http://{address}", flush=True)
    if not app.settings.no_browser:
        threading.Thread(target=_open_browser, args=[app.url], daemon=True).start()
    if app.settings.share:
        try:
            print(f"{'Public address':29}{app.share()}", flush=True)
        except SettingsError as error:
            log.warning("%s The app is running without one.", error)


def _open_browser(url: str) -> None:
    # Over SSH the only browser may be a text one, which would take over the terminal.
    with suppress(webbrowser.Error, OSError):
        browser = webbrowser.get()
        if "BROWSER" in os.environ or type(browser) is not webbrowser.GenericBrowser:
            browser.open(url)
