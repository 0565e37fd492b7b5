"""One small data set in every format, and as people really save it."""

import json
import re
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from camoloop.errors import InputFileError
from camoloop.sim import open_photos

BOX = [8, 4, 24, 36]
RGB = np.full((40, 64, 3), 60, np.uint8)
RGB[4:36, 8:24] = 200
COCO = {
    "images": [{"id": 7, "file_name": "a.png", "width": 64, "height": 40}],
    "categories": [{"id": 3, "name": "person"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [8, 4, 16, 32]}],
}
PASCAL = """\
# PASCAL Annotation Version 1.00
Image filename : "Set/Pictures/a.png"
Image size (X x Y x C) : 64 x 40 x 3
# Top left pixel co-ordinates : (0, 0)
Bounding box for object 1 "PASperson" (Xmin, Ymin) - (Xmax, Ymax) : (8, 4) - (23, 35)
"""
YOLO = {"images/val/a.png": RGB, "labels/val/a.txt": "1 0.25 0.5 0.25 0.8\n"}
FORMATS = {
    "coco": {"val/a.png": RGB, "annotations/instances_val.json": json.dumps(COCO, indent=1)},
    "data.yaml": YOLO | {"data.yaml": "path: /gone\nval: images/val\nnames:\n  0: car\n  1: person\n"},
    "classes.txt": YOLO | {"classes.txt": "car\nperson\n", "images/train/b.png": RGB},
    "inria": {"Pictures/a.png": RGB, "Annotation/a.txt": PASCAL},
    "penn-fudan": {
        "Pictures/a.png": RGB,
        "Annotation/a.txt": PASCAL.replace("(0, 0)", "(1, 1)").replace(
            "(8, 4) - (23, 35)", "(9, 5) - (24, 36)"
        ),
    },
    "video": {"a.mov": RGB, "a.txt": "1,1,9,5,16,32,1,1,1\n"},
}


def written(files, root="set", save_text=str.encode, rename=str):
    for name, content in files.items():
        path = Path(root, rename(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(save_text(content))
        elif name.endswith(".mov"):
            write_video(path, [content])
        else:
            Image.fromarray(content).save(path)
    return Path(root)


def write_video(path, frames, rotation_deg=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", 10)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "rgb24"
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for rgb in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))))
        container.mux(stream.encode())


def assert_is_the_set(path):
    ((photo,),) = open_photos(path)
    np.testing.assert_array_equal(photo.rgb, RGB)
    np.testing.assert_allclose(photo.objects.xyxy, [BOX])
    assert (photo.objects.class_name.tolist(), photo.objects.is_crowd.tolist()) == (["person"], [False])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "how",
    [
        {},
        {"save_text": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")},
        {"save_text": lambda text: text.replace("\n", "\r\n").encode("utf-16")},
        {"save_text": lambda text: ("\n" + text.replace("\n", " \n\n")).encode()},
        {"rename": lambda name: re.sub(r"\.\w+$", lambda suffix: suffix[0].upper(), name)},
        {"root": "Données été 行人 (2)"},
    ],
    ids=["clean", "notepad", "utf-16", "empty rows", "upper-case suffixes", "accents"],
)
def test_every_format_reads_the_same_however_it_was_saved(name, how):
    assert_is_the_set(written(FORMATS[name], **how))


@pytest.mark.parametrize(
    "row",
    [
        "1\t0.25\t0.5\t0.25\t0.8",
        "1,0.25,0.5,0.25,0.8",
        "1;0,25;0,5;0,25;0,8",
        "class x y w h\n1.0 2.5e-1 .5 .25 .8",
        "1 0.25 0.5 0.25 0.8\n1 0.25 0.5 0.25 0.8",
        "1 0.125 0.1 0.375 0.1 0.25 0.9",
    ],
    ids=["tabs", "commas", "decimal commas", "heading", "repeated", "outline"],
)
def test_a_yolo_row_reads_the_same_however_it_was_typed(row):
    assert_is_the_set(written(FORMATS["data.yaml"] | {"labels/val/a.txt": row}))


def test_files_within_a_set_can_be_named_and_windows_paths_resolve():
    assert_is_the_set(written(FORMATS["data.yaml"]) / "data.yaml")
    assert_is_the_set("set/images/val")
    text = json.dumps(COCO).replace("a.png", r"C:\\Users\\me\\val\\A.PNG")
    root = written({"val/a.png": RGB, "train/a.png": RGB * 0, "annotations/x.json": text}, "coco")
    assert_is_the_set(root / "annotations" / "x.json")


@pytest.mark.parametrize(
    "pixels",
    [
        RGB[..., 0],
        np.dstack([RGB, np.full((40, 64), 255, np.uint8)]),
        RGB[..., 0] * np.uint16(257),
        RGB * np.uint16(257),
    ],
    ids=["grey", "rgba", "16-bit grey", "16-bit colour"],
)
def test_every_kind_of_pixel_reads_the_same(pixels):
    root = written(FORMATS["coco"])
    cv2.imwrite("set/val/a.png", pixels)
    assert_is_the_set(root)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("name", ["coco", "data.yaml"])
