from pathlib import Path

import mmdet
import safetensors.torch
import torch
from mmdet.apis import inference_detector, init_detector
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.structures import InstanceData

from . import CAR, CLASSES, SIZE_PX, Specimen, batch_of, scene, train

_CONFIGS = {
    "faster_rcnn": "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
    "mask_rcnn": "mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py",
    "retinanet": "retinanet/retinanet_r18_fpn_1x_coco.py",
    "ssd": "ssd/ssd300_coco.py",
    "deformable_detr": "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py",
    "yolox": "yolox/yolox_tiny_8xb8-300e_coco.py",
}


def build(name, folder):
    config = Config.fromfile(Path(mmdet.__file__).parent / ".mim" / "configs" / _CONFIGS[name])
    _adapt(config.model)
    data = config.test_dataloader.dataset
    data.metainfo = {"classes": CLASSES}
    if name != "ssd":
        next(step for step in data.pipeline if step.type == "Resize").scale = SIZE_PX, SIZE_PX
    config.dump(folder / "config.py")
    model = init_detector(config, device="cpu", palette="random")
    model.init_weights()
    rgb, xyxy = scene(*((300, 300) if name == "ssd" else (SIZE_PX, 96)))
    sample = DetDataSample(metainfo={"img_shape": rgb.shape[:2]})
    sample.gt_instances = InstanceData(bboxes=xyxy, labels=torch.tensor([CAR]))
    packed = model.data_preprocessor({"inputs": list(batch_of(rgb).flip(1) * 255), "data_samples": [sample]})
    mask_head = getattr(getattr(model, "roi_head", None), "mask_head", None)
    if mask_head:
        model.roi_head.mask_head = None
    train(model, lambda: model.parse_losses(model(**packed, mode="loss"))[0], 3, 1e-4)
    if mask_head:
        model.roi_head.mask_head = mask_head
    state = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    safetensors.torch.save_file(state, folder / "model.safetensors")
    if name == "ssd":
        model.bbox_head.loss_cls = None  # Release 3.3 cannot predict without it.

    def upstream(rgb):
        found = inference_detector(model, rgb[..., ::-1].copy()).pred_instances
        return found.bboxes, found.scores, [CLASSES[each] for each in found.labels]

    return Specimen({"weights": folder / "model.safetensors", "config": folder / "config.py"}, upstream)


def _adapt(section):
    """Our classes, no weights to fetch, and boxes down to the confidence that AP needs."""
    changes = {"num_classes": len(CLASSES), "score_thr": 0.001, "norm_eval": False, "frozen_stages": -1}
    section.update({key: value for key, value in changes.items() if key in section})
    if section.get("init_cfg") and section["init_cfg"].get("type") == "Pretrained":
        section["init_cfg"] = None
    for inner in section.values():
        if isinstance(inner, dict):
            _adapt(inner)
