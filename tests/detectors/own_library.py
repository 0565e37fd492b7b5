"""Loads trained weights as docs/detectors.md says, where camoloop cannot be imported.

Arguments: the family, and its architecture or config. Reads picture.npy and writes found.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch


def ultralytics(rgb, architecture):
    import ultralytics

    model = (ultralytics.RTDETR if "rtdetr" in architecture else ultralytics.YOLO)("weights.pt")
    boxes = model(rgb[..., ::-1], conf=0.001, verbose=False)[0].boxes
    return boxes.xyxy, boxes.conf, [model.names[int(index)] for index in boxes.cls]


def transformers(rgb, _):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    model = AutoModelForObjectDetection.from_pretrained("transformers")
    processor = AutoImageProcessor.from_pretrained("transformers")
    torch.testing.assert_close(model.state_dict(), safetensors.torch.load_file("weights.safetensors"))
    output = model(**processor(rgb, return_tensors="pt"))
    found = processor.post_process_object_detection(output, 0.001, [rgb.shape[:2]])[0]
    return found["boxes"], found["scores"], [model.config.id2label[int(index)] for index in found["labels"]]


def torchvision(rgb, architecture):
    from torchvision import models

    with safetensors.safe_open("weights.safetensors", "pt") as file:
        described = json.loads(file.metadata()["camoloop"])
    names = described["classes"]
    sizes = {} if "ssd" in architecture else {"min_size": described["size"], "max_size": described["size"]}
    model = models.get_model(architecture, weights_backbone=None, num_classes=len(names), **sizes)
    model.load_state_dict(safetensors.torch.load_file("weights.safetensors"))
    getattr(model, "roi_heads", model).score_thresh = 0.001
    found = model.eval()([torch.from_numpy(rgb).permute(2, 0, 1) / 255])[0]
    return found["boxes"], found["scores"], [names[index] for index in found["labels"]]


def mmdetection(rgb, config):
    from mmdet.apis import inference_detector, init_detector

    model = init_detector(config, device="cpu", palette="random")
    model.load_state_dict(safetensors.torch.load_file("weights.safetensors"))
    found = inference_detector(model, rgb[..., ::-1].copy()).pred_instances
    names = model.cfg.test_dataloader.dataset.metainfo.classes
    return found.bboxes, found.scores, [names[index] for index in found.labels]


if __name__ == "__main__":
    sys.modules["camoloop"] = None
    with torch.no_grad():
        xyxy, confidence, names = globals()[sys.argv[1]](np.load("picture.npy"), sys.argv[2])
    Path("found.json").write_text(json.dumps([xyxy.tolist(), confidence.tolist(), names]))
