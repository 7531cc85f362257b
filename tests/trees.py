"""A tiny data set in each benchmark's layout. Each function writes one, and gives what it should read as."""

import json
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import h5py
import numpy as np
import trimesh
from PIL import Image
from pypcd4 import Encoding, PointCloud

from tests.support import off_text, rows, write, z_up

POINTS = 96
SYNSETS = {"02691156": "airplane", "03001627": "chair"}
SPLITS = ("train", "train", "train", "train", "test")


@dataclass
class Item:
    """Coordinates are y up. A mesh is the box around its `points`."""

    name: str
    category: str
    split: str
    points: np.ndarray | None
    is_mesh: bool = False
    partials: list = field(default_factory=list)
    greys: list = field(default_factory=list)  # Of its pictures


def items(categories=("bed", "chair"), splits=SPLITS, name="{category}_{number:04}"):
    """Each is a flat slab of a size and place of its own."""
    result = []
    for serial, (category, (number, split)) in enumerate(product(categories, enumerate(splits))):
        rng = np.random.default_rng(serial)
        points = rng.uniform(-0.4, 0.4, (POINTS, 3)) * [1, 0.2 + serial / 100, 0.7] + rng.uniform(0, 0.1, 3)
        named = name.format(category=category, number=number, serial=serial)
        result.append(Item(named, category, split, points.astype(np.float32)))
    return result


def by_synset(splits=SPLITS):
    """Pairs of a synset and an item."""
    synset = {category: key for key, category in SYNSETS.items()}
    return [(synset[item.category], item) for item in items(SYNSETS.values(), splits, "f{serial:03}")]


def box(item):
    item.is_mesh = True
    mesh = trimesh.creation.box(bounds=[item.points.min(0), item.points.max(0)])
    return np.array(mesh.vertices), np.array(mesh.faces)


def scans(item, count):
    """Zero-padded to one size, as the benchmarks store them."""
    item.partials = [item.points[number : number + 40] for number in range(count)]
    return [np.pad(scan, [(0, 8), (0, 0)]) for scan in item.partials]


