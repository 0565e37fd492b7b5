import torch
import transformers
from torchvision.ops import box_convert

from . import CAR, CLASSES, SIZE_PX, Specimen, scene, train

_SHAPE = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
}


def build(name, folder):
    is_real_time = name.startswith("rt_detr")
    backbone = (transformers.RTDetrResNetConfig if is_real_time else transformers.ResNetConfig)(
        embedding_size=16,
        hidden_sizes=[16, 16, 32, 32],
        depths=[1, 1, 1, 1],
        out_indices=[2, 3, 4] if is_real_time or name == "deformable_detr" else [4],
    )
    widths = {"encoder_hidden_dim": 32, "encoder_in_channels": [16, 32, 32], "decoder_in_channels": [32] * 3}
    config = transformers.AutoConfig.for_model(
        name,
        backbone_config=backbone,
        num_queries=40,
        **{"initializer_range" if is_real_time else "init_std": 0.2},  # Or every picture gets one answer.
        id2label=dict(enumerate(CLASSES)),
        **_SHAPE,
        **(widths if is_real_time else {}),
    )
    model = transformers.AutoModelForObjectDetection.from_config(config)
    if is_real_time:
        processor = transformers.RTDetrImageProcessor(size={"height": SIZE_PX, "width": SIZE_PX})
    else:
        kind = getattr(transformers, type(config).__name__.replace("Config", "ImageProcessor"))
        processor = kind(size={"shortest_edge": SIZE_PX, "longest_edge": SIZE_PX})
    rgb, xyxy = scene(SIZE_PX, 96)
    boxes = box_convert(xyxy / torch.tensor([SIZE_PX, 96] * 2), "xyxy", "cxcywh")
    inputs, labels = (
        processor(rgb, return_tensors="pt"),
        [{"class_labels": torch.tensor([CAR]), "boxes": boxes}],
    )
    train(model, lambda: model(**inputs, labels=labels).loss, 4)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)

    def upstream(rgb):
        output = model(**processor(rgb, return_tensors="pt"))
        found = processor.post_process_object_detection(output, 0.001, [rgb.shape[:2]])[0]
        return found["boxes"], found["scores"], [CLASSES[each] for each in found["labels"]]

    return Specimen({"weights": folder}, upstream)
