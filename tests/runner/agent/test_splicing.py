import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from proofpatch_runner.agent.splicing import CannotEdit, rewritten, splice

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
        (b"a\r\nb\r\n", "a\nb", "c\nd", b"c\r\nd\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (BOM + b"one\n", "one", "1", BOM + b"1\n"),
        (BOM + b"one\n", "\ufeffone", "1", BOM + b"1\n"),
        (b"# caf\xe9\nx=1\n", "x=1", "x=2", b"# caf\xe9\nx=2\n"),
        (b"CC = cc\nall:\n\t$(CC) a.c\n", "cc", r"g\1cc", b"CC = g\\1cc\nall:\n\t$(CC) a.c\n"),
        (b"one\ntwo", "one", "1", b"1\ntwo"),
        (b"one\ntwo", "", "three\n", b"one\ntwo\nthree"),
        (b"one\r\n", "", "two", b"one\r\ntwo\r\n"),
        (b"", "", "one", b"one\n"),
    ],
)
def test_only_the_matched_bytes_change(content, old, new, expected):
    assert splice(content, old, new)[0] == expected


@pytest.mark.parametrize(
    ("content", "old", "new", "said"),
    [
        (b"all:\n\tcc a.c\n", "    cc a.c", "", "2\t\tcc a.c"),
        (b"x\ny\nx\n", "x", "z", "2 places, on lines [1, 3]"),
        (b"aaa", "aa", "b", "2 places"),
        (b"# caf\xe9\nx=1\n", "x=1", "x='é'", "not UTF-8"),
        ("x=1".encode("utf-16"), "x", "y", "UTF-16"),
    ],
)
def test_a_refusal_says_why(content, old, new, said):
    with pytest.raises(CannotEdit) as refusal:
        splice(content, old, new)
    assert said in str(refusal.value)


def test_every_place_on_request():
    assert splice(b"x y\nx", "x", "z", every=True) == (b"z y\nz", [1, 2])


def test_a_rewritten_file_keeps_its_mark_and_endings():
    assert rewritten(BOM + b"a\r\n", "b\nc\n") == BOM + b"b\r\nc\r\n"


@given(st.binary(), st.binary(), st.text("abc \t\\.*", max_size=20))
def test_the_bytes_around_an_edit_survive(before, after, new):
    assume(b"\0" not in before + after and b"<old>" not in before + after)
    assert splice(before + b"<old>" + after, "<old>", new)[0] == before + new.encode() + after
