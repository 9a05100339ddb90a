from contextlib import closing

from tokendial.storage.feedback.entry import Entry, Exchange
from tokendial.storage.feedback.store import FeedbackStore

DATASET = "me/opinions"


def entry(name, rating="up", comment="", question="Hi", reply="Hello"):
    exchange = Exchange(
        conversation="c0ffee00",
        model="llama.cpp:m",
        messages=[{"role": "user", "content": question}],
        reply=reply,
        dials={"seed": 2**64 - 1},
    )
    return Entry(id=name, rating=rating, comment=comment, exchange=exchange)


def keep(folder, *entries):
    with closing(FeedbackStore(folder)) as store:
        for each in entries:
            store.put(each)
