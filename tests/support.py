"""Small configs, and generated data in the real layouts."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import yaml

from pcgen.data.procedural import furniture

ROOT = Path(__file__).parent.parent
EXPERIMENTS = ROOT / "experiments"
QUICKSTART = EXPERIMENTS / "quickstart.yaml"
TINY = {
    "task": {"train_points": 128},
    "model": {"primitives": 2, "hidden": [16, 16]},
    "data": {
        "root": "procedural:8",
        "categories": ["chair", "lamp", "table"],
        "image_size": 48,
        "batch_size": 4,
    },
    "trainer": {
        "max_epochs": 2,
        "check_val_every_n_epoch": 1,
        "accelerator": "cpu",
        "enable_progress_bar": False,
    },
}
CLOUD_MODEL = {"task": "self_reconstruction", "model": {"encoder": "pointnet"}}
FROZEN_ENCODER = {"model": {"encoder": {"name": "test_resnet", "pretrained": False, "frozen": "layer2"}}}


def options(*layers):
    """Config layers as `--section {...}` options, on top of the quickstart."""
    pairs = [(key, value) for layer in layers for key, value in layer.items()]
    texts = [
        (f"--{key}", json.dumps(value) if isinstance(value, dict) else str(value)) for key, value in pairs
    ]
    return ["--config", str(QUICKSTART), *(text for pair in texts for text in pair)]


def run_process(*arguments, **keywords):
    command = [sys.executable, "-m", "pcgen", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **keywords)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def weights(checkpoint):
    return torch.load(checkpoint, weights_only=True, map_location="cpu")["state_dict"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rows(prefix, array):
    return "".join(f"{prefix}{' '.join(map(repr, row))}\n" for row in array.tolist())


def off_text(vertices, faces, glued=False):
    counts = f"{len(vertices)} {len(faces)} 0\n"
    return ("OFF" if glued else "OFF\n") + counts + rows("", vertices) + rows("3 ", faces)


def z_up(points):
    return np.stack([points[:, 0], -points[:, 2], points[:, 1]], 1)


def modelnet_tree(root, categories=("chair", "table"), train=4, test=2, distinct=False):
    """z up and far from unit size, and every other header lacks its line break, as in the real files."""
    for place, category in enumerate(categories):
        for number in range(train + test):
            vertices, faces = furniture(
                category if category in ("table", "lamp") else "chair", number + 100 * place * distinct
            )
            path = root / category / ("train" if number < train else "test") / f"{category}_{number:04}.off"
            write(path, off_text(40 * z_up(vertices) + 7, faces, glued=number % 2))
    write(root / "README.txt", "ModelNet")
    return root


def shapenet_tree(root, version=2, count=5):
    """Each model has two materials, and names a material file that is not there."""
    for synset, kind in {
        "02691156": "lamp",
        "02958343": "sofa",
        "03001627": "chair",
        "04379243": "table",
    }.items():
        for number in range(count):
            vertices, faces = furniture(kind, number)
            parts = f"usemtl a\n{rows('f ', faces[:7] + 1)}usemtl b\n{rows('f ', faces[7:] + 1)}"
            name = "models/model_normalized.obj" if version == 2 else "model.obj"
            write(
                root / synset / f"{synset[3:]}f{number}" / name,
                f"mtllib model.mtl\n{rows('v ', vertices)}{parts}",
            )
    write(root / "taxonomy.json", "[]")
    return root


def small_arguments(name):
    """Constructor arguments that make a built-in model tiny."""
    return yaml.safe_load((ROOT / "tests" / "models" / "small" / f"{name}.yaml").read_text()) or {}
