"""The shape of a conversation without its text, which is all that moving about in it needs."""

from collections.abc import Collection, Mapping

from tokendial.core.errors import InvalidRequest

GONE = "That message is no longer in this conversation."
DELETED = "This conversation has been deleted."
MOVED_ON = "This conversation has gone on in another tab, so nothing was undone."
OTHER_VERSION_GOES_ON = "Another version of this reply has later messages. Undo those first."


class Outline:
    def __init__(self, parents: Mapping[str, str | None], head: str | None) -> None:
        """`parents` is oldest first. A message whose parent was lost starts a branch of its own."""
        self.parents = {id: parent if parent in parents else None for id, parent in parents.items()}
        self.head = head if head in parents else next(reversed(self.parents), None)
        """The last message of the branch on show."""

    def parent(self, message: str) -> str | None:
        if message not in self.parents:
            raise InvalidRequest(GONE)
        return self.parents[message]

    def path(self, last: str | None) -> list[str]:
        """The messages from the first down to `last`."""
        found = []
        while last is not None:
            found.append(last)
            last = self.parent(last)
        return found[::-1]

    def children(self, parents: Collection[str | None]) -> dict[str | None, list[str]]:
        """The versions of the message that follows each of `parents`, oldest first."""
        found: dict[str | None, list[str]] = {parent: [] for parent in parents}
        for message, parent in self.parents.items():
            if parent in found:
                found[parent].append(message)
        return found

    def subtree(self, root: str) -> list[str]:
        """A message and all that follows it on any branch. The last is the newest."""
        if root not in self.parents:
            raise InvalidRequest(GONE)
        found = {root: None}
        for message, parent in self.parents.items():
            if parent in found:
                found[message] = None
        return list(found)

    def show(self, message: str) -> None:
        """Show the newest branch that passes through a message."""
        self.head = self.subtree(message)[-1]

    def take_back(self, message: str, seen: Collection[str]) -> list[str]:
        """Remove a message and all that follows it, provided that all of that has been `seen`."""
        parent, doomed = self.parent(message), self.subtree(message)
        if unseen := set(doomed).difference(seen):
            on_show = unseen.intersection(self.path(self.head))
            raise InvalidRequest(MOVED_ON if on_show else OTHER_VERSION_GOES_ON)
        for each in doomed:
            del self.parents[each]
        if self.head not in self.parents:
            self.head = parent
            if versions := self.children([parent])[parent]:
                self.show(versions[-1])
        return doomed
