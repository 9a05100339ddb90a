import pytest

from tests.compatibility import surface


def test_every_pinned_name_flag_and_command_still_works():
    assert list(surface.breaks(surface.pinned(), surface.current())) == []


def before(a, b=1, *, c=2): ...


async def awaited(a, b=1, *, c=2): ...


@pytest.mark.parametrize(
    ("after", "compatible"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: None, True),
        (lambda a=0, b=1, c=2: None, True),
        (lambda a, b=1: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, d=0, b=1, *, c=2: None, False),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, b, *, c=2: None, False),
        (lambda a, b=5, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
        (awaited, False),
    ],
)
def test_the_pins_allow_additions_and_nothing_else(after, compatible):
    old, new = (dict(surface.describe("f", function)) for function in (before, after))
    assert (not list(surface.breaks(old, new))) is compatible


def test_a_name_that_is_gone_is_a_break():
    assert list(surface.breaks(dict(surface.describe("f", before)), {})) == ["f is gone"]