def test_exif_rotation_is_undone(name, orientation):
    root = written(FORMATS[name])
    stored_on_its_side(next(root.rglob("a.png")), orientation)
    assert_is_the_set(root)


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_drawn_on_the_stored_pixels_turn_with_them(orientation):
    root = written(FORMATS["coco"])
    stored = stored_on_its_side(root / "val/a.png", orientation)
    label = COCO["annotations"][0] | {"bbox": cv2.boundingRect((stored[..., 0] > 99).astype(np.uint8))}
    document = COCO | {"images": [COCO["images"][0] | {"width": 40, "height": 64}], "annotations": [label]}
    assert_is_the_set(written({"annotations/instances_val.json": json.dumps(document)}))


def stored_on_its_side(path, orientation):
    image = Image.fromarray(RGB)
    image.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # The inverse turn.
    stored, exif = np.asarray(ImageOps.exif_transpose(image)), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(path, exif=exif)
    return stored


def test_a_phones_video_is_upright_and_frames_keep_their_labels():
    write_video("walk.MOV", [np.rot90(RGB * 0), np.rot90(RGB), np.rot90(RGB * 0)], rotation_deg=-90)
    Path("walk.csv").write_text("frame;id;left;top;width;height;counts\n2;1;9;5;16;32;1\n3;1;9;5;16;32;0\n")
    (photos,) = open_photos("walk.MOV")
    first, second, third = photos
    np.testing.assert_array_equal(second.rgb, RGB)
    assert (photos.count, len(first.objects), second.objects.xyxy.tolist()) == (3, 0, [BOX])
    assert third.objects.is_crowd.tolist() == [True]


@pytest.mark.parametrize(
    ("name", "file", "content", "cause"),
    [
        ("coco", "val/a.png", "not a picture", "a.png is not a readable picture"),
        ("coco", "val/a.png", RGB[:20], "is 64 x 20 px, but its labels are for 64 x 40"),
        ("coco", "annotations/instances_val.json", "{", "instances_val.json is not COCO JSON"),
        ("coco", "annotations/instances_val.json", "[" * 100_000, "is not COCO JSON"),
        ("coco", "annotations/instances_val.json", json.dumps(COCO).replace("a.png", "b.png"), "'b.png'"),
        ("data.yaml", "labels/val/a.txt", "\n1 16 20 16 32", "a.txt, line 2: a box is its centre"),
        ("data.yaml", "labels/val/a.txt", "2 .5 .5 .5 .5", "class 2 is not among"),
        ("data.yaml", "labels/val/a.txt", "1 .5 .5 .5 nan", "expected numbers"),
        ("data.yaml", "labels/val/a.txt", "1 .5 .5 .5", "expected a class and 4 numbers"),
        ("data.yaml", "labels/val/a.txt", "damaged", "a.txt, line 1: expected numbers"),
        ("data.yaml", "labels/val/a.txt", "\0" * 30, "a.txt, line 1: expected numbers"),
        ("inria", "Annotation/a.txt", PASCAL[:-9], "a.txt, line 5"),
        ("video", "a.mov", "#EXTM3U", "a.mov is not a readable video"),
        (
            "video",
            "a.txt",
            "frame,id,x1,y1,x2,y2\n1,1,9,5,25,37",
            "must start with frame, id, left, top, width",
        ),
        ("video", "a.txt", "0,1,9,5,16,32", "there is no frame 0"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_the_cause(name, file, content, cause):
    with pytest.raises(InputFileError, match=re.escape(cause)):
        list(open_photos(written(FORMATS[name] | {file: content}))[0])


@pytest.mark.parametrize("name", FORMATS)
def test_damage_anywhere_gives_photos_or_our_own_error(name):
    rng, root, refusals = np.random.default_rng(0), written(FORMATS[name]), 0
    for path in sorted(each for each in root.rglob("*") if each.is_file()):
        whole = path.read_bytes()
        for _ in range(40):
            at = rng.integers(len(whole))
            path.write_bytes(whole[:at] + rng.bytes(rng.integers(2)) + whole[at + rng.choice([1, 3, 9999]) :])
            try:
                list(open_photos(root)[0])
            except InputFileError:
                refusals += 1
        path.write_bytes(whole)
    assert refusals > 20


def test_real_sets_have_their_known_sizes(data):
    (coco128,), (das,) = (
        open_photos(data("coco/coco128"), "train"),
        open_photos(data("das/fca/carla_dataset")),
    )
    assert (coco128.count, len(coco128.class_names)) == (128, 80)
    assert [photo.objects.class_name.tolist() for photo in das] == [["car"]] * 6
