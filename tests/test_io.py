import json
import struct

import h5py
import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from pypcd4 import Encoding, PointCloud

from pcgen import PcgenError, io
from pcgen.files import atomic_write, write_csv
from tests.support import off_text, read_csv, rows, write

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
        text("{x},{y},{z},,1\n", "My scan,,,,\n"),
        text("{x} {y} {z}\nnan NaN nan\n"),
        text("{x},{y},{z}\n", "0,1,2\n"),
        text("9,{x},{y},{z}\n", ",0,1,2\n"),
        text("9,0,{x},{y},{z}\n", "id,normal_x,pos_x,pos_y,pos_z\n"),
        text("9\t{x}\t{y}\t{z}\t1\n", "Point ID\tX\tY\tZ\tI\n"),
        text(header="# 1 2 3\n//X Y Z\n"),
        text("{x} {y} {z} 1\n", "//X Y Z Scalar field\n"),
        text("{x}\t{y}\t{z}\r\n", "X\tY\tZ\r\n").encode("utf-16"),
    ],
)
def test_text_as_people_save_it_reads_as_the_clean_file(tmp_path, saved):
    np.testing.assert_array_equal(io.read_points(write(tmp_path / "scan.XYZ", saved)), POINTS)


OTHER_READERS = {
    ".ply": lambda path: trimesh.load(path).vertices,
    ".npy": np.load,
    ".xyz": np.loadtxt,
    ".pcd": lambda path: PointCloud.from_path(path).numpy(),
    ".h5": lambda path: h5py.File(path)["data"][()],
}


@pytest.mark.parametrize("suffix", io.POINT_OUTPUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_written_clouds_keep_their_precision_and_open_elsewhere(tmp_path, suffix, dtype):
    path, points = tmp_path / f"cloud{suffix.upper()}", POINTS.astype(dtype)
    io.write_points(path, points)
    for read in (OTHER_READERS[suffix], io.read_points):
        np.testing.assert_array_equal(read(path).astype(dtype), points)
    assert suffix == ".xyz" or io.read_points(path).dtype == dtype


@pytest.mark.parametrize("suffix", io.MESH_OUTPUTS)
def test_written_meshes_keep_survey_coordinates_and_open_elsewhere(tmp_path, suffix):
    path, box = tmp_path / f"mesh{suffix}", trimesh.creation.box([1, 2, 4]).apply_translation(POINTS[0])
    io.write_mesh(path, box.vertices, box.faces)
    for mesh in (trimesh.load_mesh(path, process=False), io.read_shape(path)):
        np.testing.assert_allclose(mesh.vertices[mesh.faces], box.triangles, rtol=0, atol=1e-6)
    with pytest.raises(PcgenError, match=r"End the name in one of \.obj"):
        io.write_mesh(tmp_path / "mesh.xyz", box.vertices, box.faces)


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
        ("garbled.ply", text(header=PLY_HEADER.format(4) + "proprety float w\nend_header\n"), "proprety"),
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
        ("ids.csv", "".join(f"{1000 + 3 * row},5,1,2\n" for row in range(9)), "row numbers"),
        ("labelled.txt", text("7 {x} {y} {z}\n"), "labels"),
        ("half_a_corner.obj", text("v {x} {y} {z}\n") + "f 1/1 2/1 3/", "cut short"),
        ("no_faces_yet.obj", text("v {x} {y} {z}\n") + "vt 0 0\n", "cut short"),
        ("from_zero.obj", text("v {x} {y} {z}\n") + "f 0 1 2\n", "does not exist"),
        ("old.pcd", text(header="VERSION .5\nFIELDS x y z\nPOINTS 4\nDATA ascii\n"), "version 0.7"),
        ("unnamed.csv", text("0,{x},{y},{z}\n", "a,b,c,d\n"), "names no x, y and z"),
        ("row_names.txt", text("7 {x} {y} {z}\n", '"x" "y" "z"\n'), "header has 3 columns"),
        ("commas.xyz", "1,5 2,5 3,5\n", "decimal points"),
        ("commas.csv", "1,5;2,5;3,5\n", "decimal points"),
        ("nan.xyz", "nan nan nan\n", "NaN"),
        ("infinite.xyz", text() + "1 inf 2\n", "infinite"),
        ("half_a_face.obj", text("v {x} {y} {z}\n") + "f 1 2 3\nf 2", "cut short"),
        ("stray.off", text(header="OFF\n4 1 0\n") + "3 0 1 4\n", "does not exist"),
        ("empty.xyz", "", "no rows"),
        ("noise.npy", "noise", "not a readable"),
        ("cloud.docx", text(), "Use one of"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, saved, cause):
    with pytest.raises(PcgenError, match=f"{name}: .*{cause}"):
        io.read_points(write(tmp_path / name, saved))


# A square pyramid: one quad and four triangles
PYRAMID = np.array([[0, 0, 0], [0, 3, 0], [3, 3, 0], [3, 0, 0], [1, 1, 2]])
POLYGONS = [[4, 1, 0], [0, 1, 2, 3], [4, 2, 1], [4, 3, 2], [4, 0, 3]]


def pyramid_ply(encoding):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment end_header comes later\nelement vertex 5\nproperty uchar red\n"
        "property double z\nproperty double x\nproperty double y\nelement face 5\nproperty short flags\n"
        "property list ushort uint vertex_indices\nproperty float quality\nend_header\n"
    )
    records = [("Bddd", (9, z, x, y)) for x, y, z in PYRAMID.tolist()]
    records += [(f"hH{len(face)}If", (7, len(face), *face, 0.5)) for face in POLYGONS]
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + "\n" for _, row in records)).encode()
    order = ">" if "big" in encoding else "<"
    return header.encode() + b"".join(struct.pack(order + kinds, *row) for kinds, row in records)


