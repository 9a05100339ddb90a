from hypothesis import given
from hypothesis import strategies as st

from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.transformers.kv_allocator import KvAllocator

PLAN = CachePlan(context=900, capacity=2000, slots=6)
SLOT = st.integers(0, PLAN.slots - 1)
GROW = st.dictionaries(SLOT, st.integers(1, 500), min_size=1)
TRIM = st.tuples(SLOT, st.just(0) | st.integers(0, 400))


@given(st.lists(GROW | TRIM, min_size=8, max_size=30))
def test_no_slot_loses_a_row_however_the_others_grow_and_shrink(steps):
    allocator, rows = KvAllocator(PLAN), [None] * PLAN.capacity
    held = {slot: [] for slot in range(PLAN.slots)}
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            slot, length = step
            del held[slot][length:]
            assert allocator.trim(slot, length) == len(held[slot])
            continue
        before = {slot: len(held[slot]) for slot in step}
        for slot, more in step.items():
            free = PLAN.capacity - sum(map(len, held.values()))
            more = min(more, free, PLAN.context - before[slot])
            held[slot] += [(number, slot, at) for at in range(more)]
        for source, target, length in allocator.grow({slot: len(held[slot]) for slot in step}):
            rows[target : target + length] = rows[source : source + length]
        for slot, length in before.items():
            start = allocator[slot].start
            rows[start + length : start + len(held[slot])] = held[slot][length:]
        assert len(rows) == PLAN.capacity
        for slot, tokens in held.items():
            assert rows[allocator[slot].start :][: len(tokens)] == tokens


def test_streams_that_grow_together_seldom_move():
    allocator = KvAllocator(CachePlan(context=4096, capacity=8 * 4096, slots=32))
    steps = (allocator.grow(dict.fromkeys(range(8), length)) for length in range(1, 4097))
    moved = sum(move.length for moves in steps for move in moves)
    assert moved < 4 * 8 * 4096
