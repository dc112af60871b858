"""Trains magNet to segment shapes into their parts, and scores it on the test split.

    python examples/shapenet_seg.py                  # built-in generated shapes
    python examples/shapenet_seg.py --data PATH      # ShapeNetPart, a folder or an archive

ShapeNetPart has no faces, so each surface is estimated from the points. That makes this a variant
of the thesis, which measures on meshes.
"""

import argparse
import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import lightning as L
import torch
import torch_geometric.transforms as T
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from torch_geodesic.datasets import GeneratedParts, PartDataset, ShapeNetPart
from torch_geodesic.metrics import mask_parts, mean_iou, shape_iou
from torch_geodesic.models import SetAbstractionNet, magnet_segmentation
from torch_geodesic.nn import lovasz_loss
from torch_geodesic.plot import plot_segmentation

VARIANTS = {
    "geodesic": "magNet on bare point clouds: a variant of the thesis, which measures on meshes",
    "euclidean": "The control: magNet's layers with Euclidean balls",
}
# The built-in shapes are a quick demonstration; real data gets the thesis's network.
GENERATED_DEFAULTS = {"epochs": 8, "width": 32}
SHAPENET_DEFAULTS = {"epochs": 30, "width": 64}
TRAINING_POINTS = 2048
SHAPES_PICTURED = 8


class Segmenter(L.LightningModule):
    """The training recipe. It saves the network after every epoch."""

    def __init__(
        self, network: SetAbstractionNet, dataset: PartDataset, lr: float, checkpoint: Path
    ) -> None:
        super().__init__()
        self.network = network
        self.y_mask = dataset.y_mask
        self.category_names = dataset.category_names
        self.lr = lr
        self.checkpoint = checkpoint

    def forward(self, data: Batch) -> Tensor:
        return mask_parts(self.network(data), data.batch, data.category, self.y_mask)

    def on_train_batch_start(self, data: Batch, index: int) -> None:
        # Batch norm's running variance starts at 1, far above the true one. Forgetting it at the
        # first step gives even a short run meaningful scores.
        for module in self.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.momentum = max(0.1, 1 / (self.global_step + 1))

    def training_step(self, data: Batch) -> Tensor:
        logits = self(data)
        loss = torch.nn.functional.cross_entropy(logits, data.y)
        loss = loss + lovasz_loss(logits, data.y, data.batch, data.category, self.y_mask)
        self.log("loss", loss, prog_bar=True, on_step=False, on_epoch=True, batch_size=len(data))
        return loss

    def validation_step(self, data: Batch) -> None:
        _, iou = self.predict_step(data)
        self.log("val_miou", iou.mean(), prog_bar=True, batch_size=len(data))

    def predict_step(self, data: Batch) -> tuple[list[Tensor], Tensor]:
        """Each shape's predicted parts, and its IoU."""
        pred = self(data).argmax(dim=1)
        iou = shape_iou(pred, data.y, data.batch, data.category, self.y_mask)
        return list(pred.split(data.ptr.diff().tolist())), iou

    def on_train_epoch_end(self) -> None:
        epochs = self.current_epoch + 1
        scores = {name: value.item() for name, value in self.trainer.callback_metrics.items()}
        self.print(f"epoch {epochs}:", "  ".join(f"{k} {v:.3f}" for k, v in sorted(scores.items())))
        self.network.save(
            self.checkpoint, epochs=epochs, category_names=self.category_names, y_mask=self.y_mask
        )

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameters(), lr=self.lr, weight_decay=0.05)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def into_unit_sphere(data: Data) -> Data:
    """magNet's radii assume this scale."""
    pos = data.pos - (data.pos.amin(dim=0) + data.pos.amax(dim=0)) / 2
    data.pos = pos / pos.norm(dim=1).max().clamp(min=1e-12)
    return data


def stretch(data: Data) -> Data:
    data.pos = data.pos * torch.empty(3).uniform_(0.9, 1.1)
    return data


def load_splits(args: argparse.Namespace) -> list[PartDataset]:
    """The training, validation and test shapes. The last two keep all of their points."""
    mirror = T.RandomFlip(axis=2)  # the shapes face along x, so this swaps left and right
    augment = T.Compose([T.FixedPoints(TRAINING_POINTS, replace=False), mirror, stretch])
    splits: list[PartDataset] = []
    for split, num_generated in {"train": 24, "val": 4, "test": 12}.items():
        options: dict[str, Any] = {
            "categories": args.categories,
            "split": split,
            "pre_transform": into_unit_sphere,
            "transform": augment if split == "train" else None,
        }
        if args.data is None:
            splits.append(GeneratedParts(num_shapes=num_generated, **options))
        else:
            splits.append(ShapeNetPart(args.data, cache_dir=args.cache, **options))
        if len(splits[-1]) == 0 and split != "val":
            raise ValueError(f"the {split} split of {args.data} has no shapes of these categories")
    return splits