def polygon_rows(prefix, first):
    return "".join(f"{prefix or len(face)} {' '.join(str(i + first) for i in face)}\n" for face in POLYGONS)


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("text.ply", pyramid_ply("ascii")),
        ("windows.ply", b"\xef\xbb\xbf" + pyramid_ply("ascii").replace(b"\n", b" \r\n\r\n")),
        ("little.ply", pyramid_ply("binary_little_endian")),
        ("big.ply", pyramid_ply("binary_big_endian")),
        ("mesh.off", "OFF\n5 5 0\n" + rows("", PYRAMID) + polygon_rows("", 0)),
        ("mesh.obj", "mtllib absent.mtl\n" + rows("v ", PYRAMID) + "usemtl a\n" + polygon_rows("f", 1)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_quads_among_triangles_close_the_same_solid(tmp_path, name, saved):
    mesh = trimesh.Trimesh(*io.read_shape(write(tmp_path / name, saved)))
    assert mesh.is_watertight and mesh.volume == pytest.approx(6)
    np.testing.assert_array_equal(mesh.bounds, [[0, 0, 0], [3, 3, 2]])


@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.ply", "a.stl", "a.pcd"])
def test_rows_may_end_in_a_carriage_return_alone(tmp_path, name):
    path, box = tmp_path / name, trimesh.creation.box()
    if name == "a.pcd":
        PointCloud.from_xyz_points(box.vertices).save(path, Encoding.ASCII)
    else:
        box.export(
            path, **{"a.ply": {"encoding": "ascii"}, "a.stl": {"file_type": "stl_ascii"}}.get(name, {})
        )
    clean = io.read_shape(path)
    np.testing.assert_equal(io.read_shape(write(path, path.read_bytes().replace(b"\n", b"\r"))), clean)


def test_an_objs_relative_indices_count_from_their_own_row_however_it_is_spaced(tmp_path):
    saved = "# C:\\\nv 0 0 0\nv\t1 0 0\n  v 0 1 0\nf -3//1 -2//1 \\\n-1//1 # one\nv 0 0 5\n\tf\t1 -2 -1\n"
    mesh = io.read_shape(write(tmp_path / "a.obj", saved))
    assert (mesh.vertices.sum(0).tolist(), mesh.faces.tolist()) == ([1, 1, 5], [[0, 1, 2], [0, 2, 3]])


def test_a_binary_stl_may_have_a_few_bytes_after_its_faces(tmp_path):
    path = write(tmp_path / "a.stl", trimesh.creation.box().export(file_type="stl") + b"\r\n")
    assert trimesh.Trimesh(*io.read_shape(path)).area == 6


@pytest.mark.parametrize("seed", range(8))
def test_a_concave_face_keeps_its_area_and_its_front(tmp_path, seed):
    ell = np.roll([[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0]], seed, axis=0)
    turn = trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))[:3, :3]
    saved = {"a.obj": "{}f 1 2 3 4 5 6\n", "a.off": "OFF\n6 1 0\n{}6 0 1 2 3 4 5\n"}
    for (name, form), prefix in zip(saved.items(), ("v ", ""), strict=True):
        mesh = trimesh.Trimesh(*io.read_shape(write(tmp_path / name, form.format(rows(prefix, ell @ turn)))))
        assert (mesh.area, *mesh.area_faces @ mesh.face_normals) == pytest.approx((3, *3 * turn[2]))


