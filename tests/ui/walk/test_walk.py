"""A seeded random walk over the chat, in Chromium and with the real 135M model.

For a long one: `WALK_STEPS=2000 WALK_SEEDS=1,2,3,4,5 ./run test tests/ui/walk`.
"""

import os
from collections import Counter

import pytest

from tests.support.cable import Cable
from tests.ui.walk.walker import MODELS, Walker
from tests.ui.walk.witness import Witness

STEPS = int(os.environ.get("WALK_STEPS", "120"))
SEEDS = [int(seed) for seed in os.environ.get("WALK_SEEDS", "1").split(",")]


@pytest.mark.timeout(600 + 3 * STEPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_screen_the_database_and_the_engine_agree_after_every_step(
    seed, llama, start_app, visit
):
    with Witness(llama).installed() as witness:
        app = start_app(model=MODELS)
        with Cable(app.url) as cable:
            database = app.settings.data_dir / "conversations.sqlite"
            chat = visit(cable.url, reduced_motion="reduce")
            walker = Walker(seed, chat, cable, witness, database)
            try:
                for _ in range(STEPS):
                    walker.step()
            except BaseException:
                print(walker.chat.view.locator(".td-room").inner_text())
                raise
            finally:
                print(f"{len(walker.steps)} steps, ending with", walker.steps[-12:])
                print(dict(Counter(walker.steps).most_common()))
    assert len(witness.ran) == len(walker.ran_for), "A reply ran that nobody asked for."
