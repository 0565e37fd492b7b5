import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from camoloop.detectors.letterbox import Letterbox
from camoloop.detectors.selection import MOST_DETECTIONS, best_class, suppressed


@pytest.mark.parametrize("scaler", ["opencv", "floats", "antialiased"])
def test_boxes_follow_pixels_through_the_letterbox_as_bytes_and_as_floats(scaler):
    rng, xyxy = np.random.default_rng(0), torch.tensor([20.0, 10, 55, 40])
    for index in range(20):
        rgb = np.zeros((*rng.integers(60, 300, 2), 3), np.uint8)
        rgb[10:40, 20:55] = 255
        letterbox = Letterbox.by_scale(
            rgb.shape[:2], rng.uniform(0.5, 2), 32, padding_level=114, is_centred=index % 2, scaler=scaler
        )
        batch = letterbox(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)
        torch.testing.assert_close(letterbox.of_pictures([rgb], batch.device), batch * 255, atol=1.1, rtol=0)
        rows, columns = (batch[0, 0] > 0.5).nonzero().T
        seen = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        assert (letterbox.to_input(xyxy) - seen).abs().max() <= 1
        torch.testing.assert_close(letterbox.to_source(letterbox.to_input(xyxy)), xyxy)


@pytest.mark.parametrize("spread_px", [5, 30, 600])
def test_suppression_keeps_what_torchvision_keeps(spread_px):
    torch.manual_seed(0)
    corners, confidences = spread_px * torch.rand(3000, 2), torch.rand(3000, 3)
    xyxy = torch.cat([corners, corners + 20 + 20 * torch.rand(3000, 2)], dim=1)
    theirs = batched_nms(xyxy, *confidences.max(dim=1), 0.6)
    ours = suppressed(best_class(xyxy, confidences, 0.001), 0.001, 0.6)
    assert torch.equal(ours.xyxy, xyxy[theirs[:MOST_DETECTIONS]])
