import os

import torch
from torchvision.ops import box_convert

from camoloop.extras import import_extra

from . import CAR, CLASSES, SIZE_PX, Specimen, batch_of, scene, train


def build(name, folder):
    os.environ.setdefault("YOLO_CONFIG_DIR", str(folder))
    library, tasks = import_extra("ultralytics"), import_extra("ultralytics.nn.tasks")  # Offline.
    # The library would take a file with a model's name for one to download.
    is_detr, path = name.startswith("rtdetr"), folder / "best.pt"
    kind = tasks.RTDETRDetectionModel if is_detr else tasks.DetectionModel
    model = kind(f"{name}.yaml", nc=len(CLASSES), verbose=False)
    model.names, model.nc = dict(enumerate(CLASSES)), len(CLASSES)
    model.args = import_extra("ultralytics.cfg").get_cfg(overrides={"imgsz": SIZE_PX})
    size_px = (SIZE_PX, SIZE_PX if is_detr else 96)
    rgb, xyxy = scene(*size_px)
    batch = {
        "img": batch_of(rgb),
        "batch_idx": torch.zeros(1),
        "cls": torch.tensor([[float(CAR)]]),
        "bboxes": box_convert(xyxy / torch.tensor(size_px * 2), "xyxy", "cxcywh"),
    }
    train(model, lambda: model.loss(batch)[0].sum(), *((2, 1e-4) if is_detr else (6, 1e-3)))
    # As the library's trainer leaves it.
    model.args, model.criterion = vars(model.args), None
    torch.save({"model": model.half(), "train_args": model.args}, path)
    predictor = (library.RTDETR if is_detr else library.YOLO)(path)

    def upstream(rgb):
        threads = torch.get_num_threads()
        boxes = predictor(rgb[..., ::-1], conf=0.001, imgsz=SIZE_PX, verbose=False)[0].boxes
        torch.set_num_threads(threads)  # The predictor changes it.
        return boxes.xyxy, boxes.conf, [CLASSES[int(index)] for index in boxes.cls]

    return Specimen({"weights": path}, upstream)
