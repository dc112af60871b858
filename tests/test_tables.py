import pytest

from torch_geodesic.io import parse_shape, parse_table, read_shape


@pytest.mark.parametrize("text", ["1 2.5\n3\t4", "\ufeff# x, y\r\n1, 2.5\r\n \r\n3,4\r\n"])
def test_white_space_and_commas_give_the_same_table(text):
    assert parse_table(text.encode()).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize(
    "text", ["1,5 2,5 3,5", "1,2\n#N/A,4"], ids=["decimal commas", "error cell"]
)
def test_what_would_be_misread_is_refused(text):
    with pytest.raises(ValueError, match="could not convert"):
        parse_table(text.encode())


POS = [[0.5, 2, 3], [4, -5.25, 6]]
ROWS = "0.5 2 3\n4 -5.25 6\n"
CSV = ROWS.replace(" ", ",")
TABLES = {
    "old line ends": ROWS.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CSV.replace("\n", "\r\n\r\n"),
    "more columns": "0.5\t2\t3\tnan\tleaf\n4\t-5.25\t6\t9\tbark\n",
    "quotes": '"x","y","z"\n"0.5","2","3"\n"4","-5.25","6"\n',
    "CloudCompare": "//X Y Z\n2\n" + ROWS,
    "comments": "#x y z\n# 1 2 3\n0.5 2 3\n// moved\n4 -5.25 6",
    "count": "2\n" + ROWS,
    "two scans": "1\n0.5 2 3\n1\n4 -5.25 6\n",
    "title and units": "Scan 12 of the bridge\n\nx,y,z\nm,m,m\n" + CSV,
    "semicolons": ROWS.replace(" ", ";"),
    "decimal commas": "X [m];Y [m];Z [m]\n" + ROWS.replace(" ", ";").replace(".", ","),
    "empty cells": "x,y,z,\n" + CSV.replace("\n", ",\n") + ",,,\n",
    "empty column": "x,y,z,note\n" + CSV.replace("\n", ",\n"),
    "spaces in names": "Point ID\tX\tY\tZ\n7\t0.5\t2\t3\n8\t4\t-5.25\t6\n",
    "index": ",x,y,z\n0,0.5,2,3\n1,4,-5.25,6\n",
    "survey": "Point,Northing,Easting,Elevation\nA1,2,0.5,3\nA2,-5.25,4,6\n",
    "other order": "# columns: height z y x\n9 3 2 0.5\n9 6 -5.25 4\n",
    "colours": "0.5 2 3 0.2 0.3 0.4\n4 -5.25 6 1 0 0\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_clouds_as_tools_write_them(name):
    for encoding in ("utf-8", "utf-16-le"):
        data = parse_shape(TABLES[name].encode(encoding), "txt")
        assert (data.pos.tolist(), data.keys()) == (POS, ["pos"])


@pytest.mark.parametrize("suffix", ["xyz", "pts", "txt", "csv", "asc", "tsv", "XYZ"])
def test_every_extension_is_read_alike(tmp_path, suffix):
    (tmp_path / f"scan.{suffix}").write_text(TABLES["index"])
    assert read_shape(tmp_path / f"scan.{suffix}").pos.tolist() == POS


@pytest.mark.parametrize(
    "text",
    [
        "0.5 2 3 0 0 1\n4 -5.25 6 0 -1 0",
        "0.5 2 3 0 0 1 12\n4 -5.25 6 0 -1 0 13",
        "0.5 2 3 255 0 0 0 0 1\n4 -5.25 6 9 9 9 0 -1 0",
        "//X,Y,Z,Nz,Ny,Nx,R\n0.5,2,3,1,0,0,9\n4,-5.25,6,0,-1,0,9",
    ],
)
def test_normals_are_found_by_name_or_by_length(text):
    data = parse_shape(text.encode(), "txt")
    assert (data.pos.tolist(), data.normal.tolist()) == (POS, [[0, 0, 1], [0, -1, 0]])


def test_signed_normals_may_have_any_length():
    data = parse_shape(b"0.5 2 3 -3 5 0 \n4 -5.25 6 3 -5 0.5 \n", "xyz")
    assert data.normal.tolist() == [[-3, 5, 0], [3, -5, 0.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3\n" + ROWS, "declares 3 points, but has 2"),
        ("x,y,z\n", "no rows of numbers"),
        ("1 2\n3 4\n", "expected x, y and z"),
        ("O.5 2 3\n" + ROWS, "convert string 'O.5'"),
        (ROWS + "7 8", "row 3 with 2 columns"),
        (ROWS + "7 8 nan", "row 3 .* not finite"),
        ("1.200,5;2;3\n", "could not convert"),
        ("id,a,b,c\n1,0.5,2,3\n", "which of 4 columns"),
        ("id,x,y\n" + CSV, "which of 3 columns"),
        ("x,y,z\n0,5,2,5,3,5\n", "which of 6 columns"),
    ],
)
def test_a_cloud_that_is_damaged_or_unclear_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_shape(text.encode(), "csv")


def test_numbered_columns_are_not_taken_for_a_point():
    with pytest.raises(ValueError, match="may be a point or the columns' numbers"):
        parse_shape(b"0,1,2\n0.5,0.5,1.5\n", "csv")
    assert len(parse_shape(b"x,y,z\n0,1,2\n0.5,0.5,1.5\n", "csv").pos) == 2
