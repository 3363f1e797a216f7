"""The public names and signatures are kept for good."""

import pytest

from tests import public_api


def test_the_list_holds_the_public_api():
    listed, found = public_api.read(), public_api.described()
    broken = public_api.breaks(listed, found)
    assert not broken, "\n".join(["This breaks the public API. Put it back:", *broken])
    added = [f"{name} :: {what}" for name, what in found.items() if listed.get(name) != what]
    advice = f"New to the public API. Make it private, or run `{public_api.RENEW}` to keep it:"
    assert not added, "\n".join([advice, *added])


BEFORE = "function(x, axis=0, *, name=None)"


@pytest.mark.parametrize(
    "after",
    [
        "function(y, axis=0, *, name=None)",
        "function(x, axis=1, *, name=None)",
        "function(x, axis, *, name=None)",
        "function(x, new=1, axis=0, *, name=None)",
        "function(x, *, axis=0, name=None)",
        "function(x, /, axis=0, *, name=None)",
        "function(x, axis=0)",
        "function(x, axis=0, *, name=None, new)",
        "attribute",
    ],
)
def test_a_change_that_some_call_would_notice_is_a_break(after):
    assert public_api.breaks({"f": BEFORE}, {"f": after}) == [f"f was {BEFORE}, and is {after}"]


@pytest.mark.parametrize(
    "after",
    [
        "function(x, axis=0, new=1, *, name=None)",
        "function(x=None, axis=0, name=None)",
        "function(x, axis=0, *, new=1, name=None, **kwargs)",
    ],
)
def test_a_new_optional_parameter_is_no_break(after):
    assert public_api.breaks({"f": BEFORE}, {"f": after}) == []


def test_renewing_records_an_addition_and_refuses_a_removal(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("f :: attribute\n")
    public_api.renew({"f": "attribute", "g": BEFORE}, path)
    with pytest.raises(SystemExit, match="f is gone"):
        public_api.renew({"g": BEFORE, "h": BEFORE}, path)
    assert public_api.read(path) == {"f": "attribute", "g": BEFORE}
