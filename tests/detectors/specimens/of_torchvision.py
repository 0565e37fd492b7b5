import torch
from torchvision import models

from . import CAR, CLASSES, SIZE_PX, Specimen, batch_of, scene, train


def build(name, folder):
    sizes = {} if name.startswith("ssd") else {"min_size": SIZE_PX, "max_size": SIZE_PX}
    if "rcnn" in name:
        sizes |= {"box_batch_size_per_image": 16}
    model = models.get_model(name, weights=None, weights_backbone=None, num_classes=1 + len(CLASSES), **sizes)
    rgb, xyxy = scene(SIZE_PX, 96)
    target = {"boxes": xyxy, "labels": torch.tensor([1 + CAR]), "masks": torch.ones(1, 96, SIZE_PX)}
    copies = 2 if "ssdlite" in name else 1  # Its last batch norm sees one value of each picture.
    pictures, targets = list(batch_of(rgb)) * copies, [target] * copies
    train(model, lambda: sum(model(pictures, targets).values()), 1 if "vgg" in name else 3, 1e-4)
    torch.save({"model": model.state_dict(), "epoch": 1}, folder / "model.pth")
    getattr(model, "roi_heads", model).score_thresh = 0.001

    def upstream(rgb):
        found = model(batch_of(rgb))[0]
        return found["boxes"], found["scores"], [["background", *CLASSES][each] for each in found["labels"]]

    return Specimen({"weights": folder / "model.pth", "size": SIZE_PX, "classes": CLASSES}, upstream)