def pictures(item, paths):
    item.greys = [int(item.points[0, 0] * 100) + 50 + 5 * number for number in range(len(paths))]
    for grey, path in zip(item.greys, paths, strict=True):
        picture = Image.new("RGBA", (20, 20))
        picture.paste((grey, grey, grey, 255), (2, 2, 18, 18))
        picture.save(made(path))


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_h5(path, **arrays):
    with h5py.File(made(path), "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array, compression="gzip")


def write_pcd(path, points, encoding=Encoding.BINARY):
    PointCloud.from_xyz_points(points).save(made(path), encoding)


def write_list(path, lines):
    write(path, "".join(f"{line}\n" for line in lines))


def with_normals(points):
    return np.c_[points, np.ones_like(points)]


def modelnet(root):
    expected = items()
    for number, item in enumerate(expected):
        vertices, faces = box(item)
        path = root / "ModelNet40" / item.category / item.split / f"{item.name}.off"
        write(path, off_text(z_up(vertices), faces, glued=number % 2))
    return expected


def modelnet_with_views(root):
    expected = modelnet(root)
    for item in expected:
        folder = root / "modelnet40_images_new_12x" / item.category / item.split
        pictures(item, [folder / f"{item.name}.obj.shaded_v{view:03}.png" for view in range(1, 13)])
    return expected


def modelnet_clouds(root):
    expected = items()
    for item in expected:
        place = f"{item.category}/{item.split}/{item.name}"
        trimesh.PointCloud(z_up(item.points)).export(made(root / f"clouds/{place}.ply"), encoding="ascii")
        pictures(item, [root / f"views/{place}.off/{view}.png" for view in range(3)])
    return expected


def modelnet_resampled(root):
    expected = items(("airplane", "night_stand"))
    for item in expected:
        write(
            root / item.category / f"{item.name}.txt", rows("", with_normals(item.points)).replace(" ", ",")
        )
    for split in ("train", "test"):
        names = [item.name for item in expected if item.split == split]
        write_list(root / f"modelnet40_{split}.txt", names)
        write_list(root / f"modelnet10_{split}.txt", [name for name in names if "night" in name])
    write_list(root / "modelnet40_shape_names.txt", ["airplane", "night_stand"])
    return expected


def write_tables(folder, expected, classes, stem, turn=np.asarray):
    for split in ("train", "test"):
        members = [item for item in expected if item.split == split]
        files = {stem.format(split, number): members[number::2] for number in range(2)}
        for name, part in files.items():
            labels = np.array([[classes.index(item.category)] for item in part], np.uint8)
            write_h5(
                folder / f"{name}.h5", data=[with_normals(turn(item.points)) for item in part], label=labels
            )
            for row, item in enumerate(part):
                item.name = f"{name}_{row:04}"
        write_list(folder / f"{split}_files.txt", [f"data/elsewhere/{name}.h5" for name in files])
    return expected


def modelnet_hdf5(root, turn=np.asarray):
    classes = ["airplane", "bathtub", "chair"]
    write_list(root / "shape_names.txt", classes)
    return write_tables(root, items(("airplane", "chair")), classes, "ply_data_{}{}", turn)


def shapenetcore(root):
    listed, pairs = ["id,synsetId,subSynsetId,modelId,split"], by_synset((*SPLITS, "val"))
    for synset, item in pairs:
        vertices, faces = box(item)
        write(
            root / synset / item.name / "models/model_normalized.obj",
            rows("v ", vertices) + rows("f ", faces + 1),
        )
        Image.new("RGB", (4, 4)).save(made(root / synset / item.name / "images/texture0.png"))
        listed.append(f"1,{synset},{synset},{item.name},{item.split}")
    write_list(root / "all.csv", [*listed, "1,04379243,04379243,of_a_class_not_downloaded,test"])
    return [item for _, item in pairs]


def shapenet_clouds(root):
    pairs = by_synset()
    for synset, item in pairs:
        folder = root / synset / item.name / "models"
        np.save(made(folder / "npy_file.npy"), item.points)
        pictures(item, [folder / f"images/{view}.png" for view in range(3)])
    for synset, split in product(SYNSETS, ("train", "test")):
        names = [item.name for its, item in pairs if (its, item.split) == (synset, split)]
        write_list(root / f"{synset}_{split}.txt", names)
    return [item for _, item in pairs]


def pc15k(root):
    pairs = by_synset((*SPLITS, "val"))
    for synset, item in pairs:
        np.save(made(root / synset / item.split / f"{item.name}.npy"), item.points)
    return [item for _, item in pairs]


def atlasnet(root):
    pairs = by_synset()
    for synset, item in pairs:
        np.save(
            made(root / f"ShapeNetV1PointCloud/{synset}/{item.name}.points.ply.npy"),
            with_normals(item.points),
        )
        folder = root / "ShapeNetV1Renderings" / synset / item.name / "rendering"
        pictures(item, [folder / f"{view:02}.png" for view in range(4)])
        write(folder / "rendering_metadata.txt", "30 25 0 0.7 25\n" * 4)
        item.greys = item.greys[:1] if item.split == "test" else item.greys[1:]
    write(root / "ShapeNetV1PointCloud/taxonomy.json", "[]")
    return [item for _, item in pairs]


def pointda_folders(root, domain):
    expected = items(("bed", "plant"))
    for item in expected:
        points = z_up(item.points) if domain == "modelnet" or item.category == "plant" else item.points
        np.save(
            made(root / "PointDA_data" / domain / item.category / item.split / f"{item.name}.npy"), points
        )
    return expected


def pointda_scannet(root):
    return write_tables(
        root / "PointDA_data/scannet", items(), ["bathtub", "bed", "bookshelf", "cabinet", "chair"], "{}_{}"
    )


def completion3d(root):
    root, pairs = root / "shapenet", by_synset(("train", "train", "train", "val"))
    pairs += [("all", item) for item in items(["all"], ["test", "test"], "{number:04}")]
    for synset, item in pairs:
        write_h5(root / item.split / "partial" / synset / f"{item.name}.h5", data=scans(item, 1)[0])
        if synset == "all":
            item.points = None
        else:
            write_h5(root / item.split / "gt" / synset / f"{item.name}.h5", data=item.points)
    for split in ("train", "val", "test"):
        write_list(
            root / f"{split}.list", [f"{its}/{item.name}" for its, item in pairs if item.split == split]
        )
    return [item for _, item in pairs]


def pcn(root):
    pairs = by_synset(("train", "train", "train", "val", "test"))
    lists = {synset: {"taxonomy_id": synset, "train": [], "val": [], "test": []} for synset in SYNSETS}
    for synset, item in pairs:
        write_pcd(root / item.split / "complete" / synset / f"{item.name}.pcd", item.points, Encoding.ASCII)
        for number, scan in enumerate(scans(item, 8 if item.split == "train" else 1)):
            write_pcd(root / item.split / "partial" / synset / item.name / f"{number:02}.pcd", scan)
        lists[synset][item.split].append(item.name)
    write(root / "PCN.json", json.dumps(list(lists.values())))
    return [item for _, item in pairs]


def mvp(root):
    expected, labels = items(("chair", "guitar")), {"chair": 3, "guitar": 12}
    for split in ("train", "test"):
        members = [item for item in expected if item.split == split]
        for row, item in enumerate(members):
            item.name = f"{split}_{row:05}"
        write_h5(
            root / f"MVP_{split.title()}_CP.h5",
            complete_pcds=[item.points for item in members],
            incomplete_pcds=[scan for item in members for scan in scans(item, 26)],
            labels=np.repeat([float(labels[item.category]) for item in members], 26),
        )
    return expected


def shapenet55(root, lists="ShapeNet-55", splits=SPLITS, scale=1):
    pairs = by_synset(splits)
    for synset, item in pairs:
        item.points *= scale
        np.save(made(root / f"shapenet_pc/{synset}-{item.name}.npy"), item.points)
    np.save(root / "shapenet_pc/04379243-unlisted.npy", pairs[0][1].points)
    for split in set(splits):
        names = [f"{synset}-{item.name}.npy" for synset, item in pairs if item.split == split]
        write_list(root / lists / f"{split}.txt", names)
    return [item for _, item in pairs]


def kitti(root):
    """Cars 4 m long, each turned and moved to a place of its own in a z-up street."""
    expected = items(["car"], ["test"] * 3, "frame_{number}_car_0")
    corners = [
        [x, y, z] for y in (-0.2, 0.2) for x, z in [(-0.5, -0.3), (-0.5, 0.3), (0.5, 0.3), (0.5, -0.3)]
    ]
    for number, item in enumerate(expected):
        to_street = trimesh.transformations.rotation_matrix(1 + 2 * number, [0, 0, 1])
        to_street[:3, 3] = [10 * number, -7, 1]
        scan, its_box = (
            trimesh.transform_points(4 * np.array(points)[:, [0, 2, 1]], to_street)
            for points in (item.points, corners)
        )
        write_pcd(root / f"cars/{item.name}.pcd", np.pad(scan, [(0, 5), (0, 0)]))
        write(root / f"bboxes/{item.name}.txt", rows("", its_box))
        item.partials, item.points = [item.points], None
    write_list(root / "tracklets/tracklet_0.txt", [item.name for item in expected])
    write(root / "KITTI.json", json.dumps([{"taxonomy_id": "02958343", "test": [i.name for i in expected]}]))
    return expected


# A layout's name, then after a space which of its forms.
TREES = {
    "atlasnet": atlasnet,
    "completion3d": completion3d,
    "kitti": kitti,
    "modelnet": modelnet,
    "modelnet with MVCNN's views": modelnet_with_views,
    "modelnet_clouds": modelnet_clouds,
    "modelnet_hdf5": modelnet_hdf5,
    "modelnet_hdf5 z up": partial(modelnet_hdf5, turn=z_up),
    "modelnet_resampled": modelnet_resampled,
    "mvp": mvp,
    "pc15k": pc15k,
    "pcn": pcn,
    "pointda_modelnet": partial(pointda_folders, domain="modelnet"),
    "pointda_scannet": pointda_scannet,
    "pointda_shapenet": partial(pointda_folders, domain="shapenet"),
    "shapenet34": partial(shapenet55, lists="ShapeNet-34"),
    "shapenet55": shapenet55,
    "shapenet_clouds": shapenet_clouds,
    "shapenet_unseen21": partial(shapenet55, lists="ShapeNet-Unseen21", splits=["test"] * 2, scale=0.9),
    "shapenetcore": shapenetcore,
}