def report(test: PartDataset, pred: list[Tensor], iou: Tensor, args: argparse.Namespace) -> None:
    """Prints the scores, and writes them and the picture."""
    category = torch.cat([shape.category for shape in test])
    scores = mean_iou(iou, category)
    per_category = {test.category_names[c]: value for c, value in scores.per_category.items()}
    print(f"\n{VARIANTS[args.metric]}\nTest mIoU (%) on {len(test)} shapes, after the last epoch")
    overall = {"over shapes": scores.instance_miou, "over categories": scores.class_miou}
    for name, value in (per_category | overall).items():
        print(f"  {name:<16}{100 * value:5.1f}")

    metrics = {
        "instance_miou": scores.instance_miou,
        "class_miou": scores.class_miou,
        "category_miou": per_category,
        "test_shapes": len(test),
        "variant": VARIANTS[args.metric],
        "arguments": vars(args),
    }
    (args.out / "metrics.json").write_text(json.dumps(metrics, indent=2, default=str) + "\n")

    # Categories take turns, and each shows its first shapes rather than its best.
    turn = [int((category[:i] == c).sum()) for i, c in enumerate(category)]
    shown = sorted(range(len(test)), key=turn.__getitem__)[:SHAPES_PICTURED]
    plot_segmentation(
        [test[i].pos for i in shown],
        [test[i].y for i in shown],
        [pred[i] for i in shown],
        [f"{test.category_names[category[i]]}, IoU {100 * iou[i]:.0f}" for i in shown],
    ).savefig(args.out / "segmentation.png")
    print(f"Wrote checkpoint.pt, metrics.json and segmentation.png to {args.out}")


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    def defaults(name: str) -> str:
        return f"default: {SHAPENET_DEFAULTS[name]} with --data, else {GENERATED_DEFAULTS[name]}"

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", metavar="PATH", type=Path, help="ShapeNetPart (default: generated shapes)")
    add("--categories", metavar="NAME", nargs="+", help="default: all that the data holds")
    add("--epochs", type=positive_int, help=defaults("epochs"))
    add("--out", metavar="DIR", type=Path, default="runs/shapenet_seg", help="default: %(default)s")
    add("--width", type=positive_int, help=f"of the first layer; {defaults('width')}")
    add("--metric", choices=list(VARIANTS), default="geodesic", help="of the balls")
    add("--batch-size", type=positive_int, default=4, help="default: %(default)s")
    add("--lr", type=float, default=3e-3, help="the first learning rate; default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--cache", metavar="DIR", type=Path, help="keeps the parsed --data for the next run")
    add("--accelerator", choices=["cpu", "cuda"], default="cpu", help="default: %(default)s")
    has_data = parser.parse_args().data is not None
    parser.set_defaults(**(SHAPENET_DEFAULTS if has_data else GENERATED_DEFAULTS))
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    L.seed_everything(args.seed, verbose=False)
    if args.data is None:
        print("No --data given: training on built-in generated shapes, not on ShapeNetPart.")
    try:
        train, val, test = load_splits(args)
        args.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"{len(train)} training, {len(val)} validation and {len(test)} test shapes")

    # The shapes are in memory, so Lightning's advice to add loader workers does not apply.
    warnings.filterwarnings("ignore", ".*does not have many workers")
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of a deprecated name
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    network = magnet_segmentation(train.num_classes, width=args.width, metric=args.metric)
    segmenter = Segmenter(network, train, args.lr, args.out / "checkpoint.pt")
    trainer = L.Trainer(
        accelerator=args.accelerator,
        devices=1,
        max_epochs=args.epochs,
        limit_val_batches=None if len(val) > 0 else 0,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
    )
    trainer.fit(
        segmenter,
        DataLoader(train, args.batch_size, shuffle=True),
        DataLoader(val, args.batch_size),
    )
    results: Any = trainer.predict(segmenter, DataLoader(test, args.batch_size))
    pred = [parts for shapes, _ in results for parts in shapes]
    report(test, pred, torch.cat([iou for _, iou in results]), args)


if __name__ == "__main__":
    main()
