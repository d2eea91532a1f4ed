import pytest
from hypothesis import given
from hypothesis import strategies as st

from prcrawl.arguments.repo_list import read_repo_list
from prcrawl.arguments.repo_names import Numbers
from prcrawl.errors import BadArgumentError


def read(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, newline="")
    return read_repo_list(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        "area,repo\nCI/CD,python/cpython\n",
        "area,repo\n,python/cpython\n",
        "area,owner/name\nCI/CD,python/cpython\n",
        "Project,Repository URL\nCI/CD,https://github.com/python/cpython\n",
        "repo,url\ncpython,https://github.com/python/cpython\n",
        "name,address\nPython,python/cpython\n",
        "area;repo\nCI, CD/CT;python/cpython\n",
        "area\trepo\n\tpython/cpython # ours\n",
        "ticket,repo\n#41,python/cpython\n",
        'channel,repo\n"#core",python/cpython\n',
        "area\tchannel\trepo\n\t#core\tpython/cpython\n",
        "#,repo\n1,python/cpython\n",
        "Ticket #;repo\n#41;python/cpython\n",
        "area,repo\n# CI,o/r\n#old, unused\n#41\nCI,python/cpython\n",
        "repo,area\n#o/r,CI/CD\npython/cpython,CI\n",
        "note,repo\nsee #12 first,python/cpython\n",
        'note,repo\r\n"first\r\n# second; ""a/b""\r\nc/d",python/cpython\r\n',
        '"the\narea",repo\nCI/CD,"python/cpython\n"\n',
    ],
)
def test_the_heading_names_the_column(tmp_path, text):
    assert [each.name for each in read(tmp_path, text)] == ["python/cpython"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("area,repo\nCI/CD,cpython\n", "line 2: 'cpython' is not"),
        ("channel,repo\n#core,o/r\n", "line 2: '#core' may start a comment or a row"),
        ("ticket,repo\n#41,cpython\n", "line 2: 'cpython' is not"),
        ('area,repo\n"a\nb",o/r\nCI/CD,\n', "line 4: the repository's column is empty"),
        ('repo,note\no/r,"open\nc/d,x\n', "line 2: a cell that starts with a quote"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, words):
    with pytest.raises(BadArgumentError, match=words):
        read(tmp_path, text)


def test_pull_request_urls_select_their_numbers(tmp_path):
    rows = "".join(f"o/r,https://github.com/o/r/pull/{n}\n" for n in range(1, 8001))
    (choice,) = read(tmp_path, f"repo,url\n{rows}")
    assert choice.numbers.named == set(range(1, 8001))


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 20)), min_size=1))
def test_a_number_is_in_any_span_that_covers_it(pairs):
    numbers = Numbers(tuple((low, low + length) for low, length in pairs))
    covered = {n for low, length in pairs for n in range(low, low + length + 1)}
    assert {n for n in range(99) if n in numbers} == covered
