import numpy as np
import pytest
import trimesh
from PIL import Image

from pcgen import PcgenError, io
from pcgen.files import atomic_write, write_csv
from tests.support import off_text, read_csv, write

POINTS = np.array([[5_000_000.123, -2.5, 0.25], [1.5, 2.0, -3e-4], [0.0, 1.0, 2.0], [7.0, 8.0, 9.5]])


def text(row="{x} {y} {z}\n", header=""):
    return header + "".join(row.format(x=x, y=y, z=z) for x, y, z in POINTS.tolist())


@pytest.mark.parametrize(
    "saved",
    [
        text(),
        "\ufeff" + text("{x},{y},{z}\r\n"),
        text("{x};{y};{z};\n;;;\n"),
        text("  {x}\t{y}\t{z}\t255\t0\t0\n\n"),
        text("{x}, {y}, {z}\n", "My scan\nx, y, z\n"),
        text('"a","{z}","{x}","{y}"\n', '"id","Z (m)","X (m)","Y (m)"\n'),
        text("9,{x},{y},{z}\n", ",x,y,z\n"),
        text(header="4\n"),
        text("{x},{y},{z}\n", "0,1,2\n"),
        text("9,{x},{y},{z}\n", ",0,1,2\n"),
        text("9,0,{x},{y},{z}\n", "id,normal_x,pos_x,pos_y,pos_z\n"),
        text("9\t{x}\t{y}\t{z}\t1\n", "Point ID\tX\tY\tZ\tI\n"),
        text(header="# 1 2 3\n//X Y Z\n"),
    ],
)
def test_text_as_people_save_it_reads_as_the_clean_file(tmp_path, saved):
    np.testing.assert_array_equal(io.read_points(write(tmp_path / "scan.XYZ", saved)), POINTS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ply_keeps_its_precision_and_opens_elsewhere(tmp_path, dtype):
    path, points = tmp_path / "cloud.ply", POINTS.astype(dtype)
    io.write_ply(path, points)
    np.testing.assert_array_equal(trimesh.load(path).vertices, points)
    np.testing.assert_array_equal(io.read_points(path), points, strict=True)


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "glb"])
def test_each_mesh_format_gives_the_same_box(tmp_path, suffix):
    trimesh.creation.box([1, 2, 4]).export(tmp_path / f"box.{suffix}")
    mesh = trimesh.Trimesh(*io.read_shape(tmp_path / f"box.{suffix}"))
    assert (mesh.area, *mesh.extents) == pytest.approx((28, 1, 2, 4))


def test_comments_a_byte_order_mark_and_a_glued_header_change_no_mesh(tmp_path):
    faces = np.array([[0, 1, 2], [1, 2, 3]])
    clean = off_text(POINTS, faces)
    commented = clean.replace("0\n", "0\n# one\n", 1).replace("3 0 1 2", "3 0 1 2 # two")
    for saved in ("\ufeff" + clean.replace("\n", "\r\n"), off_text(POINTS, faces, glued=True), commented):
        mesh = io.read_shape(write(tmp_path / "mesh.off", saved))
        np.testing.assert_array_equal(mesh.vertices, POINTS)
        np.testing.assert_array_equal(mesh.faces, faces)


PLY_HEADER = "ply\nformat ascii 1.0\nelement vertex {}\n" + "".join(f"property float {a}\n" for a in "xyz")


@pytest.mark.parametrize(
    ("name", "saved", "cause"),
    [
        ("short.ply", text(header=PLY_HEADER.format(9) + "end_header\n"), "cut short"),
        ("empty.ply", PLY_HEADER.format(0) + "end_header\n", "no points"),
        ("short.off", text(header="OFF\n4 2 0\n") + "3 0 1 2\n", "cut short"),
        ("half_a_face.off", text(header="OFF\n4 2 0\n") + "3 0 1 2\n3 1", "cut short"),
        ("short.pts", text(header="9\n"), "promises 9"),
        ("ragged.xyz", text() + "1 2", "differ in length"),
        ("first_row.csv", text("{x},{y},{z}\n", "x,y,z\n1.5,N/A,2.5\n"), "plain numbers"),
        ("error_cell.csv", text("{x},{y},{z}\n", "#REF!,1.5,2.5\n"), "plain numbers"),
        ("brackets.xyz", text(header="(1.5) (2.5) 3\n"), "plain numbers"),
        ("thousands.csv", '1,2,"1,280.8"\n' * 5, "plain numbers"),
        ("transposed.txt", "0.5 1 2 3 4 5\n" * 3, "one point to a row"),
        ("numbered.txt", "".join(f"{row} 0.5 1 2\n" for row in range(9)), "row numbers"),
        ("unnamed.csv", text("0,{x},{y},{z}\n", "a,b,c,d\n"), "names no x, y and z"),
        ("row_names.txt", text("7 {x} {y} {z}\n", '"x" "y" "z"\n'), "header has 3 columns"),
        ("commas.xyz", "1,5 2,5 3,5\n", "decimal points"),
        ("commas.csv", "1,5;2,5;3,5\n", "decimal points"),
        ("nan.xyz", text() + "nan nan nan\n", "NaN"),
        ("empty.xyz", "", "no rows"),
        ("noise.npy", "noise", "not a readable"),
        ("cloud.docx", text(), "Use one of"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, saved, cause):
    with pytest.raises(PcgenError, match=f"{name}: .*{cause}"):
        io.read_points(write(tmp_path / name, saved))


def test_arrays_are_rows_of_points_and_never_pickles(tmp_path):
    path = tmp_path / "cloud.npy"
    np.save(path, POINTS[None])
    np.testing.assert_array_equal(io.read_points(path), POINTS)
    for refused in (np.zeros((3, 100)), np.array([{"x": 1}])):
        np.save(path, refused)
        with pytest.raises(PcgenError, match=r"cloud\.npy"):
            io.read_points(path)


def test_images_read_as_a_viewer_shows_them(tmp_path):
    grey = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=turned)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(np.array(io.read_image(path))[..., 0], grey)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = write(tmp_path / "file.txt", "old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as temporary:
        temporary.write_text("new")
        raise OSError("full")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_names_stay_text_in_csv(tmp_path):
    write_csv(tmp_path / "table.csv", [{"name": "=1+1", "value": -1.5}, {"name": 'a,"b"'}])
    assert read_csv(tmp_path / "table.csv") == [
        {"name": "'=1+1", "value": "-1.5"},
        {"name": 'a,"b"', "value": ""},
    ]