def test_a_scenes_bodies_are_joined_where_it_places_them(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), geom_name="box")
    scene.graph.update("mirrored", geometry="box", matrix=np.diag([-2.0, 1, 1, 1]) + 5 * np.eye(4, k=3))
    scene.export(tmp_path / "scene.glb")
    mesh = trimesh.Trimesh(*io.read_shape(tmp_path / "scene.glb"))
    assert (mesh.volume, *mesh.bounds[:, 0]) == pytest.approx((3, -0.5, 6))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_an_organised_scan_loses_its_gaps_and_keeps_its_digits(tmp_path, encoding):
    points = np.tile(np.insert(POINTS, [0, 2], np.nan, axis=0), (20, 1))
    columns = [np.ones(len(points)), *points.T[[2, 0, 1]]]
    scan = PointCloud.from_points(columns, ("intensity", "z", "x", "y"), (np.uint8, *[np.float64] * 3))
    scan.save(tmp_path / "scan.pcd", Encoding(encoding))
    np.testing.assert_allclose(io.read_points(tmp_path / "scan.pcd"), np.tile(POINTS, (20, 1)), 0, 1e-9)
    with pytest.raises(PcgenError, match="40 of its 120 points are NaN"):
        io.read_shape(tmp_path / "scan.pcd", drop_nan=False)


def test_text_that_says_float_but_holds_survey_coordinates_is_not_rounded(tmp_path):
    survey = POINTS[1:] + POINTS[0]
    path = write(tmp_path / "scan.ply", PLY_HEADER.format(3) + "end_header\n" + rows("", survey))
    np.testing.assert_array_equal(io.read_points(path), survey)


def save_las(path, points):
    header = laspy.LasHeader()
    header.scales, header.offsets = np.full(3, 1e-3), points[0].round()
    scan = laspy.LasData(header)
    scan.xyz = points
    scan.write(path)


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_las_keeps_millimetres_far_from_the_origin(tmp_path, suffix):
    survey = (POINTS[1:] + POINTS[0]).round(3)
    save_las(tmp_path / f"scan.{suffix}", survey)
    np.testing.assert_allclose(io.read_points(tmp_path / f"scan.{suffix}"), survey, rtol=0, atol=1e-6)


