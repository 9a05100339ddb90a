"""A visitor who does things at random, and after each one checks the page against the truth."""

import random
import time
from dataclasses import dataclass

from playwright.sync_api import expect

from tests.support.app import eventually
from tests.support.browser import ChatPage, type_into
from tests.ui.walk import screen
from tests.ui.walk.stored import Stored
from tests.ui.walk.witness import IN_QUEUE

MODELS = ["seen:ant", "seen:bee"]
WORDS = ["Hi", "Why?", "Name one", "Count", "Go on", "你好", "<b>é</b>", "a  b", "2+2"]
SYSTEMS = ["", "Be brief.", "Rhyme."]
LONGEST_BRANCH, MOST_CONVERSATIONS = 8, 4
PATIENCE = 60


@dataclass
class Tab:
    chat: ChatPage
    conversation: str | None = None
    draft: str = ""


class Walker:
    def __init__(self, seed, chat, cable, witness, database):
        self.random, self.cable, self.witness = random.Random(seed), cable, witness
        self.database, self.stored = database, Stored(database)
        self.tabs = [Tab(chat)]
        self.ran_for, self.held = {}, None
        self.promised = {}
        """Every message that has been stored and that nobody has asked to delete."""
        self.steps = []
        chat.set_dials(max_tokens=3)

    @property
    def tab(self):
        return self.tabs[0]

    @property
    def chat(self):
        return self.tab.chat

    @property
    def branch(self):
        return self.stored.branch(self.tab.conversation)

    def step(self):
        weights = {action: weight for action, weight in self.choices().items() if weight}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.steps.append(action.__name__ + (" (in a reply)" if self.held else ""))
        self.chat.toasts.evaluate_all("all => all.forEach(toast => toast.click())")
        action()
        self.check()

    def choices(self):
        branch, here = self.branch, self.held and self.held[0] == self.tab.conversation
        idle, some, last = not self.held, bool(branch), branch and branch[-1]
        long = len(branch) >= LONGEST_BRANCH
        crowded = len(self.stored.titles) >= MOST_CONVERSATIONS
        forks = any(len(self.stored.versions(row)) > 1 for row in branch if not here or row != last)
        return {
            self.send: 14 * (idle and not long and (some or not crowded)),
            self.retry: 7 * (idle and some),
            self.edit: 6 * (idle and some),
            self.branch_at_a_token: 4 * bool(idle and some and last.text.strip()),
            self.go_on: 3 * (idle and some and last.reply["finish"] in ("length", "cancelled")),
            self.stop: 10 * bool(here),
            self.let_it_finish: 10 * (not idle),
            self.flip: 8 * forks,
            self.undo: 5 * (some and not here),
            self.reset: (5 if crowded else 1) * some,
            self.new_chat: (5 if long else 2) * some,
            self.open_another: 4 * bool(self.stored.titles),
            self.move_a_dial: 8,
            self.write_a_draft: 2,
            self.reload: 1.5 if idle else 4,
            self.second_tab: (1 if idle else 3) if len(self.tabs) == 1 else 8,
            self.close_the_other_tab: 0.7 * (len(self.tabs) > 1),
            self.cut: 1.5 if idle else 4,
        }

    # Asking for a reply

    def send(self):
        type_into(self.chat.box, text := self.random.choice(WORDS))
        button = self.chat.button("Send")
        press = self.random.choice(
            [lambda: self.chat.box.press("Enter"), button.click, button.dblclick]
        )
        self.tab.draft = ""
        self.ask(press, [*self.texts(self.branch), text])

    def retry(self):
        at, message = self.any_message("assistant")
        self.ask(self.clicker(message, "Retry"), self.texts(self.branch[:at]))

    def edit(self):
        at, message = self.any_message("user")
        self.clicker(message, "Edit", once=True)()
        type_into(editor := message.locator("textarea"), text := self.random.choice(WORDS))
        self.ask(lambda: editor.press("Enter"), [*self.texts(self.branch[:at]), text])

    def go_on(self):
        *before, origin = self.branch
        ran = self.ask(self.clicker(self.chat.replies.last, "Continue"), self.texts(before), origin)
        assert ran.text.startswith(origin.text.rstrip("\ufffd")) or origin.text.startswith(ran.text)

    def branch_at_a_token(self):
        *before, origin = self.branch
        self.chat.button("Tokens").click()
        tokens = self.chat.replies.last.locator(".lab-token:not(.end, .loop)")
        expect(self.chat.replies.last.locator(".lab-text.ended")).to_be_visible()
        self.chat.replies.last.locator(".lab-text").press("Home")
        for _ in range(self.random.randrange(tokens.count())):
            self.chat.page.keyboard.press("ArrowRight")
        other = self.chat.view.locator(".lab-lens button.lab-row:not(.own, [disabled])").first
        self.ask(other.click, self.texts(before), origin)
        self.chat.button("Tokens").click()

    def ask(self, action, turns, origin=None):
        """The engine must get these turns, with the panel's setup or else that of `origin`."""
        panel, known = screen.read(self.chat)["panel"], len(self.witness.ran)
        self.witness.hold_before = self.random.choice([None, None, None, None, IN_QUEUE, 2, 3])
        offline = not origin and self.random.random() < 0.03
        if offline:
            self.cable.cut()
        action()
        if offline:
            expect(self.chat.view.locator(".td-offline")).to_be_visible()
            self.cable.mend()
        (ran,) = eventually(lambda: self.witness.ran[known:])
        assert ran.resting.wait(PATIENCE)
        request, sampling = ran.request, ran.request.sampling
        if origin:
            first = self.ran_for[origin.id]
            assert (ran.model, request.messages) == (first.model, first.request.messages)
            assert sampling.temperature == first.request.sampling.temperature
            seed = first.seed
        else:
            system = [panel["system"]] if panel["system"] else []
            assert ran.model == f"seen:{panel['model']}"
            assert [turn.content for turn in request.messages] == [*system, *turns]
            assert (sampling.temperature, sampling.max_tokens) == (
                panel["temperature"],
                panel["max_tokens"],
            )
            seed = int(panel["seed"]) if panel["seed"] else None
        if seed is not None:
            ran.seed = seed
            assert sampling.seed == seed
        (row,) = eventually(self.new_replies)
        self.ran_for[row.id], self.tab.conversation = ran, row.conversation
        self.held = None if ran.finish else (row.conversation, ran)
        return ran

    def new_replies(self):
        rows = Stored(self.database).rows.values()
        return [row for row in rows if row.reply and row.id not in self.ran_for]

    # Ending one

    def stop(self):
        button = self.chat.button("Stop")
        self.random.choice([button.click, button.dblclick, lambda: self.chat.box.press("Escape")])()
        self.await_end("cancelled")

    def let_it_finish(self):
        self.held[1].released.set()
        self.await_end("stop", "length", "context")

    def await_end(self, *reasons):
        (_, ran), self.held = self.held, None
        assert eventually(lambda: ran.finish) in reasons

    def note_stop(self):
        """Changing a conversation stops its reply first."""
        if self.held and self.held[0] == self.tab.conversation:
            self.await_end("cancelled")

    # Moving about, and deleting

    def flip(self):
        writing = {id for id, ran in self.ran_for.items() if not ran.finish}
        moves = [
            (at, label, versions[to])
            for at, row in enumerate(self.branch)
            if row.id not in writing
            for versions in [self.stored.versions(row)]
            for label, step in (("Previous version", -1), ("Next version", 1))
            if 0 <= (to := versions.index(row.id) + step) < len(versions)
        ]
        at, label, wanted = self.random.choice(moves)
        self.clicker(self.message(at), label, once=True)()
        self.note_stop()
        conversation = self.tab.conversation
        eventually(lambda: wanted in [row.id for row in Stored(self.database).branch(conversation)])

    def undo(self):
        *_, question, _ = self.branch
        doomed = self.stored.below(question.id)
        self.clicker(self.chat.replies.last, "Undo this exchange")()
        if any(self.stored.rows[id].parent != question.id for id in doomed - {question.id}):
            refusal = self.chat.toasts.filter(has_text="has later messages")
            refusal.click()
            return
        before = self.tab.draft
        self.tab.draft = "\n".join(filter(None, [question.text, before]))
        if self.delete(doomed):
            self.tab.draft = before

    def reset(self):
        doomed = {
            id for id, row in self.stored.rows.items() if row.conversation == self.tab.conversation
        }
        self.random.choice([self.chat.button("Reset").click, self.chat.button("Reset").dblclick])()
        self.note_stop()
        self.delete(doomed)

    def delete(self, doomed):
        """Exactly `doomed` must go. Returns whether it was then taken back."""
        conversation, rest = self.tab.conversation, self.stored.rows.keys() - doomed
        everything = set(self.stored.rows)
        offer = self.chat.toasts.filter(has_text="was deleted").or_(
            self.chat.toasts.filter(has_text="was undone")
        )
        expect(offer).to_have_count(1)
        now = Stored(self.database)
        assert now.rows.keys() == rest
        taken = {id: self.promised.pop(id) for id in doomed if id in self.promised}
        if conversation not in now.titles:
            for tab in self.tabs:
                tab.conversation = None if tab.conversation == conversation else tab.conversation
        self.check()
        if self.random.random() < 0.6:
            offer.locator("span").click()
            return False
        offer.get_by_role("button", name="Take back").click()
        eventually(lambda: Stored(self.database).rows.keys() == everything)
        self.promised |= taken
        self.tab.conversation = conversation
        return True

    def new_chat(self):
        self.chat.button("New chat").click()
        self.tab.conversation = None

    def open_another(self):
        """Perhaps with a change of mind, where the second click must win."""
        for id in self.random.choices(list(self.stored.titles), k=self.random.choice([1, 1, 2])):
            self.chat.view.locator(f'[data-id="{id}"]').click()
            self.tab.conversation = id

    # Setting things

    def move_a_dial(self):
        name, values = self.random.choice(
            [
                ("temperature", [0, 0.6, 1.25]),
                ("max_tokens", [2, 3, 5]),
                ("seed", ["", "7", str(2**63 + 1)]),
                ("system", SYSTEMS),
                ("model", ["ant", "bee"]),
            ]
        )
        value = self.random.choice(values)
        if name == "model":
            self.chat.choose(f"seen:{value}")
        elif name == "system":
            type_into(self.chat.system, value)
        else:
            self.chat.set_dials(**{name: value})
        self.settle(self.tab, lambda shown: shown["panel"][name], value)

    def write_a_draft(self):
        self.tab.draft = self.random.choice(WORDS)
        type_into(self.chat.box, self.tab.draft)

    # Accidents

    def reload(self):
        panel = screen.read(self.chat)["panel"]
        self.chat.reload()
        self.settle(self.tab, lambda shown: shown["panel"], panel)

    def second_tab(self):
        if len(self.tabs) == 1:
            page = self.chat.page.context.new_page()
            page.goto(self.cable.url)
            chat = ChatPage(page).ready()
            if not screen.read(chat)["messages"]:
                chat.set_dials(max_tokens=3)
            self.tabs.append(Tab(chat, self.tab.conversation))
            if self.tab.conversation:
                chat.view.locator(f'[data-id="{self.tab.conversation}"]').click()
            else:
                chat.button("New chat").click()
        self.tabs.reverse()
        self.chat.page.bring_to_front()

    def close_the_other_tab(self):
        if self.held and self.held[0] != self.tab.conversation:
            self.let_it_finish()  # or nobody might be left to follow it
        self.tabs.pop().chat.page.close()

    def cut(self):
        """The reply may end while nobody can hear it. The page must not load itself again."""
        self.chat.page.evaluate("window.sameLoad = true")
        self.cable.cut()
        if self.held and self.random.random() < 0.5:
            self.let_it_finish()
        self.chat.page.wait_for_timeout(self.random.choice([50, 300, 1200]))
        self.cable.mend()
        self.check()
        assert self.chat.page.evaluate("window.sameLoad")

    # Checking

    def check(self):
        self.stored = eventually(self.caught_up)
        for id, promised in self.promised.items():
            assert self.stored.rows.get(id) == promised, "A stored message has gone or changed."
        for id, row in self.stored.rows.items():
            if row.role == "user" or row.reply["finish"]:
                self.promised[id] = row
        for tab in self.tabs:
            truth = screen.wanted(self.stored, tab.conversation, self.ran_for) | {
                "draft": tab.draft
            }
            self.settle(tab, lambda shown, keys=truth: {key: shown[key] for key in keys}, truth)

    def caught_up(self):
        """The database, once it has every reply that has ended. Each record must be what ran."""
        stored = Stored(self.database)
        for row in stored.rows.values():
            if row.reply and (ran := self.ran_for[row.id]).finish:
                if not row.reply["finish"]:
                    return None
                first, record = ran.request.messages[0], row.reply
                assert (row.text, record["finish"], record["model"]) == (
                    ran.text,
                    ran.finish,
                    ran.model,
                )
                assert record["system"] == (first.content if first.role == "system" else "")
                assert record["sampling"].get("seed") == ran.seed
                for dial in ("temperature", "max_tokens"):
                    assert record["sampling"].get(dial) == getattr(ran.request.sampling, dial)
        return stored

    def settle(self, tab, part, wanted):
        deadline = time.monotonic() + PATIENCE
        while (shown := part(screen.read(tab.chat))) != wanted and time.monotonic() < deadline:
            time.sleep(0.03)
        assert shown == wanted

    def texts(self, rows):
        """A reply that was stopped before its first word is not sent to the model."""
        return [row.text for row in rows if row.text]

    def message(self, at):
        return self.chat.view.locator(".td-messages > article").nth(at)

    def any_message(self, role):
        at = self.random.choice([at for at, row in enumerate(self.branch) if row.role == role])
        return at, self.message(at)

    def clicker(self, message, name, *, once=False):
        button = message.get_by_role("button", name=name, exact=True)
        return button.click if once or self.random.random() < 0.8 else button.dblclick
