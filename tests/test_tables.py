import pytest

from torch_geodesic.io import parse_table


@pytest.mark.parametrize("text", ["1 2.5\n3\t4", "\ufeff# x, y\r\n1, 2.5\r\n \r\n3,4\r\n"])
def test_white_space_and_commas_give_the_same_table(text):
    assert parse_table(text.encode()).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize(
    "text", ["1,5 2,5 3,5", "1,2\n#N/A,4"], ids=["decimal commas", "error cell"]
)
def test_what_would_be_misread_is_refused(text):
    with pytest.raises(ValueError, match="could not convert"):
        parse_table(text.encode())
