"""A private hub dataset of feedback, which outlasts a Space's disk.

Each upload is a new file and no file is ever rewritten. So a restart with an empty disk, or a
second copy of the app, cannot overwrite what is there.
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from huggingface_hub import HfApi, errors
from pydantic import SecretStr

from tokendial.core.errors import TokendialError
from tokendial.engines.models.hub.errors import Advice, explained
from tokendial.storage.feedback.entry import Entry, FeedbackError, parse
from tokendial.storage.feedback.store import FeedbackStore

log = logging.getLogger(__name__)

FOLDER = "feedback"
FILE_BYTES = 4_000_000
SYNC_SECONDS = 300
"""Each sync is a commit, and a repository slows down with many thousands of them."""
HUB_TIMEOUT = 20
ADVICE = Advice(
    refused="Check its name, and set TOKENDIAL_FEEDBACK_TOKEN to a token with access to it."
)


class Dataset:
    def __init__(self, name: str, token: SecretStr | None) -> None:
        self.name = name
        self._hub = HfApi(token=token.get_secret_value().strip() if token else None)

    def require_private(self) -> None:
        """Make the dataset if it is missing."""
        with self._trying("copy feedback to"):
            try:
                private = self._is_private()
            except errors.RepositoryNotFoundError:
                self._hub.create_repo(self.name, repo_type="dataset", private=True, exist_ok=True)
                private = self._is_private()
        if not private:
            raise FeedbackError(
                f"The dataset {self.name} is public, so no feedback is copied to it. Make it "
                "private, or choose another --feedback-dataset."
            )

    def add(self, lines: str) -> None:
        self.require_private()  # its owner may have changed that since the last time
        name = f"{FOLDER}/{datetime.now(UTC):%Y-%m/%dT%H%M%S}-{secrets.token_hex(4)}.jsonl"
        with self._trying("copy feedback to"):
            self._hub.upload_file(
                path_or_fileobj=lines.encode(),
                path_in_repo=name,
                repo_id=self.name,
                repo_type="dataset",
                commit_message="Add feedback",
            )

    def entries(self) -> Iterator[Entry]:
        with self._trying("read"):
            names = self._hub.list_repo_files(self.name, repo_type="dataset")
            for name in names:
                if name.startswith(f"{FOLDER}/") and name.endswith(".jsonl"):
                    yield from self._read(name)

    def _read(self, name: str) -> Iterator[Entry]:
        path = Path(self._hub.hf_hub_download(self.name, name, repo_type="dataset"))
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise FeedbackError(f"{name} in {self.name} is not UTF-8. Save it as UTF-8.") from None
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield parse(line, f"Line {number} of {name} in {self.name}")

    def _is_private(self) -> bool:
        return self._hub.dataset_info(self.name, timeout=HUB_TIMEOUT).private is True

    def _trying(self, doing: str) -> AbstractContextManager[None]:
        return explained(f"{doing} the dataset {self.name}", FeedbackError, ADVICE)


class Sync:
    """Copies new feedback at the start, now and then, and at `close`. A failure loses nothing."""

    def __init__(self, store: FeedbackStore, dataset: Dataset) -> None:
        self._store, self._dataset = store, dataset
        self._closing = threading.Event()
        self._complaint = ""
        self._thread = threading.Thread(target=self._run, name="tokendial-feedback", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(HUB_TIMEOUT)
        if self._thread.is_alive():
            log.warning("The hub is not answering. Feedback stays in %s.", self._store.path)

    def _run(self) -> None:
        with self._reported():
            self._dataset.require_private()  # the owner hears of a mistake before any visitor comes
            self._flush()
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_SECONDS)
            with self._reported():
                self._flush()

    def _flush(self) -> None:
        while lines := self._store.unsynced(self._dataset.name, FILE_BYTES):
            self._dataset.add("".join(lines.values()))
            self._store.mark_synced(self._dataset.name, lines)
            self._complaint = ""

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except TokendialError as error:
            if str(error) != self._complaint:
                log.warning("%s Feedback stays in %s.", error, self._store.path)
            self._complaint = str(error)
