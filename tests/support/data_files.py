"""Small data sets on disk, in the layouts of the real ones, made of built-in shapes."""

import json

import numpy as np
import trimesh

from torch_geodesic.datasets import GeneratedFigures, GeneratedParts


def write_mesh(path, pos, face):
    """``face`` is ``[F, 3]``."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(np.asarray(pos), np.asarray(face), process=False).export(path)


def write_classes(root, suffix, train=3, test=1):
    """``<class>/<split>/*`` as in SHREC'11 and ModelNet: boxes, cones and spheres, z up."""
    rng = np.random.default_rng(0)
    solids = {
        "box": trimesh.creation.box().subdivide(),
        "cone": trimesh.creation.cone(0.5, 2, sections=8).subdivide(),
        "sphere": trimesh.creation.icosphere(1),
    }
    for name, solid in solids.items():
        for split, count in {"train": train, "test": test}.items():
            for i in range(count):
                pos = solid.vertices * rng.uniform(8, 12, size=3)
                write_mesh(root / name / split / f"{name}_{split}{i}{suffix}", pos, solid.faces)
    return root


def write_humans(root, train=2, test=2):
    """Bipeds, each edge labelled as its lower-numbered vertex is."""
    (root / "seg").mkdir(parents=True)
    for split, count in {"train": train, "test": test}.items():
        for i, body in enumerate(GeneratedFigures("Biped", split=split, num_shapes=count)):
            faces = body.face.t().tolist()
            write_mesh(root / split / f"{split}{i}.obj", 100 * body.pos, faces)
            sides = [frozenset(s) for a, b, c in faces for s in ((a, b), (b, c), (c, a))]
            labels = [body.y[min(edge)] + 1 for edge in dict.fromkeys(sides)]
            np.savetxt(root / "seg" / f"{split}{i}.eseg", labels, fmt="%d")
    return root


def write_shapenet(root, clouds, splits):
    """``clouds`` maps ``<synset>/<shape>`` to points and labels; ``splits`` lists those names."""
    for name, (pos, labels) in clouds.items():
        path = root / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.c_[pos, np.ones((len(pos), 3)), labels])
    (root / "train_test_split").mkdir()
    for split in ("train", "val", "test"):
        listed = json.dumps(splits.get(split, []))
        (root / f"train_test_split/shuffled_{split}_file_list.json").write_text(listed)
    return root


def write_chairs_and_lamps(root):
    """Far from the unit sphere. One chair to train on, no validation, two chairs and a lamp."""
    shapes = GeneratedParts(["Chair", "Lamp"], split="train", num_shapes=3, num_points=300)
    names = [f"{synset}/{i}" for synset in ("03001627", "03636649") for i in range(3)]
    clouds = {
        name: (40 * s.pos.numpy() + 100, s.y.numpy() % 4 + (12 if s.category == 1 else 24))
        for name, s in zip(names, shapes, strict=True)
    }
    return write_shapenet(root, clouds, {"train": names[:1], "test": names[1:4]})


def write_hairpins(root):
    """Two bags that are a strip folded back on itself, in ``root/points`` and ``root/meshes``.

    Points 0 and 1 are the strip's ends: 0.02 apart, and 2.02 along it.
    """
    profile = [(0, 0), (1, 0), (1, 0.02), (0, 0.02)]
    pos = [(x, y, z) for x, y in profile for z in (0, 0.5)]
    face = [f for i in (0, 2, 4) for f in ((i, i + 1, i + 2), (i + 1, i + 3, i + 2))]
    rng = np.random.default_rng(0)
    points = np.c_[rng.random(200), np.tile([0, 0.02], 100), 0.5 * rng.random(200)]
    points[:2] = [(0, 0, 0.25), (0, 0.02, 0.25)]
    write_mesh(root / "meshes/02773838/a/model.obj", pos, face)
    write_mesh(root / "meshes/b.off", 2 * np.array(pos), face)
    labels = np.tile([4, 5], 100)
    clouds = {"02773838/a": (points, labels), "02773838/b": (2 * points, labels)}
    write_shapenet(root / "points", clouds, {"train": list(clouds), "test": ["02773838/b"]})
    return root / "points", root / "meshes"