SPHERE = trimesh.creation.icosphere(2)
SAVERS = {
    **dict.fromkeys(["a.ply", "a.off", "a.stl", "a.glb"], SPHERE.export),
    **dict.fromkeys(["b.ply", "a.npy", "a.pcd", "a.h5"], lambda path: io.write_points(path, SPHERE.vertices)),
    **dict.fromkeys(["a.las", "a.laz"], lambda path: save_las(path, SPHERE.vertices)),
    "a.npz": lambda path: np.savez(path, SPHERE.vertices),
    "text.ply": lambda path: SPHERE.export(path, encoding="ascii"),
    "text.stl": lambda path: SPHERE.export(path, "stl_ascii"),
    "text.pcd": lambda path: PointCloud.from_xyz_points(SPHERE.vertices).save(path, Encoding.ASCII),
    "packed.pcd": lambda path: PointCloud.from_xyz_points(SPHERE.vertices).save(
        path, Encoding.BINARY_COMPRESSED
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_truncated_file_is_an_error_wherever_it_is_cut(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    assert len(io.read_points(path)) >= len(SPHERE.vertices)
    whole = path.read_bytes()
    after_vertices = whole.find(b"end_header\n") + 11 + 12 * len(SPHERE.vertices)
    for size in [*np.linspace(0, len(whole) - 40, 15, dtype=int), *[after_vertices] * (name == "a.ply")]:
        with pytest.raises(PcgenError, match=name):
            io.read_points(write(path, whole[:size]))


def test_arrays_are_rows_of_points_and_never_pickles(tmp_path):
    path = tmp_path / "cloud.npy"
    for accepted in (
        POINTS[None],
        np.asfortranarray(POINTS, ">f8"),
        np.rec.fromarrays(POINTS.T[::-1], names="Z,Y,X"),
    ):
        np.save(path, accepted)
        np.testing.assert_array_equal(io.read_points(path), POINTS, strict=True)
    for refused, cause in [(np.zeros((3, 100)), "one point to a row"), (np.array([{"x": 1}]), "pickled")]:
        np.save(path, refused)
        np.savez(path.with_suffix(".npz"), refused)
        for each in (path, path.with_suffix(".npz")):
            with pytest.raises(PcgenError, match=cause):
                io.read_points(each)


def test_the_cloud_among_several_arrays_goes_by_name(tmp_path):
    np.savez(tmp_path / "named.npz", normals=-POINTS, points=POINTS)
    np.testing.assert_array_equal(io.read_points(tmp_path / "named.npz"), POINTS)
    np.savez(tmp_path / "unnamed.npz", a=-POINTS, b=POINTS)
    with pytest.raises(PcgenError, match="arrays a, b"):
        io.read_points(tmp_path / "unnamed.npz")


def glb(header):
    text = json.dumps(header).encode()
    return b"glTF" + struct.pack("<3I", 2, 20 + len(text), len(text)) + b"JSON" + text


def test_a_file_cannot_lead_to_another(tmp_path):
    other = tmp_path / "other.h5"
    io.write_points(other, POINTS)
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink(other, "data")
    with h5py.File(tmp_path / "stored.h5", "w") as file:
        file.create_dataset("data", (4, 3), "f4", external=[(other, 0, 48)])
    write(tmp_path / "link.glb", glb({"buffers": [{"uri": "other.h5", "byteLength": 48}]}))
    for name in ("link.h5", "stored.h5", "link.glb"):
        with pytest.raises(PcgenError, match=r"a link|another file"):
            io.read_shape(tmp_path / name)


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    huge = 10**11
    write(tmp_path / "a.ply", PLY_HEADER.format(huge) + "end_header\n")
    write(tmp_path / "a.off", f"OFF\n{huge} 1 0\n")
    write(tmp_path / "a.glb", glb({"accessors": [{"count": huge}]}))
    io.write_points(tmp_path / "a.pcd", POINTS)
    write(tmp_path / "a.pcd", (tmp_path / "a.pcd").read_bytes().replace(b"POINTS 4", b"POINTS %d" % huge))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (huge, 3), "f4", chunks=(64, 3))
    for path in tmp_path.iterdir():
        with pytest.raises(PcgenError, match="limit"):
            io.read_shape(path)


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
